//! A job's estimate in words.

use std::time::Duration;

use backprop::{Cost, Products};
use indicatif::{DecimalBytes, HumanDuration};
use owner::{CostRange, Estimate, Job};

/// A line for the job as it is, one for the other way of computing products if that differs, and what they rest on.
pub(crate) fn text(job: &Job, Estimate { pairings, shares, .. }: &Estimate) -> String {
    let (own, other, way) = match job.settings.products {
        Products::Pairings => (pairings, shares, Products::Shares),
        Products::Shares => (shares, pairings, Products::Pairings),
    };
    let mut lines = vec![cost(own)];
    lines.extend((own.most != other.most).then(|| format!("With --products {way}: {}", cost(other))));
    lines.push(job.pace.map_or("Times are CPU time on cores with AVX-512 IFMA".into(), |pace| {
        let (delay, rate) = (pace.round_trip_seconds() * 1e3, pace.bits_a_second() / 1e6);
        format!(
            "Times are wall time at the servers' measured speed, over their link of {delay:.1} ms and {rate:.0} Mbit/s"
        )
    }));
    lines.join("\n")
}

fn cost(CostRange { least, most }: &CostRange) -> String {
    let seconds = |cost: &Cost| cost.wall_seconds.unwrap_or(cost.cpu_seconds);
    let time =
        |cost| HumanDuration(Duration::try_from_secs_f64(seconds(cost).max(1.0)).unwrap_or_default()).to_string();
    let span = match least.as_ref().map(time) {
        _ if seconds(most) < 1.0 => "under a second".into(),
        Some(least) if least == time(most) => format!("about {least}"),
        Some(least) => match least.split_once(' ') {
            Some((number, unit)) if time(most).contains(unit) => format!("{number} to {}", time(most)),
            _ => format!("{least} to {}", time(most)),
        },
        None => format!("at most {}", time(most)),
    };
    format!("{span}, and up to {} of traffic", DecimalBytes(most.bytes))
}
