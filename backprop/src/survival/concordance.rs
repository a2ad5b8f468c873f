//! Harrell's concordance and its interval, from the sums over pairs.

use crate::Figure;
use crate::statistics::figure::Sum;

/// How often, of two rows, the one that had the event first has the higher risk. Equal risks count half.
///
/// The standard error of an exact job is the infinitesimal jackknife's, as in R's `survival::concordance`. No squares
/// leave a noisy job, so there it is estimated from the number of events.
pub(super) fn concordance(pairs: &[Sum], events: f64) -> Option<Figure> {
    let (totals @ &[agreement, comparable], products) = pairs.split_first_chunk()?;
    if !comparable.stands_out() {
        return None;
    }
    // This is Somers' D.
    let balance = (agreement.value / comparable.value).clamp(-1.0, 1.0);
    let variance = match products {
        [agreements, mixed, comparables] => {
            let influences = agreements.value - 2.0 * balance * mixed.value + balance * balance * comparables.value;
            influences.max(0.0) / (comparable.value * comparable.value)
        }
        _ => (1.0 - balance * balance) / (9.0 * events.max(1.0)),
    };
    let figure = Figure { value: (1.0 + balance) / 2.0, ..Figure::of(totals, |sums| sums[0] / sums[1] / 2.0)? };
    let Figure { value, noise, interval } = figure.give_or_take(libm::sqrt(variance));
    Some(Figure { value, noise, interval: interval.map(|ends| ends.map(|end| end.clamp(0.0, 1.0))) })
}
