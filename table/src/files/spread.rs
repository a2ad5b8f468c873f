//! What a column's numbers or dates look like, in bounded memory, and which of them are codes for missing.

use super::notation::date::moment_at;

const MAX_SAMPLE: usize = 4096;
/// Fewer values than this say too little of their column.
const MIN_VALUES: usize = 20;
const TEN_YEARS: f64 = 3652.0;

/// The sizes of the numbers that people use for missing, with either sign.
const NUMBER_CODES: [f64; 39] = [
    7.0,
    8.0,
    9.0,
    77.0,
    88.0,
    96.0,
    97.0,
    98.0,
    99.0,
    99.9,
    99.99,
    666.0,
    777.0,
    888.0,
    996.0,
    997.0,
    998.0,
    999.0,
    999.9,
    999.99,
    7777.0,
    8888.0,
    9997.0,
    9998.0,
    9999.0,
    9999.9,
    9999.99,
    99998.0,
    99999.0,
    999999.0,
    9999999.0,
    99991231.0,
    99999999.0,
    999999999.0,
    32767.0,
    32768.0,
    65535.0,
    2147483647.0,
    2147483648.0,
];
/// The first and last days of various systems, as days since 1970: 0001-01-01, 1582-10-14, 1753-01-01, 1800-01-01,
/// 1840-12-31, 1899-12-30 to 1900-01-01, 1901-01-01, 1960-01-01, 1970-01-01 and 2079-06-06.
const DAY_CODES: [f64; 12] =
    [-719162.0, -141428.0, -79257.0, -62091.0, -47117.0, -25569.0, -25568.0, -25567.0, -25202.0, -3653.0, 0.0, 39968.0];
/// 2099-01-01. Any later day may be a code.
const LAST_REAL_DAY: f64 = 47_117.0;
/// Programs write their largest numbers for missing.
const LAST_REAL_NUMBER: f64 = 1e29;
const MAX_CANDIDATES: usize = 16;

/// The extremes of some numbers or dates, and an even sample of them.
#[derive(Clone, Debug)]
pub(crate) struct Spread {
    pub count: u64,
    pub least: f64,
    pub greatest: f64,
    pub all_whole: bool,
    pub sample: Vec<f64>,
    stride: u64,
    is_dates: bool,
    /// The extremes of the values that cannot be codes.
    inner: [f64; 2],
    /// The values beyond those that may be codes, and how often each came.
    candidates: Vec<(f64, u64)>,
}

impl Spread {
    pub(crate) fn of_numbers() -> Self {
        let (least, greatest, sample) = (f64::MAX, f64::MIN, Vec::new());
        let (inner, candidates) = ([least, greatest], Vec::new());
        Self { count: 0, least, greatest, all_whole: true, sample, stride: 1, is_dates: false, inner, candidates }
    }

    pub(crate) fn of_dates() -> Self {
        Self { is_dates: true, ..Self::of_numbers() }
    }

    pub(crate) fn see(&mut self, value: f64) {
        if self.count & (self.stride - 1) == 0 {
            if self.sample.len() == MAX_SAMPLE {
                self.sample = self.sample.iter().copied().step_by(2).collect();
                self.stride *= 2;
            }
            self.sample.push(value);
        }
        self.count += 1;
        self.all_whole &= value as i64 as f64 == value;
        if self.inner[0] <= value && value <= self.inner[1] {
            return;
        }
        (self.least, self.greatest) = (self.least.min(value), self.greatest.max(value));
        let (code, has_room) = (self.as_code(value), self.candidates.len() < MAX_CANDIDATES);
        match self.candidates.iter().position(|&(known, _)| known == code) {
            Some(known) => self.candidates[known].1 += 1,
            None if (value == 0.0 || self.may_be_code(value)) && has_room => self.candidates.push((code, 1)),
            None => self.inner = [self.inner[0].min(value), self.inner[1].max(value)],
        }
    }

    fn as_code(&self, value: f64) -> f64 {
        if self.is_dates { value.floor() } else { value }
    }

    /// Whether people or systems use this value for missing.
    pub(crate) fn may_be_code(&self, value: f64) -> bool {
        match self.is_dates {
            true => DAY_CODES.contains(&value.floor()) || value >= LAST_REAL_DAY,
            false => {
                let is_small_negative = (-9.0..0.0).contains(&value) && value.fract() == 0.0;
                is_small_negative || value.abs() >= LAST_REAL_NUMBER || NUMBER_CODES.contains(&value.abs())
            }
        }
    }

