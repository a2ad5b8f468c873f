//! Running one sequence, and keeping track of which service has known what.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    thread,
    time::Duration,
};

use protocol::{Digest, Identity, Kind, Remote, service::Role};

use super::{
    machine::{Computed, DrawnSeed, Image, MARK_FILE, Machine},
    owners::{Owners, Promise},
    steps::{Action, Event, Fault, Folder, JobKind, ROLES, Step},
    template::{TEMPLATE, endpoints},
};
use crate::services::{disk, harness::eventually};

/// Long enough for a request or an attempt at a job to run into the full disk.
const DISK_FULL: Duration = Duration::from_millis(450);

fn index(role: Role) -> usize {
    usize::from(role == Role::TrustAgent)
}

/// Returns once the services have heard each other out, which the cloud sees to before it looks a caller up.
pub fn compare_notes([cloud, _]: &[Machine; 2]) {
    let (key, stranger) = (cloud.context().fingerprint(), Arc::new(Identity::generate()));
    let cloud = Remote::new(Role::Cloud, cloud.address(), key, stranger, Duration::ZERO).unwrap();
    let is_looked_up = || cloud.get::<()>("/v1/studies").unwrap_err().kind() == Some(Kind::Unauthenticated);
    // The first caller may only wait for a comparison, and is let through if that fails for a passing cause.
    for _ in 0..2 {
        eventually("the services have compared notes", || is_looked_up().then_some(()));
    }
}

/// The two services, their backups, and all that they have ever drawn and computed.
pub struct Services {
    pub machines: [Machine; 2],
    /// For each service, the positions of the promises that it is sure to know of.
    pub known: [BTreeSet<usize>; 2],
    /// How often each was restored.
    pub restores: [usize; 2],
    pub seeds: [BTreeMap<Digest, DrawnSeed>; 2],
    pub computed: BTreeSet<Computed>,
    backups: [Vec<(Image, BTreeSet<usize>)>; 2],
}

impl Services {
    /// Notes the seeds and runs so far, before a restore takes them away.
    pub fn witness(&mut self) {
        for (machine, seeds) in self.machines.iter().zip(&mut self.seeds) {
            seeds.extend(machine.seeds().map(|seed| (seed.hash, seed)));
            self.computed.extend(machine.computed());
        }
    }

    fn settle(&mut self) {
        compare_notes(&self.machines);
        let all = &self.known[0] | &self.known[1];
        self.known = [all.clone(), all];
    }

    fn back_up(&mut self, role: Role) {
        let at = index(role);
        self.backups[at].push((self.machines[at].image(), self.known[at].clone()));
    }

    /// Cuts the network, and starts each of these services from the image that `choose` makes of its present one.
    fn restart(&mut self, roles: &[Role], mut choose: impl FnMut(&mut Self, usize, Image) -> Image) {
        self.machines.iter().for_each(Machine::disconnect);
        for at in roles.iter().map(|&role| index(role)) {
            let present = self.machines[at].image();
            self.witness();
            let image = choose(self, at, present);
            self.machines[at].start(&image);
        }
        self.machines.iter().for_each(Machine::connect);
    }

    fn restore(&mut self, roles: &[Role], back: usize, folder: Folder) {
        // If the cloud has gone back too, nothing can show a snapshot: its operator must say so.
        let is_unseen = self.restores[0] > 0 || roles.contains(&Role::Cloud);
        let folder = if folder == Folder::Snapshot && is_unseen { Folder::Fresh } else { folder };
        self.restart(roles, |services, at, mut present| {
            let backups = &services.backups[at];
            let (mut image, known) = backups[backups.len().saturating_sub(back + 1)].clone();
            (services.known[at], services.restores[at]) = (known, services.restores[at] + 1);
            if folder != Folder::Snapshot {
                image.0.remove(MARK_FILE);
            }
            image.0.extend(present.0.remove_entry(MARK_FILE).filter(|_| folder == Folder::Stays));
            image
        });
        if folder == Folder::Snapshot {
            self.settle();
        }
    }

    fn undergo(&mut self, event: Event) {
        match event {
            Event::Drop => {}
            Event::Kill(role) => self.restart(&[role], |_, _, present| present),
            Event::FillDisk(role) => {
                let runtime = self.machines[index(role)].running().runtime();
                disk::fill(runtime);
                self.machines.iter().for_each(|machine| machine.relay.cut());
                thread::sleep(DISK_FULL);
                disk::free(runtime);
            }
            Event::BackUp(role) => self.back_up(role),
            Event::BackUpBoth => ROLES.into_iter().for_each(|role| self.back_up(role)),
            Event::Restore(role, back, folder) => self.restore(&[role], back, folder),
            Event::RestoreBoth(back, folder) => self.restore(&ROLES, back, folder),
            Event::Settle => self.settle(),
        }
    }
}

