//! Cutting work into even pieces.

use std::ops::Range;

/// Cuts `length` slots into the fewest tiles of at most `most`, of nearly equal size.
pub fn tiles(length: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let count = length.div_ceil(most);
    (0..count).map(move |tile| tile * length / count..(tile + 1) * length / count)
}
