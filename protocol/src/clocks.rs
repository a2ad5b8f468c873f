//! Saying whose clock is wrong. Two clocks only show that they differ, so the other service's decides.

use crate::{limits::TOKEN_SECONDS, role::Role};

/// Clocks that are this close count as agreeing.
const AGREEMENT_SECONDS: u64 = TOKEN_SECONDS.unsigned_abs() / 5;

/// Words a clock's `lead` in seconds, to go before the name of the other.
pub(crate) fn difference(lead: i64) -> String {
    format!("about {} seconds {}", lead.unsigned_abs(), if lead < 0 { "behind" } else { "ahead of" })
}

/// Each service comes with the lead of its clock over this machine's.
pub(crate) fn verdict(services: [(Role, i64); 2]) -> String {
    let [(a, lead_of_a), (b, lead_of_b)] = services;
    let odd_one = |odd: Role, lead, other: Role| {
        let difference = difference(lead);
        format!("the {odd}'s clock is {difference} this machine's and the {other}'s. Its operator must set it")
    };
    match (lead_of_a, lead_of_b) {
        _ if lead_of_a.abs_diff(lead_of_b) <= AGREEMENT_SECONDS => {
            format!("this machine's clock is {} those of both services. Set it", difference(lead_of_a.saturating_neg()))
        }
        (lead, other) if other.unsigned_abs() <= AGREEMENT_SECONDS => odd_one(a, lead, b),
        (other, lead) if other.unsigned_abs() <= AGREEMENT_SECONDS => odd_one(b, lead, a),
        _ => format!(
            "the {a}'s clock is {} this machine's, and the {b}'s is {} it. Check all three",
            difference(lead_of_a),
            difference(lead_of_b)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_that_differs_from_both_others_is_named() {
        for (cloud, trust_agent, start) in [
            (200, 203, "this machine's clock is about 200 seconds behind those of both"),
            (200, -3, "the cloud's clock is about 200 seconds ahead of"),
            (2, -400, "the trust agent's clock is about 400 seconds behind"),
            (100, -100, "the cloud's clock is about 100 seconds ahead of this machine's, and the trust agent's is"),
        ] {
            let verdict = verdict([(Role::Cloud, cloud), (Role::TrustAgent, trust_agent)]);
            assert!(verdict.starts_with(start), "{verdict}");
        }
    }
}
