//! What a sequence is made of, and drawing one from a seed.

use protocol::{Digest, service::Role};

pub const ROLES: [Role; 2] = [Role::Cloud, Role::TrustAgent];

/// The two contributors. North holds the label, and created the study.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holder {
    North,
    South,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobKind {
    Exact,
    /// Two of these fit an owner's budget, and a third does not.
    Noisy,
    /// Exact, with pairing products that the cloud stores.
    Stored,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Served {
    Published,
    Kept,
}

/// What owners do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// North proposes a job on both holders' newest uploads, and approves it.
    Propose(JobKind),
    /// North approves the newest job again, as it must after a restore of the trust agent.
    ApproveAgain,
    /// Those who have yet to approve the newest job do so. They watch it, and fetch its model.
    Run,
    /// Sends other rows in place of the newest upload.
    Replace(Holder),
    Withdraw(Holder),
    Rotate(Holder),
    /// North removes the study's third member.
    Remove,
    Query(Served),
}

/// What a restore does with the trust agent's state folder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Folder {
    Stays,
    /// It is made anew from the key, as docs/deploy.md says.
    Fresh,
    /// It goes back too, and the operator forgets to say so.
    Snapshot,
}

/// What happens to the services.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// Nothing more. What was on its way when the fault struck is dropped all the same.
    Drop,
    Kill(Role),
    FillDisk(Role),
    BackUp(Role),
    BackUpBoth,
    /// Goes back by this many backups, where 0 is the newest. Before the first there is the template.
    Restore(Role, usize, Folder),
    RestoreBoth(usize, Folder),
    /// The services have the time to compare notes, and the owners mend what they are told to.
    Settle,
}

/// An event in the middle of an action: once this many thousandths of its bytes have gone to or from a service.
#[derive(Clone, Copy, Debug)]
pub struct Fault(pub Role, pub u64, pub Event);

#[derive(Clone, Debug)]
pub enum Step {
    /// Each fault's bytes count from the one before.
    Act(Action, Vec<Fault>),
    Happen(Event),
}

struct Dice {
    seed: u64,
    throws: u64,
}

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        self.throws += 1;
        let digest = Digest::of("throw", &[&self.seed.to_le_bytes(), &self.throws.to_le_bytes()]);
        u64::from_le_bytes(*digest.0.first_chunk().unwrap()) % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    fn restore(&mut self) -> Event {
        let (back, folder) =
            (self.pick(&[0, 0, 0, 1, 2]), self.pick(&[Folder::Stays, Folder::Fresh, Folder::Snapshot]));
        match self.below(5) {
            0 => Event::RestoreBoth(back, folder),
            _ => Event::Restore(self.pick(&ROLES), back, folder),
        }
    }

    fn event(&mut self) -> Event {
        let role = self.pick(&ROLES);
        match self.below(12) {
            0 | 1 => Event::Drop,
            2 | 3 => Event::Kill(role),
            4 | 5 => Event::FillDisk(role),
            6 => Event::BackUp(role),
            7 => Event::BackUpBoth,
            _ => self.restore(),
        }
    }

    fn act(&mut self, action: Action) -> Step {
        let faults = self.pick(if action == Action::Run { &[0, 1, 1, 2] } else { &[0, 0, 0, 1] });
        let fault = |_| match (action, self.below(4)) {
            // A job's admission and its closing are a small part of its bytes, and much of what can go wrong.
            (Action::Run, 0) => Fault(Role::TrustAgent, self.below(30), self.event()),
            (Action::Run, 1) => Fault(Role::TrustAgent, 985 + self.below(15), self.event()),
            (Action::Run, _) => Fault(Role::TrustAgent, self.below(1000), self.event()),
            _ => Fault(self.pick(&ROLES), self.below(1000), self.event()),
        };
        Step::Act(action, (0..faults).map(fault).collect())
    }

    /// A step that costs little.
    fn interlude(&mut self) -> Step {
        let holder = self.pick(&[Holder::North, Holder::South]);
        let served = self.pick(&[Served::Published, Served::Kept]);
        match self.below(17) {
            0 | 1 => self.act(Action::Replace(holder)),
            2 => self.act(Action::Withdraw(holder)),
            3 | 4 => self.act(Action::Rotate(holder)),
            5 => self.act(Action::Remove),
            6 | 7 => self.act(Action::Query(served)),
            8 => Step::Happen(Event::BackUp(self.pick(&ROLES))),
            9 | 10 => Step::Happen(Event::BackUpBoth),
            11 => Step::Happen(Event::Settle),
            12 => self.act(Action::ApproveAgain),
            _ => Step::Happen(self.restore()),
        }
    }
}

/// One to three jobs, with other steps before, between and after their proposals and their runs.
pub fn draw(seed: u64) -> Vec<Step> {
    let (mut dice, mut steps) = (Dice { seed, throws: 0 }, Vec::new());
    let mut actions = Vec::new();
    for _ in 0..dice.pick(&[1, 1, 1, 1, 1, 1, 2, 3]) {
        let kind = dice.pick(&[JobKind::Exact, JobKind::Noisy, JobKind::Noisy, JobKind::Stored]);
        actions.extend([Action::Propose(kind), Action::Run]);
    }
    for action in actions {
        steps.extend(Vec::from_iter((0..dice.below(3)).map(|_| dice.interlude())));
        steps.push(dice.act(action));
        // Without a backup that has the job, a restore of the cloud only makes it vanish.
        steps.extend((dice.below(2) == 0).then_some(Step::Happen(Event::BackUpBoth)));
    }
    steps.extend(Vec::from_iter((0..dice.below(4)).map(|_| dice.interlude())));
    steps
}
