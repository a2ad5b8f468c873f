//! The clock, and repeatable inputs.

use std::hint::black_box;

use cpu_time::ProcessTime;

/// The result of `work`, and the CPU seconds that it took on all threads.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = ProcessTime::now();
    let result = black_box(work());
    (result, start.elapsed().as_secs_f64())
}

/// The middle one of `samples`.
pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The median CPU seconds of `work` over half a second of runs, after one run that builds tables.
/// If that run alone takes over a second, it is the measurement.
#[cfg(feature = "peers")]
pub fn seconds<T>(mut work: impl FnMut() -> T) -> f64 {
    let first = timed(&mut work).1;
    if first > 1.0 {
        return first;
    }
    let mut samples = Vec::new();
    while samples.len() < 3 || samples.iter().sum::<f64>() < 0.5 {
        samples.push(timed(&mut work).1);
    }
    median(samples)
}

/// `count` scattered integers of `bits` bits, half of them negative.
pub fn values(count: usize, bits: u32) -> Vec<i128> {
    (1..=count as i128)
        .map(|index| index.wrapping_mul(0x6a09_e667_f3bc_c908_b2fb_1366_ea95_7d3f) >> (128 - bits))
        .collect()
}
