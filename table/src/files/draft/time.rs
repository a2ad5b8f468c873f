//! Tells a column that says when each row was recorded, in a file that is in that order.

use super::profile::Profile;
use crate::files::names::Name;

const MIN_ROWS: u64 = 20;
/// Fewer rising fractions than this, in a first column of any name, may be a sorted measurement.
const MIN_UNNAMED_ROWS: u64 = 100;
/// Seconds since 1970, from 2001 to 2039.
const UNIX_SECONDS: [f64; 2] = [1e9, 2.2e9];

/// Whether the column is a time that only rises through each file, or only falls.
pub(super) fn is_running_time(profile: &Profile) -> bool {
    let (cells, numbers) = (profile.filled - profile.placeholders, &profile.numbers);
    let is_nearly_all = |count: u64| count > 4 * (cells - count);
    let [up, down] = profile.rises;
    // Each file starts afresh, and a few rows may be out of place. A time of day that starts afresh is a daily cycle.
    let exceptions = profile.files as u64 + if is_nearly_all(profile.clocks.count) { 0 } else { cells / 50 };
    if cells < MIN_ROWS || up.min(down) > exceptions || up.max(down) <= 4 * up.min(down) {
        return false;
    }
    let is_unix_time = [1.0, 1e3, 1e6, 1e9]
        .into_iter()
        .any(|unit| UNIX_SECONDS[0] * unit <= numbers.least && numbers.greatest <= UNIX_SECONDS[1] * unit);
    let leads_a_log = profile.is_first && !numbers.all_whole && cells >= MIN_UNNAMED_ROWS && up + exceptions >= cells;
    let name = Name::new(&profile.name);
    let is_time = name.is_time() || (name.is_anonymous() && (is_unix_time || leads_a_log));
    is_nearly_all(profile.dates.count + profile.clocks.count) || (is_nearly_all(numbers.count) && is_time)
}
