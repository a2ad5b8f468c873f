//! Rounding weights so that their errors cancel on real rows (Frantar, Ashkboos, Hoefler and Alistarh, 2023).
//!
//! Real inputs move together, as neighbouring pixels do. So the error of one weight is passed on to the later weights
//! whose inputs predict its input, and only what they cannot predict is left. That saves a bit or two of a bound.

/// Errors are passed on within runs of this many inputs, which keeps the work linear in their number.
const BLOCK: usize = 128;
/// Added to each variance, as a share of the mean one. It keeps the errors small on rows unlike those at hand.
const DAMPING: f64 = 0.02;
/// Few rows show correlations that are not there, so the damping grows by this for each input of a run per row.
const DAMPING_FOR_FEW_ROWS: f64 = 0.2;

/// How the inputs of a layer predict each other. Each is measured in widths of its range.
pub struct Feedback {
    /// For each input, the share that it takes up of the error of each of the inputs just before it.
    shares: Vec<Vec<f64>>,
    /// The variance that no later input predicts, summed over the inputs.
    pub variance: f64,
}

impl Feedback {
    /// For inputs of which only the variances are known. Each weight is then rounded by itself.
    pub fn none(variances: impl Iterator<Item = f64>) -> Self {
        let variances: Vec<f64> = variances.collect();
        Self { shares: vec![Vec::new(); variances.len()], variance: variances.iter().sum() }
    }

    /// From each input's deviations from its mean, on the same rows.
    pub fn new(deviations: &[Vec<f64>]) -> Self {
        let covariance = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / a.len() as f64;
        let mean_variance = deviations.iter().map(|own| covariance(own, own)).sum::<f64>() / deviations.len() as f64;
        let mut feedback = Self { shares: Vec::new(), variance: 0.0 };
        for block in deviations.chunks(BLOCK) {
            let damping = DAMPING + DAMPING_FOR_FEW_ROWS * block.len() as f64 / block[0].len() as f64;
            let up_to = |last: usize| block[..=last].iter().map(|earlier| covariance(earlier, &block[last])).collect();
            let mut rows: Vec<Vec<f64>> = (0..block.len()).map(up_to).collect();
            // Gaussian elimination from the last input back leaves each one's regression on the later ones.
            for last in (0..block.len()).rev() {
                let (earlier, own) = rows.split_at_mut(last);
                let own = &mut own[0];
                let residual = own.pop().unwrap_or(0.0) + (damping * mean_variance).max(f64::MIN_POSITIVE);
                for (row, &factor) in earlier.iter_mut().zip(own.iter()) {
                    row.iter_mut().zip(own.iter()).for_each(|(entry, other)| *entry -= factor / residual * other);
                }
                own.iter_mut().for_each(|entry| *entry /= residual);
                feedback.variance += residual;
            }
            feedback.shares.extend(rows);
        }
        feedback
    }

    /// Whole numbers near `weights`, which are given input by input.
    pub fn round(&self, weights: &[f64]) -> Vec<f64> {
        let units = weights.len() / self.shares.len();
        let (mut rounded, mut errors) = (weights.to_vec(), Vec::with_capacity(weights.len()));
        for ((own, exact), shares) in rounded.chunks_mut(units).zip(weights.chunks(units)).zip(&self.shares) {
            for (errors, share) in errors[errors.len() - shares.len() * units..].chunks(units).zip(shares) {
                own.iter_mut().zip(errors).for_each(|(weight, error): (_, &f64)| *weight += share * error);
            }
            own.iter_mut().for_each(|weight| *weight = libm::round(*weight));
            errors.extend(exact.iter().zip(own.iter()).map(|(exact, rounded)| exact - rounded));
        }
        rounded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_cancel_where_inputs_move_together_and_weights_are_rounded_alone_where_they_do_not() {
        let wave = |input: usize, speed: f64| -> Vec<f64> {
            (0..400).map(|row| libm::sin(f64::from(row) * 0.7 + input as f64 * speed)).collect()
        };
        let smooth: Vec<_> = (0..40).map(|input| wave(input, 0.05)).collect();
        let weights = vec![0.4; 40];
        let error = |rounded: Vec<f64>| {
            let of_row = |row: usize| (0..40).map(|input| (rounded[input] - 0.4) * smooth[input][row]).sum::<f64>();
            libm::sqrt((0..400).map(|row| of_row(row).powi(2)).sum::<f64>() / 400.0)
        };
        let alone = Feedback::none([0.5; 40].into_iter()).round(&weights);
        assert_eq!(alone, [0.0; 40]);
        assert!(error(Feedback::new(&smooth).round(&weights)) < error(alone) / 10.0);
        assert_eq!(Feedback::new(&vec![vec![0.0; 400]; 40]).round(&weights), [0.0; 40]);
    }
}
