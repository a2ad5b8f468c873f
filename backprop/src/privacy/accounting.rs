//! Privacy is accounted in zero-concentrated differential privacy (zCDP), whose rho adds up over releases, and is
//! stated to people as epsilon.
//!
//! The conversion is that of Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy" (2020).

use std::sync::LazyLock;

/// The delta of every guarantee.
pub const DELTA: f64 = 1e-6;
/// The default for a training job.
pub const TRAINING_EPSILON: f64 = 8.0;
/// An owner's default budget in a study.
pub const BUDGET_EPSILON: f64 = 16.0;

/// Rényi orders, each with the constant by which `epsilon = order * rho + constant` is a valid bound.
static BOUNDS: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| {
    let bound = |index| {
        let order = 1.0 + libm::exp2(f64::from(index) / 100.0);
        (order, libm::log1p(-1.0 / order) - (libm::log(DELTA) + libm::log(order)) / (order - 1.0))
    };
    (-700..=1400).map(bound).collect()
});

/// The epsilon that `rho` guarantees.
pub fn epsilon_of(rho: f64) -> f64 {
    BOUNDS.iter().map(|(order, constant)| order * rho + constant).fold(f64::INFINITY, f64::min).max(0.0)
}

/// The greatest rho that guarantees `epsilon`.
pub fn rho_of(epsilon: f64) -> f64 {
    BOUNDS.iter().map(|(order, constant)| (epsilon - constant) / order).fold(0.0, f64::max)
}

/// How often someone who knows everything else tells which of two rows is a person's. A coin manages 0.5.
pub fn chance_of_telling(rho: f64) -> f64 {
    (1.0 + libm::erf(libm::sqrt(rho) / 2.0)) / 2.0
}

/// The guarantee of a job, in words.
pub fn guarantee(epsilon: f64) -> String {
    format!(
        "The result is differentially private with epsilon {epsilon} and delta {DELTA:e}: someone who knows all the \
         other rows can tell which of two possible rows is a person's about {:.0} times in 100, where a coin manages 50.",
        100.0 * chance_of_telling(rho_of(epsilon))
    )
}

/// The sigma at which Gaussian noise on a vector of sensitivity 1 costs `rho`.
pub(super) fn unit_sigma(rho: f64) -> f64 {
    1.0 / libm::sqrt(2.0 * rho)
}

/// The sensitivity of all a job's gradients together, when each step takes back `decay` of the last step's noise.
///
/// A changed row moves its batch's gradient by at most `row`, and what was taken back carries that into later steps.
/// Rounding what is taken back adds at most `rounding`. A row of the first batch is the worst off.
pub(super) fn gradient_sensitivity(batches: usize, epochs: u32, decay: f64, row: f64, rounding: f64) -> f64 {
    let (mut reach, mut squares) = (0.0, 0.0);
    for batch in (0..epochs).flat_map(|_| 0..batches) {
        reach = decay * reach + rounding + if batch == 0 { row } else { 0.0 };
        squares += reach * reach;
    }
    libm::sqrt(squares)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From `RdpAccountant` of Google's dp-accounting, for a `ZCDpEvent`, over 40,000 orders.
    const ORACLE: [(f64, f64); 6] =
        [(0.001, 0.1829), (0.088, 1.99812), (0.311, 3.99953), (1.052, 7.99842), (3.349, 15.99568), (50.0, 100.68991)];

    #[test]
    fn the_conversion_is_that_of_dp_accounting() {
        for (rho, epsilon) in ORACLE {
            assert!((epsilon_of(rho) / epsilon - 1.0).abs() < 1e-4, "{rho}: {}", epsilon_of(rho));
            assert!((rho_of(epsilon) / rho - 1.0).abs() < 1e-4, "{epsilon}: {}", rho_of(epsilon));
        }
        assert_eq!(
            [2.0, 4.0, 8.0, 16.0].map(|epsilon| (100.0 * chance_of_telling(rho_of(epsilon))).round()),
            [58.0, 65.0, 77.0, 90.0]
        );
    }

    #[test]
    fn the_reach_of_a_row_is_as_on_paper() {
        // Independent noise: the row counts once in each epoch.
        assert_eq!(gradient_sensitivity(5, 4, 0.0, 2.0, 0.0), 4.0);
        // The reaches are 3, 2.5, 4.25 and 3.125.
        assert_eq!(gradient_sensitivity(2, 2, 0.5, 2.0, 1.0), libm::sqrt(9.0 + 6.25 + 18.0625 + 9.765625));
    }
}
