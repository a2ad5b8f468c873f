//! How much of a model its answers give away, and the quota that follows from that.
//!
//! Each number that a query is told is an equation in the weights, and as many equations as unknowns can fix them all.

use super::{Answer, Keep, Shape};
use crate::{Layout, Output, Result, Settings};

/// A class is a few bits, and this many bits fix a weight about as well as an equation does.
const BITS_OF_A_WEIGHT: f64 = 8.0;
/// The usual quota is this share of the rows that could fix the weights.
const USUAL_SHARE: f64 = 0.5;
/// A large network is imitated from far fewer answers than it has weights, so no usual quota is above this.
const LARGEST_USUAL_QUOTA: u32 = 1000;

impl Shape {
    /// The independent numbers in the outputs of one row. A softmax has only the gaps between its logits.
    fn free_outputs(&self) -> usize {
        self.outputs() - usize::from(self.output == Output::Softmax)
    }

    /// The weights and biases that answers depend on.
    pub fn unknowns(&self) -> usize {
        let last = self.units.len() - 1;
        let units = |layer: usize, units: usize| if layer == last { self.free_outputs() } else { units };
        self.sizes().enumerate().map(|(layer, (inputs, outputs))| (inputs + 1) * units(layer, outputs)).sum()
    }

    /// The rows whose answers hold as much as the [unknowns](Self::unknowns) do.
    pub fn rows_to_solve(&self) -> u64 {
        let equations = match self.answer {
            Answer::Class if self.classes() > 0 => libm::log2(self.classes() as f64) / BITS_OF_A_WEIGHT,
            _ => self.free_outputs() as f64,
        };
        libm::ceil(self.unknowns() as f64 / equations) as u64
    }

    /// The rows that each owner may ask about, unless another quota is chosen.
    pub fn usual_quota(&self) -> u32 {
        ((USUAL_SHARE * self.rows_to_solve() as f64) as u32).clamp(1, LARGEST_USUAL_QUOTA)
    }
}

impl Keep {
    /// Terms for the model of a job with these settings. Without a `quota` they have the usual one.
    pub fn new(answer: Answer, quota: Option<u32>, layout: &Layout, settings: &Settings) -> Result<Self> {
        settings.check(layout)?;
        Ok(Self { answer, quota: quota.unwrap_or(Self { answer, quota: 1 }.shape(layout, settings).usual_quota()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::predict::Input;

    fn shape(inputs: usize, units: &[usize], output: Output, answer: Answer) -> Shape {
        let input = Input::Values { ranges: vec![[0.0, 1.0]; inputs], bits: 8 };
        Shape { input, units: units.into(), formats: Vec::new(), fraction: 0, finer: Vec::new(), output, answer }
    }

    #[test]
    fn the_usual_quota_leaves_a_linear_model_unsolved_however_its_outputs_are_written() {
        for (outputs, output) in [(1, Output::Number), (1, Output::Sigmoid), (2, Output::Softmax), (7, Output::Softmax)]
        {
            let linear = shape(30, &[outputs], output, Answer::Probabilities);
            assert_eq!((linear.rows_to_solve(), linear.usual_quota()), (31, 15), "{outputs} of {output:?}");
        }
    }

    #[test]
    fn the_usual_quota_grows_with_the_model_and_with_a_coarser_answer_up_to_a_limit() {
        let quota = |inputs, units: &[usize], answer| shape(inputs, units, Output::Softmax, answer).usual_quota();
        assert_eq!(quota(1, &[2], Answer::Probabilities), 1);
        assert_eq!(quota(30, &[2], Answer::Class), 124);
        assert_eq!(quota(64, &[48, 10], Answer::Probabilities), 198);
        assert_eq!(quota(1024, &[128, 32, 2], Answer::Probabilities), 1000);
    }
}
