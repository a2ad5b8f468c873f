//! How the secure arithmetic cuts its elementwise operations into layers. The plan counts by the same rules.

/// The most bits in a digit of a sum. Its table has an entry for each value, so one more would cost more than it saves.
pub const DIGIT_BITS: usize = 6;
/// The most digits that one table passes a carry through: with the carry, their two bits each index one block.
pub const DIGITS_A_TABLE: usize = 3;
/// More transfers than this take far longer on their way than the message that making them ahead of time saves.
pub const MOST_STOCKED: usize = 1 << 16;

/// The low bits that are zero in all of many thresholds, and so need comparing only once. `width` is the values'.
pub fn shared_low_bits(thresholds: &[i64], width: u32) -> u32 {
    let zeros = thresholds.iter().fold(0, |all, threshold| all | threshold).trailing_zeros().min(width.max(1) - 1);
    // Comparing them apart can take a further message.
    if thresholds.len() >= 4 && zeros as usize >= DIGIT_BITS { zeros } else { 0 }
}
