//! How numbers and dates map to cell codes.

use jiff::civil::Date;

const CODE_STEPS: f64 = (u16::MAX - 1) as f64;

/// Days since 1970-01-01.
pub(crate) fn days(date: Date) -> f64 {
    date.duration_since(Date::constant(1970, 1, 1)).as_secs_f64() / 86_400.0
}

/// Spreads the codes 1 to 65535 evenly over a column's range, after the logarithm if it has one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    /// The least and the greatest value that has a code.
    pub range: [f64; 2],
    /// If set, a value's position is `asinh(value / log_above)`, and otherwise the value itself.
    pub log_above: Option<f64>,
    /// The position that code 0 would have.
    pub origin: f64,
    /// The distance between the positions of neighbouring codes.
    pub step: f64,
}

impl Axis {
    pub(crate) fn new(range: [f64; 2], log_above: Option<f64>) -> Self {
        let [low, high] = range.map(|end| position(end, log_above));
        let step = (high - low) / CODE_STEPS;
        Self { range, log_above, origin: low - step, step }
    }

    /// The nearest code, or `None` outside the range.
    pub fn code(&self, value: f64) -> Option<u16> {
        (self.range[0]..=self.range[1]).contains(&value).then(|| self.clamped_code(value))
    }

    /// The nearest code, which outside the range is the first or the last.
    pub fn clamped_code(&self, value: f64) -> u16 {
        match value {
            _ if value < self.range[0] => 1,
            _ if value > self.range[1] => u16::MAX,
            _ => (((position(value, self.log_above) - self.origin) / self.step + 0.5) as u16).max(1),
        }
    }

    /// The value that a code stands for. It may lie between two codes.
    pub fn value(&self, code: f64) -> f64 {
        let position = self.origin + self.step * code;
        self.log_above.map_or(position, |size| size * libm::sinh(position))
    }

    /// What a regression's output is multiplied by, and what is then added, to be in this label's units.
    pub fn units(&self, scaling: backprop::Scaling) -> (f64, f64) {
        let scale = self.step / scaling.scale;
        (scale, self.origin + scale * scaling.offset)
    }
}

/// `libm` gives the same bits on every platform, so owners' codes agree.
pub(crate) fn position(value: f64, log_above: Option<f64>) -> f64 {
    log_above.map_or(value, |size| libm::asinh(value / size))
}
