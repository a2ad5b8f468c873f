//! Making noisy sums agree where they count the same rows, so that the figures of one result fit together.

use super::figure::Sum;

/// A gap of this many standard deviations is not the noise's, so the sums do not count the same rows.
const TOO_FAR: f64 = 5.0;

/// Shares out the gap between a sum and its parts by their variances, as least squares would. The whole gets its new,
/// smaller noise. The parts keep theirs, which errs on the wide side, since they are no longer independent.
pub fn reconcile(whole: &mut Sum, parts: &mut [Sum]) {
    let total = Sum::total(parts.iter().copied());
    let (gap, noise) = (whole.value - total.value, libm::hypot(whole.noise, total.noise));
    if total.noise == 0.0 || gap.abs() > TOO_FAR * noise {
        return;
    }
    for sum in parts {
        sum.value += gap * (sum.noise / noise).powi(2);
    }
    *whole = Sum { value: whole.value - gap * (whole.noise / noise).powi(2), noise: whole.noise * total.noise / noise };
}

/// The same for each sum of a sheet of this `width`, and that sum in the sites' sheets that follow it.
pub fn reconcile_sites(sums: &mut [Sum], width: usize) {
    let Some((overall, sites)) = sums.split_at_mut_checked(width) else { return };
    for (at, whole) in overall.iter_mut().enumerate() {
        let mut parts: Vec<Sum> = sites.iter().skip(at).step_by(width).copied().collect();
        reconcile(whole, &mut parts);
        sites.iter_mut().skip(at).step_by(width).zip(parts).for_each(|(sum, part)| *sum = part);
    }
}

/// Shares that never fall: midway between the least rising sequence above these and the greatest below.
pub fn rising(shares: &[f64]) -> Vec<f64> {
    let level = |at: usize| {
        let above = shares[..=at].iter().copied().fold(0.0, f64::max).min(1.0);
        above.midpoint(shares[at..].iter().copied().fold(1.0, f64::min).max(0.0))
    };
    (0..shares.len()).map(level).collect()
}

/// Shares of groups of rows, all moved towards one end until their mean by rows is `whole`.
pub fn with_mean(whole: f64, groups: &[(f64, f64)]) -> Vec<f64> {
    let rows: f64 = groups.iter().map(|(rows, _)| rows).sum();
    let mean = groups.iter().map(|(rows, share)| rows * share).sum::<f64>() / rows;
    let moved = |&(_, share): &(f64, f64)| match whole.total_cmp(&mean) {
        std::cmp::Ordering::Less => share * whole / mean,
        std::cmp::Ordering::Equal => share,
        std::cmp::Ordering::Greater => 1.0 - (1.0 - share) * (1.0 - whole) / (1.0 - mean),
    };
    groups.iter().map(moved).collect()
}
