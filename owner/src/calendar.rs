//! Between the days that people name and the seconds that are signed. Days are those of UTC.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

const DAY_SECONDS: i64 = 24 * 3600;

/// The first second after `day`.
pub fn end_of(day: Date) -> i64 {
    day.duration_since(Date::constant(1970, 1, 1)).as_secs() + DAY_SECONDS
}

/// The day of the last second before `end`, as YYYY-MM-DD.
pub fn last_day(end: i64) -> String {
    day_of(end.saturating_sub(1))
}

/// The day of a second, as YYYY-MM-DD. One outside the calendar gets its nearest end.
pub(crate) fn day_of(second: i64) -> String {
    let nearest = if second < 0 { Date::MIN } else { Date::MAX };
    Timestamp::from_second(second).map_or(nearest, |time| Offset::UTC.to_datetime(time).date()).to_string()
}
