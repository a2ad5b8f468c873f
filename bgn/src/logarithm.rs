//! Plain decryption's last step: small discrete logarithms in GT, by baby and giant steps.

use std::collections::HashMap;

use crate::error::Error;
use crate::gt::Gt;
use crate::kernel::generators::generator;
use crate::kernel::tower::Fp12;
use crate::kernel::{dispatch, target};

/// The largest bound that plain decryption searches. Its time grows with the bound's square root.
pub const MAX_DECRYPTION_BOUND: u64 = 1 << 40;

const MAX_BABY_STEPS: u64 = 1 << 19;

fn fingerprints(start: &Gt, step: &Gt, count: u64) -> Vec<u64> {
    dispatch!(L => target::fingerprints::<L>(&start.0, &step.0, count as usize))
}

/// The integer by which each entry exceeds its pad.
pub(crate) fn logarithms(entries: Vec<Fp12<u64>>, pads: Vec<Fp12<u64>>, bound: u64) -> Result<Vec<i64>, Error> {
    if !(1..=MAX_DECRYPTION_BOUND).contains(&bound) {
        return Err(Error::Bound { bound, most: MAX_DECRYPTION_BOUND });
    }
    // An element shares its fingerprint with its inverse, so the baby steps cover -reach to reach.
    let reach = bound.saturating_mul(entries.len() as u64).isqrt().min(bound).min(MAX_BABY_STEPS);
    let babies: HashMap<u64, i64> =
        fingerprints(&Gt(Fp12::one()), &Gt(*generator()), reach + 1).into_iter().zip(0..).collect();
    let (stride, giants) = (2 * reach as i64 + 1, (bound + reach) / (2 * reach + 1));
    let lowest = -stride * giants as i64;
    let (shift, step) = (Gt::from_integer(-lowest), Gt::from_integer(-stride));

    let found = crate::parallel::map(entries.iter().zip(&pads).enumerate(), |(index, (entry, pad))| {
        let target = Gt(*entry) - Gt(*pad);
        (fingerprints(&(target + shift), &step, 2 * giants + 1).iter().zip(0..))
            .filter_map(|(fingerprint, giant)| Some((lowest + giant * stride, *babies.get(fingerprint)?)))
            .flat_map(|(centre, baby)| [centre + baby, centre - baby])
            .find(|&value| value.unsigned_abs() <= bound && Gt::from_integer(value) == target)
            .ok_or(Error::OutOfRange { index, bound })
    });
    found.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_baby_step_hides_another() {
        let mut babies = fingerprints(&Gt::from_integer(0), &Gt::from_integer(1), MAX_BABY_STEPS + 1);
        babies.sort_unstable();
        assert!(babies.windows(2).all(|pair| pair[0] != pair[1]));
    }
}
