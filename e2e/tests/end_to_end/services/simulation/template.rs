//! The consortium that every sequence starts from, prepared once.

use std::sync::LazyLock;

use backprop::{
    Products, Settings,
    predict::{Answer, Keep, Reply},
};
use owner::{Client, Endpoints, Study, Target};
use protocol::{Identity, JobId, Profile, Standing, UploadId};
use trust_agent::Admin;

use super::{
    machine::{Image, Machine},
    steps::{Action, Holder, JobKind, Served},
};
use crate::services::{
    fixture::{Table, approve, schema, wait},
    queries::{publish, small_model},
};

pub const ROWS: usize = 20;
/// The rows that South may ask of each model.
pub const QUOTA: usize = 2;
pub const QUESTION: [i64; 2] = [3, 7];
pub const EPSILON: f64 = 10.0;

pub static TEMPLATE: LazyLock<Template> = LazyLock::new(Template::prepare);

pub struct Template {
    /// Of the cloud and the trust agent.
    pub images: [Image; 2],
    /// North, South, and a member without rows.
    pub identities: [Identity; 3],
    pub study: Study,
    /// The job of the kept model, and North's upload that it was trained on.
    pub kept: (JobId, UploadId),
    /// For each of [`Served`]: the model, and its answer to the question.
    pub models: [(Target, Vec<Reply>); 2],
    /// What a job of each kind sends to and from the trust agent.
    link_bytes: [u64; 3],
    query_bytes: u64,
}

pub fn settings(kind: JobKind) -> Settings {
    let smallest =
        |base| Settings { hidden: Vec::new(), epochs: Some(1), holdout: 0.0, products: Products::Shares, ..base };
    match kind {
        JobKind::Exact => {
            Settings { optimizer: backprop::Optimizer::Sgd, epochs: Some(4), ..smallest(Settings::default()) }
        }
        JobKind::Noisy => smallest(Settings::with_noise(EPSILON)),
        JobKind::Stored => Settings { products: Products::Pairings, ..settings(JobKind::Exact) },
    }
}

/// An upload's columns and number of rows tell which table it holds.
pub fn table(holder: Holder, rows: usize) -> Table {
    Table::of(if holder == Holder::North { &[0, 2] } else { &[1] }, 0..rows)
}

pub fn endpoints([cloud, trust_agent]: &[Machine; 2]) -> Endpoints {
    let trust_agent_key = trust_agent.context().fingerprint();
    Endpoints { trust_agent_key, trust_agent: trust_agent.address(), cloud: cloud.address() }
}

impl Template {
    fn prepare() -> Self {
        let machines = Machine::pair(&Default::default());
        let [cloud, trust_agent] = &machines;
        let admin = Admin(trust_agent.running().runtime());
        admin.trust_cloud(cloud.context().fingerprint()).unwrap();
        let owners = ["North", "South", "East"].map(|name| {
            let owner = Client::new(Identity::generate(), endpoints(&machines)).unwrap();
            owner.register(&Profile { organisation: name.into(), contact: "data@example.org".into() }).unwrap();
            admin.set_standing(owner.fingerprint(), Standing::Active).unwrap();
            owner
        });
        let [north, south, east] = &owners;
        let bytes_of = |work: &mut dyn FnMut()| {
            let before = trust_agent.relay.carried();
            work();
            trust_agent.relay.carried() - before
        };
        let new_study = |name| {
            let study = north.create_study(name, &schema(), &[south.fingerprint(), east.fingerprint()]).unwrap();
            let send = |owner, holder| table(holder, ROWS).send(owner, &study).id;
            let uploads = [send(north, Holder::North), send(south, Holder::South)];
            (study, uploads)
        };
        let run = |study: &Study, settings: &Settings, uploads: &[UploadId]| {
            let job = north.propose(study, settings, uploads).unwrap();
            let bytes = bytes_of(&mut || {
                [north, south].into_iter().for_each(|owner| drop(approve(owner, &job).unwrap()));
                wait(north, &job).unwrap();
            });
            (job, bytes)
        };

        // The jobs that are measured spend the budget of another study.
        let (other, uploads) = new_study("measured");
        let [noisy, stored] = [JobKind::Noisy, JobKind::Stored].map(|kind| run(&other, &settings(kind), &uploads).1);
        let (study, uploads) = new_study("simulated");
        let keep = Some(Keep { answer: Answer::Probabilities, quota: QUOTA as u32 });
        let (kept_job, exact) = run(&study, &Settings { keep, ..settings(JobKind::Exact) }, &uploads);
        let (kept, mut answer) = (south.kept_target(&kept_job).unwrap(), Vec::new());
        let query_bytes = bytes_of(&mut || answer = north.query(&kept, &QUESTION).unwrap().replies);
        let published = publish(north, None, 1);
        north.grant(published.summary.id, south.fingerprint(), QUOTA as u32).unwrap();
        let published = (south.target(&published).unwrap(), small_model().0.predict_clear(&QUESTION).unwrap());

        super::world::compare_notes(&machines);
        machines.iter().for_each(Machine::instrument);
        Self {
            images: machines.each_ref().map(Machine::image),
            identities: owners.each_ref().map(|owner| owner.identity().clone()),
            study,
            kept: (kept_job.id, uploads[0]),
            models: [published, (kept, answer)],
            link_bytes: [exact, noisy, stored],
            query_bytes,
        }
    }

    /// About what an action sends to and from a service, where the `newest` job is of this kind.
    pub fn bytes(&self, action: Action, is_trust_agent: bool, newest: JobKind) -> u64 {
        match action {
            Action::Run => self.link_bytes[newest as usize],
            Action::Query(Served::Kept | Served::Published) if is_trust_agent => self.query_bytes,
            Action::Propose(_) | Action::Replace(_) => 25_000,
            Action::ApproveAgain | Action::Withdraw(_) | Action::Remove => 10_000,
            Action::Rotate(_) | Action::Query(_) => 3_000,
        }
    }
}
