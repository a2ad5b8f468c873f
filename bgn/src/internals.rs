//! Single kernels, for the benchmarks. These may change in any release.

use crate::gt::Gt;
use crate::kernel::{dispatch, target};

/// Raises each value to the pairing's final exponent. The time does not depend on the values.
pub fn final_exponentiation(values: &[Gt]) -> Vec<Gt> {
    let mut values = Gt::unwrap(values);
    dispatch!(L => target::final_exponentiation::<L>(&mut values));
    Gt::wrap(values)
}
