//! Dates, and times of day.

use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, Timestamp};

use super::meaning::Meaning;
use super::number::{is_digits, is_iso_day};
use crate::axis::days;

const DAY: f64 = 86_400.0;
const WEEKDAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";
/// The days that spreadsheets and databases attach to a bare time: 1899-12-30 to 1900-01-01, 1904-01-01, 1970-01-01.
const DAYS_OF_BARE_TIMES: [f64; 5] = [-25_569.0, -25_568.0, -25_567.0, -24_107.0, 0.0];

/// The order of a date that does not start with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 31/12/2024
    DayFirst,
    /// 12/31/2024
    MonthFirst,
}

/// Reads a date, perhaps with a time, as days since 1970-01-01. A time with an offset counts in UTC.
///
/// A two-digit year is read only with a `century`, as one of the hundred years from then.
pub(crate) fn read_date(text: &str, century: Option<i16>) -> Meaning<DateOrder> {
    let is_one_word = text.starts_with(char::is_alphabetic) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if !(6..=48).contains(&text.len()) || is_one_word {
        return Meaning::Invalid;
    }
    // Nearly every date takes this path.
    if is_iso_day(text) {
        let part = |at: usize| text[at..at + 2].bytes().fold(0, |value, digit| 10 * value + (digit - b'0') as i8);
        let date = Date::new(100 * i16::from(part(0)) + i16::from(part(2)), part(5), part(8));
        return date.map_or(Meaning::Invalid, |date| Meaning::Plain(days(date)));
    }
    if text.as_bytes()[4] == b'-' {
        if let Ok(instant) = text.parse::<Timestamp>() {
            return Meaning::Plain(instant.as_second() as f64 / DAY);
        }
        if let Ok(moment) = text.parse::<DateTime>() {
            return Meaning::Plain(days(moment.date()) + seconds(moment.time()) / DAY);
        }
    }
    read_local_date(text, century).unwrap_or(Meaning::Invalid)
}

fn read_local_date(text: &str, century: Option<i16>) -> Option<Meaning<DateOrder>> {
    let is_weekday = |word: &str| word.len() >= 3 && WEEKDAYS.split(' ').any(|day| day.starts_with(word));
    let text = text
        .split_once(' ')
        .filter(|(first, _)| is_weekday(first.trim_end_matches(',')))
        .map_or(text, |(_, rest)| rest);
    let (date, time) = split_time(text);
    let (time, offset) = time.map_or(Some((0.0, None)), read_time)?;
    let parts: Vec<&str> = match date.find(|c: char| c.is_ascii_alphabetic()) {
        // SAS and Stata write 19APR2021.
        Some(at @ 1..=2) if is_digits(&date[..at]) && date.get(at + 3..).is_some_and(is_digits) => {
            vec![&date[..at], &date[at..at + 3], &date[at + 3..]]
        }
        _ => date.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()).collect(),
    };
    // In 21-03-24 the year may as well come first.
    let century = century.filter(|_| !date.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'));
    let on = |year: &str, month: &str, day: &str| {
        let year = match (year.len(), year.parse::<i16>().ok()?) {
            (4, year) => year,
            (2, year) => century?.checked_add((year - century? % 100).rem_euclid(100))?,
            _ => return None,
        };
        let day = days(Date::new(year, month_number(month)?, day.parse().ok()?).ok()?);
        // Rounded as the same moment in ISO 8601 is.
        Some(offset.map_or(day + time / DAY, |offset| (day * DAY + time - offset) / DAY))
    };
    match parts[..] {
        [year, month, day] if year.len() == 4 && is_digits(year) => on(year, month, day).map(Meaning::Plain),
        [a, b, year] if is_digits(a) && is_digits(b) => {
            Some(Meaning::of([(DateOrder::DayFirst, on(year, b, a)), (DateOrder::MonthFirst, on(year, a, b))]))
        }
        [a, b, year] => on(year, b, a).or_else(|| on(year, a, b)).map(Meaning::Plain),
        _ => None,
    }
}

