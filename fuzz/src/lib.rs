//! What the targets share.

/// Random bytes are almost never curve points, so inputs are read as edits to messages that are valid.
///
/// An edit is five bytes: which message, where in it, and what to flip there. Flipping nothing cuts the message off.
pub fn edited(valid: &[Vec<u8>], edits: &[u8]) -> Vec<Vec<u8>> {
    let mut messages = valid.to_vec();
    for &[which_low, which_high, place_low, place_high, flip] in edits.as_chunks().0 {
        let message = &mut messages[usize::from(u16::from_le_bytes([which_low, which_high])) % valid.len()];
        let place = usize::from(u16::from_le_bytes([place_low, place_high])) % message.len().max(1);
        match message.get_mut(place) {
            Some(byte) if flip != 0 => *byte ^= flip,
            _ => message.truncate(place),
        }
    }
    messages
}

/// A file that holds `bytes` until it is dropped.
pub fn file(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}