    /// Takes out the conventional codes that stand apart from the rest, and returns them as a schema writes them.
    /// Zero is among them only for a measure that `cannot_be_zero`, and among dates such as 20240131.
    pub(crate) fn take_codes(&mut self, cannot_be_zero: bool) -> Vec<String> {
        let [mut least, mut greatest] = self.inner;
        if least > greatest {
            return Vec::new();
        }
        let distance = |code: f64| (self.inner[0] - code).max(code - self.inner[1]);
        let mut candidates = self.candidates.clone();
        candidates.sort_by(|a, b| distance(a.0).total_cmp(&distance(b.0)));
        let mut codes: Vec<f64> = Vec::new();
        for (code, count) in candidates {
            let is_zero = code == 0.0 && !self.is_dates;
            let is_barred = least == greatest || (is_zero && !cannot_be_zero && !(1900e4..2100e4).contains(&least));
            let is_past_code = codes.iter().any(|&nearer| (nearer > greatest) == (code > greatest));
            if !is_barred
                && !(least..=greatest).contains(&code)
                && (is_past_code || self.stands_apart(code, count, [least, greatest]))
            {
                codes.push(code);
                self.count -= count;
            } else {
                (least, greatest) = (least.min(code), greatest.max(code));
            }
        }
        if !codes.is_empty() {
            let rest = self.sample.iter().copied().filter(|&value| !codes.contains(&self.as_code(value)));
            self.sample = rest.collect();
            (self.least, self.greatest) = (least, greatest);
            self.all_whole |= self.sample.iter().all(|value| value.fract() == 0.0);
        }
        codes.sort_by(f64::total_cmp);
        codes
            .into_iter()
            .map(|code| match code.abs() {
                _ if self.is_dates => day_text(code),
                ..LAST_REAL_NUMBER => code.to_string(),
                _ => format!("{code:e}"),
            })
            .collect()
    }

    /// Whether -1, -2 and -3 each come at most half as often as the number before, as in the tail of a real measure.
    fn thins_out_below_zero(&self) -> bool {
        let count =
            |value: f64| self.candidates.iter().find(|&&(code, _)| code == value).map_or(0, |&(_, count)| count);
        let counts = [0.0, -1.0, -2.0, -3.0].map(count);
        counts[3] > 0 && counts.windows(2).all(|pair| 2 * pair[1] <= pair[0])
    }

    fn stands_apart(&self, code: f64, count: u64, [least, greatest]: [f64; 2]) -> bool {
        let (gap, span) = ((least - code).max(code - greatest), greatest - least);
        if self.is_dates {
            return gap > TEN_YEARS;
        }
        let rest: Vec<f64> = self.sample.iter().copied().filter(|value| (least..=greatest).contains(value)).collect();
        let is_common = count >= 3 && 200 * count >= self.count;
        if code == 0.0 {
            return least > 0.0 && count > 1 && gap > deviation(&rest);
        }
        if code < 0.0 && least >= 0.0 {
            // On a scale such as -1, 0, 1, 2 or -2, -1, 1, 2 it is a value.
            let ends_scale = (gap == 1.0 || self.least == -greatest) && span < 20.0 && self.all_whole;
            return !ends_scale && !self.thins_out_below_zero() && (is_common || code <= -99.0);
        }
        let has_nines = self.candidates.iter().any(|&(other, _)| other / code > 1.0);
        match code.abs() {
            ..7.0 => false,
            // Prices end in nines.
            _ if rest.iter().all(|value| value % 10.0 == 9.0) => false,
            7.0 | 8.0 | 77.0 | 88.0 | 96.0 | 97.0 | 98.0 if !has_nines => false,
            ..10.0 => {
                // A count thins out towards its end, and a questionnaire's scale does not.
                let is_scale = 20 * rest.iter().filter(|&&value| value == greatest).count() >= rest.len();
                let is_past_scale = code > 0.0 && gap >= 2.0 && is_scale && 50 * count >= self.count;
                is_common && self.all_whole && (gap >= span.max(3.0) || is_past_scale)
            }
            // However close together the rest are, 99 is not far from 95.
            size if 5.0 * gap < size => false,
            size => {
                // A long tail reaches far out by itself.
                let is_compact = span < 8.0 * deviation(&rest);
                (gap > 3.0 * span && (count > 1 || size > 100.0)) || (is_common && is_compact && 2.0 * gap > span)
            }
        }
    }

    pub(crate) fn quantiles(&self) -> Option<Quantiles> {
        Quantiles::of(self.sample.clone())
    }
}

/// A day as a schema writes it.
pub(crate) fn day_text(days: f64) -> String {
    moment_at(days.floor() as i64 * 86_400).map(|moment| moment.date().to_string()).unwrap_or_default()
}

pub(crate) fn deviation(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / values.len() as f64).sqrt()
}

/// Where most of a column's numbers lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantiles {
    pub extremes: [f64; 2],
    /// The first and the last decile.
    pub deciles: [f64; 2],
    /// The first and the last quartile.
    pub quartiles: [f64; 2],
    pub median: f64,
}

impl Quantiles {
    pub(crate) fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_unstable_by(f64::total_cmp);
        let at = |percent: usize| values[values.len() * percent / 100];
        (values.len() >= MIN_VALUES).then(|| Self {
            extremes: [values[0], values[values.len() - 1]],
            deciles: [10, 90].map(at),
            quartiles: [25, 75].map(at),
            median: at(50),
        })
    }
}
