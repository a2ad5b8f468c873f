//! From rows of numbers to the small integers that the matrix multiplies.

use std::{ops::Range, sync::OnceLock};

use serde::{Deserialize, Serialize};

/// No input is larger than this, which is four standard deviations.
pub(crate) const INPUT_LIMIT: i16 = 1024;

/// Standardises rows, and appends the constant input that gives each hidden unit its bias.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Encoder {
    pub features: Vec<Feature>,
    pub bias: i16,
    /// The sigmoid's slope.
    pub gain: f32,
    #[serde(skip)]
    pub runs: OnceLock<Runs>,
}

/// The features again, laid out for vector instructions.
#[derive(Clone)]
pub(crate) struct Runs {
    /// Each is plain numbers from neighbouring columns, or one feature of another kind.
    features: Vec<Range<usize>>,
    centres: Vec<f64>,
    steps: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Feature {
    pub column: usize,
    pub transform: Transform,
    pub centre: f64,
    pub steps: f64,
}

/// How a column's value becomes a feature, before it is standardised.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Transform {
    Plain,
    Logarithmic { above: f64 },
    IsCategory(u16),
}

impl Feature {
    pub fn read(&self, row: &[f64]) -> f64 {
        let value = row[self.column];
        match self.transform {
            Transform::Plain => value,
            Transform::Logarithmic { above } => (value / above).asinh(),
            Transform::IsCategory(_) if value.is_nan() => value,
            Transform::IsCategory(index) => f64::from(value == f64::from(index)),
        }
    }

    pub fn encode(&self, row: &[f64]) -> i32 {
        standardise(self.read(row), self.centre, self.steps)
    }

    fn is_plain(&self) -> bool {
        matches!(self.transform, Transform::Plain)
    }
}

/// Rounds toward zero. An empty cell is NaN, and becomes 0: the mean.
#[inline(always)]
fn standardise(value: f64, centre: f64, steps: f64) -> i32 {
    /// Adding this to a whole number leaves it in the lowest bits. A cast would not be vectorised.
    const SHIFTER: f64 = 1.5 * (1u64 << 52) as f64;
    let (scaled, limit) = ((value - centre) * steps, f64::from(INPUT_LIMIT));
    let clamped = if scaled.is_nan() { 0.0 } else { scaled.clamp(-limit, limit) };
    (clamped.trunc() + SHIFTER).to_bits() as i32
}

#[multiversion::multiversion(targets("x86_64+avx512bw", "x86_64+avx2"))]
fn standardise_all(values: &[f64], centres: &[f64], steps: &[f64], inputs: &mut [u32]) {
    for (((input, &value), &centre), &steps) in inputs.iter_mut().zip(values).zip(centres).zip(steps) {
        *input = standardise(value, centre, steps) as u32;
    }
}

impl Runs {
    fn new(all: &[Feature]) -> Self {
        let mut end = 0;
        let runs = all.chunk_by(|a, b| a.is_plain() && b.is_plain() && a.column + 1 == b.column).map(|run| {
            end += run.len();
            end - run.len()..end
        });
        let (centres, steps) = all.iter().map(|feature| (feature.centre, feature.steps)).unzip();
        Self { features: runs.collect(), centres, steps }
    }
}

impl Encoder {
    /// The number of inputs, with the bias.
    pub fn inputs(&self) -> usize {
        self.features.len() + 1
    }

    /// Whether it can read rows of `width` values.
    pub fn suits(&self, width: usize) -> bool {
        self.features.iter().all(|feature| feature.column < width)
            && (0..=INPUT_LIMIT).contains(&self.bias)
            && self.gain.is_finite()
    }

    /// Appends the row's inputs, as ring elements, in the order of the `transposition` key if there is one.
    pub fn encode(&self, row: &[f64], transposition: Option<&[u16]>, out: &mut Vec<u32>) {
        let start = out.len();
        out.resize(start + self.inputs(), self.bias as u32);
        let Runs { features, centres, steps } = self.runs.get_or_init(|| Runs::new(&self.features));
        for run in features {
            match (&self.features[run.start], &mut out[start..][run.clone()]) {
                (only, [input]) => *input = only.encode(row) as u32,
                (first, inputs) => {
                    standardise_all(&row[first.column..], &centres[run.start..], &steps[run.start..], inputs)
                }
            }
        }
        if let Some(key) = transposition {
            let inputs = out.split_off(start);
            out.extend(key.iter().map(|&from| inputs[usize::from(from)]));
        }
    }
}
