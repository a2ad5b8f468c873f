//! Sequences that have broken the rule, or that do without one of its guards.

use protocol::service::Role::{Cloud, TrustAgent};

use super::steps::{
    Action::{ApproveAgain, Propose, Query, Remove, Replace, Rotate, Run, Withdraw},
    Event::{BackUpBoth, Restore, RestoreBoth, Settle},
    Fault,
    Folder::{Fresh, Snapshot, Stays},
    Holder::{North, South},
    JobKind::{Exact, Noisy, Stored},
    Served::{Kept, Published},
    Step::{self, Act, Happen},
};

pub fn all() -> Vec<(String, Vec<Step>)> {
    let act = |action| Act(action, Vec::new());
    let sequences = [
        (
            "the trust agent goes back between a job's first product and its checkpoint",
            vec![act(Propose(Stored)), Act(Run, vec![Fault(TrustAgent, 800, Restore(TrustAgent, 0, Snapshot))])],
        ),
        (
            "a job runs twice, and the cloud goes back to the first run",
            vec![
                act(Propose(Exact)),
                Happen(BackUpBoth),
                act(Run),
                Happen(BackUpBoth),
                Happen(RestoreBoth(1, Stays)),
                act(ApproveAgain),
                act(Run),
                Happen(Restore(Cloud, 0, Stays)),
            ],
        ),
        (
            "both go back to before a job ran, which one owner had approved by then",
            vec![act(Propose(Noisy)), Happen(BackUpBoth), act(Run), Happen(RestoreBoth(0, Stays))],
        ),
        (
            "the trust agent loses an upload, a result, a charge, a rotation and a count",
            vec![
                act(Replace(South)),
                act(Rotate(North)),
                act(Propose(Noisy)),
                act(Run),
                act(Query(Kept)),
                Happen(Restore(TrustAgent, 0, Fresh)),
            ],
        ),
        (
            "each service in turn loses a withdrawal, a removal and a count",
            vec![
                act(Query(Published)),
                act(Remove),
                act(Withdraw(North)),
                Happen(Restore(Cloud, 0, Stays)),
                Happen(Settle),
                Happen(Restore(TrustAgent, 0, Stays)),
            ],
        ),
        (
            "the cloud loses an upload between an owner's two requests for a job and for its study",
            vec![act(Replace(North)), Act(Propose(Exact), vec![Fault(Cloud, 790, Restore(Cloud, 0, Stays))])],
        ),
    ];
    sequences.map(|(name, steps)| (name.into(), steps)).into()
}

/// Each takes one guard out of the services, and names the sequence above that must then break the rule, and how.
pub const WITHOUT_A_GUARD: [(&str, usize, &str); 3] = [
    ("AFTER UPDATE OF id ON era BEGIN UPDATE era SET id = old.id; END", 2, "a budget was renewed"),
    (
        "BEFORE UPDATE OF state ON jobs WHEN old.state = 'finished' BEGIN SELECT RAISE(IGNORE); END",
        3,
        "watch and fetch disagree",
    ),
    ("BEFORE INSERT ON facts WHEN new.fact LIKE '%departed%' BEGIN SELECT RAISE(IGNORE); END", 4, "member is back"),
];
