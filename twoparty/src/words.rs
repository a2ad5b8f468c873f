//! Shares as they are stored and sent: eight bytes a word, little-endian.

use zeroize::Zeroizing;

/// The bytes of some words.
pub fn to_bytes(words: &[i64]) -> Zeroizing<Vec<u8>> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(size_of_val(words)));
    bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    bytes
}

/// Reads [`to_bytes`].
pub fn from_bytes(bytes: &[u8]) -> Zeroizing<Vec<i64>> {
    Zeroizing::new(bytes.as_chunks().0.iter().map(|word| i64::from_le_bytes(*word)).collect())
}
