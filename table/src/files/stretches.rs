//! Pseudonyms for rows in time order, where a row is too like its neighbours to be held out from among them.
//!
//! A job trains in the order of the pseudonyms and holds out the last rows. So every fifth stretch of a file gets
//! pseudonyms from the top fifth of their range, and the other rows are shuffled below. A row's part of the range
//! follows from its position and the public number of rows, and never from a cell.

use backprop::Pseudonym;

const STRETCHES: usize = 50;

/// The stretch of the row at this `position` among `rows`.
pub fn stretch_of(position: usize, rows: usize) -> usize {
    position * STRETCHES / rows.max(1)
}

/// Moves a random pseudonym into its row's part of the range. Each of the top two tenths has stretches of its own, so
/// that a holdout of a tenth is whole too.
pub(super) fn placed(drawn: Pseudonym, position: usize, rows: usize) -> Pseudonym {
    let tenths = match stretch_of(position, rows) % 10 {
        7 => 9..10,
        2 => 8..9,
        _ => 0..8,
    };
    let tenth = u128::MAX / 10;
    (tenths.start * tenth + u128::from_be_bytes(drawn) / 10 * (tenths.end - tenths.start)).to_be_bytes()
}