pub struct World {
    pub services: Services,
    pub owners: Owners,
    pub promises: Vec<Promise>,
    pub actions: Vec<Action>,
    /// Each step with its outcome, for the report of a failure.
    pub trace: Vec<String>,
    /// What the sequence has met with, for the totals.
    pub seen: Vec<String>,
}

impl World {
    pub fn new() -> Self {
        let machines = Machine::pair(&TEMPLATE.images);
        let owners = Owners::new(endpoints(&machines));
        let services = Services {
            machines,
            known: Default::default(),
            restores: [0; 2],
            seeds: Default::default(),
            computed: BTreeSet::new(),
            backups: TEMPLATE.images.clone().map(|image| vec![(image, BTreeSet::new())]),
        };
        Self { services, owners, promises: Vec::new(), actions: Vec::new(), trace: Vec::new(), seen: Vec::new() }
    }

    /// Adds a trigger to each database that has its table, and to their first backups.
    pub fn take_out_guard(&mut self, trigger: &str) {
        for (machine, backups) in self.services.machines.iter().zip(&mut self.services.backups) {
            let (create, mut session) =
                (format!("CREATE TRIGGER _unguarded {trigger}"), machine.context().database.read());
            machine.running().runtime().block_on(service::sql!(create.leak()).run(&mut session)).ok();
            backups[0].0 = machine.image();
        }
    }

    pub fn run(&mut self, steps: &[Step]) {
        for step in steps {
            self.trace.push(format!("  {step:?}"));
            match *step {
                Step::Act(action, ref faults) => self.act(action, faults),
                Step::Happen(Event::Settle) => self.settle(),
                Step::Happen(event) => {
                    self.services.undergo(event);
                    self.seen.push(format!("between actions: {}", name(event)));
                }
            }
        }
        self.settle();
        self.check_jobs();
        self.check_budgets_and_noise();
    }

    fn settle(&mut self) {
        self.services.settle();
        self.check_retired_keys();
        // The error of a rotation that both services have lost says to finish it.
        let has_rotated = self.actions.iter().any(|action| matches!(action, Action::Rotate(_)));
        self.owners.holders.iter().filter(|_| has_rotated).for_each(|holder| holder.publish_keys().unwrap());
        self.check_promises();
        self.mend_uploads();
    }

    fn act(&mut self, action: Action, faults: &[Fault]) {
        self.actions.push(action);
        let Self { services, owners, trace, seen, .. } = self;
        let (restores, newest) = (services.restores, owners.jobs.last().map_or(JobKind::Exact, |job| job.0));
        let arm = |services: &Services, &Fault(role, thousandths, _): &Fault| {
            let bytes = TEMPLATE.bytes(action, role == Role::TrustAgent, newest);
            services.machines[index(role)].relay.stall_after(bytes * thousandths / 1000);
        };
        faults.first().inspect(|fault| arm(services, fault));
        let outcome = thread::scope(|scope| {
            let acting = scope.spawn(|| owners.act(action));
            for (position, fault @ &Fault(role, _, event)) in faults.iter().enumerate() {
                if position > 0 {
                    arm(services, fault);
                }
                while !services.machines[index(role)].relay.stalled() && !acting.is_finished() {
                    thread::sleep(Duration::from_millis(10));
                }
                let has_struck = services.machines[index(role)].relay.stalled();
                if has_struck {
                    services.undergo(event);
                    trace.push(format!("      struck: {event:?}"));
                    seen.push(format!("in the middle of an action: {}", name(event)));
                }
                services.machines[index(role)].relay.cut();
            }
            acting.join().unwrap()
        });
        match outcome {
            Ok(Some((promise, givers))) => {
                for at in (0..2).filter(|&at| givers[at] && services.restores[at] == restores[at]) {
                    services.known[at].insert(self.promises.len());
                }
                self.promises.push(promise);
            }
            Ok(None) => {}
            Err(error) => {
                trace.push(format!("      {error}"));
                super::rules::check_refusal(&error);
            }
        }
    }
}

/// An event's kind, without its details.
fn name(event: Event) -> String {
    format!("{event:?}").split('(').next().unwrap().into()
}
