//! The geometry of the report's line charts.

pub(crate) const LEFT: f64 = 52.0;
pub(crate) const RIGHT: f64 = 424.0;
const TOP: f64 = 12.0;
pub(crate) const BOTTOM: f64 = 208.0;

/// A measure over the epochs, in the units of a 440 by 250 view box.
pub(crate) struct Chart {
    pub title: String,
    pub lines: Vec<Line>,
    pub x_ticks: Vec<Tick>,
    pub y_ticks: Vec<Tick>,
}

pub(crate) struct Line {
    /// Both the legend's text and the style's class.
    pub name: &'static str,
    pub points: Vec<Point>,
}

pub(crate) struct Point {
    pub x: String,
    pub y: String,
    pub tip: String,
}

pub(crate) struct Tick {
    pub at: String,
    pub label: String,
}

impl Chart {
    /// `None` if no series has a value. Each has a value an epoch.
    pub(crate) fn new(title: String, unit: &str, series: [(&'static str, Vec<f64>); 2]) -> Option<Self> {
        let values = || series.iter().flat_map(|(_, values)| values.iter().copied());
        let (least, greatest) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
        let step = round_step((greatest - least).max(greatest.abs() / 50.0).max(1e-9) / 4.0);
        let top = (greatest / step).ceil().max(1.0);
        let bottom = (least / step).floor().min(top - 1.0);
        let y = |value: f64| format!("{:.1}", BOTTOM - (value / step - bottom) / (top - bottom) * (BOTTOM - TOP));
        let epochs = series.iter().map(|(_, values)| values.len()).max()?;
        let share = |epoch: usize| if epochs == 1 { 0.5 } else { (epoch - 1) as f64 / (epochs - 1) as f64 };
        let x = |epoch: usize| format!("{:.1}", LEFT + share(epoch) * (RIGHT - LEFT));

        let decimals = (-step.log10().floor()).max(0.0) as usize;
        let y_tick = |value: f64| Tick { at: y(value), label: format!("{value:.decimals$}{unit}") };
        let every = round_step(epochs as f64 / 8.0).max(1.0) as usize;
        let point = |(&value, epoch): (&f64, usize)| Point {
            x: x(epoch),
            y: y(value),
            tip: format!("epoch {epoch}: {value:.0$}{unit}", decimals + 2),
        };
        let lines = series.iter().filter(|(_, values)| !values.is_empty());
        Some(Self {
            title,
            lines: lines
                .map(|(name, values)| Line { name, points: values.iter().zip(1..).map(point).collect() })
                .collect(),
            x_ticks: (every..=epochs)
                .step_by(every)
                .map(|epoch| Tick { at: x(epoch), label: epoch.to_string() })
                .collect(),
            y_ticks: (0..=(top - bottom).min(10.0) as u8)
                .map(|index| y_tick((bottom + f64::from(index)) * step))
                .collect(),
        })
    }
}

/// The least of 1, 2, 5, 10, 20 and so on that is at least `rough`.
pub(super) fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|&step| step >= rough).unwrap_or(10.0 * power)
}