fn split_time(text: &str) -> (&str, Option<&str>) {
    // Oracle and Db2 write 10.30.00.
    let is_dotted = |at: &usize| matches!(text.as_bytes()[*at..], [b' ' | b'-', _, _, b'.', _, _, b'.', _, _, ..]);
    let at = (8..text.len()).find(is_dotted).or_else(|| {
        let colon = text.find(':')?;
        // SAS joins date and time by a colon.
        text[..colon].rfind([' ', 'T']).filter(|at| colon - at <= 3).or(Some(colon))
    });
    at.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

/// The seconds since midnight, and the zone's offset in seconds if there is one.
fn read_time(text: &str) -> Option<(f64, Option<f64>)> {
    let text = if text.get(2..3) == Some(".") { text.replacen('.', ":", 2) } else { text.into() };
    let text = text.replace('\u{202f}', " ");
    let utc = ["UTC", "GMT", "Z"].iter().find_map(|zone| text.strip_suffix(zone));
    let (time, offset) = match text.rfind(['+', '-']) {
        Some(at) => {
            let digits = utc.unwrap_or(&text)[at + 1..].trim().replace(':', "");
            let value = digits.parse::<u16>().ok().filter(|_| matches!(digits.len(), 2 | 4))?;
            let minutes = if digits.len() == 2 { 60 * value } else { value / 100 * 60 + value % 100 };
            (&text[..at], Some(f64::from(minutes) * if text[at..].starts_with('-') { -60.0 } else { 60.0 }))
        }
        None => utc.map_or((&text[..], None), |time| (time, Some(0.0))),
    };
    let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
    Some((seconds(formats.iter().find_map(|format| Time::strptime(format, time.trim_end()).ok())?), offset))
}

/// Reads `20240131`, where it is known to be a date.
pub(crate) fn read_compact_date(text: &str) -> Option<f64> {
    text.parse().ok().filter(|_| text.len() == 8 && is_digits(text)).map(days)
}

/// Reads `2024-01` or `Jan-2024` as the month's first day.
pub(crate) fn read_month(text: &str) -> Option<f64> {
    let (year, month) = match text.split_once(['-', ' ', '/'])? {
        (year, month) if year.len() == 4 && is_digits(year) && month.len() == 2 => (year, month),
        (month, year) if year.len() == 4 && month.len() >= 2 => (year, month),
        _ => return None,
    };
    Date::new(year.parse().ok().filter(|year| (1900..2100).contains(year))?, month_number(month)?, 1).ok().map(days)
}

/// Whether a text that is no date has one in it, or is like `21-03-24`.
pub(crate) fn resembles_date(text: &str) -> bool {
    let first = text.split(' ').next().unwrap_or_default();
    let is_timed = text.len() <= 48 && text.contains(':') && read_date(first, Some(2000)).is_valid();
    is_timed || (text.len() == 8 && text.contains('-') && read_date(&text.replace('-', "/"), Some(2000)).is_valid())
}

/// Reads `6:30`, `6:30 PM`, `36:30:15` or `2 days 06:30:00` as hours.
pub(crate) fn read_clock(text: &str) -> Option<f64> {
    match text.split_once(" day") {
        Some((days, rest)) => {
            Some(24.0 * f64::from(days.parse::<u16>().ok()?) + read_hours(rest.trim_start_matches(['s', ',', ' ']))?)
        }
        None => read_hours(text),
    }
}

fn read_hours(text: &str) -> Option<f64> {
    let (hours, rest) = text.split_once(':').filter(|(hours, rest)| hours.len() <= 3 && rest.len() >= 2)?;
    let hours = f64::from(hours.parse::<u16>().ok()?);
    let (time, more) = if hours < 24.0 { (text.into(), 0.0) } else { (format!("00:{rest}"), hours) };
    Some(more + read_time(&time).filter(|(_, offset)| offset.is_none())?.0 / 3600.0)
}

/// The hours of a moment on a day that only stands in for no day.
pub(crate) fn bare_time(moment: f64) -> Option<f64> {
    DAYS_OF_BARE_TIMES.contains(&moment.floor()).then(|| ((moment - moment.floor()) * DAY).round() / 3600.0)
}

/// The date and time so many seconds after the start of 1970. Unlike a `Timestamp`, it reaches 9999-12-31.
pub(crate) fn moment_at(second: i64) -> Option<DateTime> {
    DateTime::constant(1970, 1, 1, 0, 0, 0, 0).checked_add(SignedDuration::from_secs(second)).ok()
}

/// A stored moment, in seconds since 1970, as text that has one meaning.
pub(crate) fn moment_text(second: i64) -> String {
    moment_at(second).map_or_else(|| "invalid date".into(), |at| format!("{at}Z"))
}

fn month_number(text: &str) -> Option<i8> {
    const MONTHS: &str = "january february march april may june july august september october november december";
    let named = |month: &str| text.len() >= 3 && month.get(..text.len()).is_some_and(|m| m.eq_ignore_ascii_case(text));
    text.parse().ok().or_else(|| MONTHS.split(' ').position(named).map(|index| index as i8 + 1))
}

fn seconds(time: Time) -> f64 {
    time.duration_since(Time::midnight()).as_secs() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_with_one_meaning() {
        let days =
            ["1970-01-14", "1970/1/14", "14.01.1970", "1/14/1970", "14 Jan 1970", "January 14, 1970", "14JAN1970"];
        for text in days {
            assert_eq!(read_date(text, None).under(None), Some(13.0), "{text}");
        }
        let moments = [
            "1970-01-14 18:00",
            "1970-01-14T20:00:00+02:00",
            "1/14/1970 6:00 PM",
            "14.01.1970 18:00:00",
            "1970-01-14 18:00:00 UTC",
            "1970-01-14 12:30:00.0000000 -05:30",
            "1970-01-14 19:00:00 +0100",
            "14JAN1970:18:00:00",
            "14-JAN-1970 06.00.00.000000 PM",
            "1970-01-14-18.00.00.000000",
            "Jan 14 1970  6:00PM",
            "Wed, 14 Jan 1970 18:00:00 GMT",
        ];
        for text in moments {
            assert_eq!(read_date(text, None).under(None), Some(13.75), "{text}");
        }
        assert_eq!(read_date("01OCT1970:00:00:00", None).under(None), Some(273.0));
        for text in ["1970-02-30", "14/01/70", "19700114", "1.5e-10", "éé:éé é:", "1aéé1970", "1970-01-14 18:00 EST"]
        {
            assert_eq!(read_date(text, None), Meaning::Invalid, "{text}");
        }
    }

    #[test]
    fn ambiguous_dates_need_an_order_or_a_century() {
        let under = |order| read_date("01/02/1970", None).under(order);
        assert_eq!(
            [None, Some(DateOrder::DayFirst), Some(DateOrder::MonthFirst)].map(under),
            [None, Some(31.0), Some(1.0)]
        );
        assert_eq!(read_date("14-JAN-70", Some(1930)), read_date("1970-01-14", None));
        assert_eq!(read_date("14JAN29", Some(1930)), read_date("2029-01-14", None));
        assert_eq!(read_date("21-03-24", Some(2000)), Meaning::Invalid);
    }

    #[test]
    fn times_are_hours() {
        let hours = ["6:30", "06:30:00", "6:30 PM", "36:30", "1 days 12:30:00", "1:2", "6:75"].map(read_clock);
        assert_eq!(hours, [Some(6.5), Some(6.5), Some(18.5), Some(36.5), Some(36.5), None, None]);
    }
}
