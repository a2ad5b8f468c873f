//! The smallest study that exercises the whole protocol: two owners with different columns of the same rows.

use std::time::Instant;

use backprop::{Join, Outcome, Program, Pseudonym, Settings};
use owner::{Client, Job, Reviewed, Study, Upload};
use protocol::{
    Digest, JobId, JobStatus, Signed, UploadId,
    budget::{Allowance, Ledger, Rho},
    job::{AdmissionRequest, Approval, JobView, SignedJob},
    run::SeedHashes,
    study::StudyView,
};
use table::{Cells, Rows, Schema};

use super::harness::Consortium;

pub const ROWS: usize = 30;

pub fn schema() -> Schema {
    let text = r#"
        version = 1
        id = "patient"
        label = "relapse"
        columns = [
            { name = "age", type = "number", range = [0, 100] },
            { name = "dose", type = "number", range = [0, 10000] },
            { name = "relapse", type = "boolean" },
        ]"#;
    Schema::from_toml(text).unwrap()
}

pub fn settings() -> Settings {
    Settings { hidden: vec![2], epochs: Some(2), batch: Some(12), ..Settings::default() }
}

#[derive(Clone)]
pub struct Table {
    pub columns: Vec<usize>,
    pub pseudonyms: Vec<Pseudonym>,
    pub codes: Vec<u16>,
}

impl Table {
    /// These columns of these rows of one imagined table.
    pub fn of(columns: &[usize], rows: std::ops::Range<usize>) -> Self {
        let cell = |row: usize, column| {
            let (age, dose) = (1 + row * 7919 % 60_000, 1 + row * row * 613 % 50_000);
            [age, dose, 1 + usize::from(age > dose)][column] as u16
        };
        Self {
            columns: columns.into(),
            pseudonyms: rows.clone().map(|row| (row as u128).to_be_bytes()).collect(),
            codes: rows.flat_map(|row| columns.iter().map(move |&column| cell(row, column))).collect(),
        }
    }

    pub fn upload(&self, owner: &Client, study: &Study, replaces: Option<UploadId>) -> owner::Result<Upload> {
        let rows = Rows { pseudonyms: self.pseudonyms.clone(), codes: self.codes.clone() };
        owner.upload_cells(study, &Cells::from_rows(self.columns.clone(), &rows)?, replaces, &mut |_| ())
    }

    pub fn send(&self, owner: &Client, study: &Study) -> Upload {
        self.upload(owner, study, None).unwrap()
    }
}

pub fn program(tables: &[Table], settings: &Settings) -> Program {
    let uploads: Vec<_> = tables.iter().map(|table| (&table.columns[..], &table.pseudonyms[..])).collect();
    let layout = schema().layout();
    Program::new(layout.clone(), settings.clone(), Join::new(&layout, settings, &uploads).unwrap()).unwrap()
}

/// What the clear arithmetic makes of the same tables.
pub fn expected(tables: &[Table], settings: &Settings) -> Outcome {
    let codes: Vec<_> = tables.iter().map(|table| table.codes.clone()).collect();
    backprop::train_clear(&program(tables, settings), &codes, &[], &mut |_| ()).unwrap()
}

/// Approves by the whole ID, waiving the noise if there is none. A job that fails at once is left for [`wait`] to find, like one that fails later.
pub fn approve(owner: &Client, job: &Job) -> owner::Result<JobStatus> {
    match owner.approve_exact(Reviewed::by_whole_id(job, &job.id.to_string())?) {
        Err(owner::Error::JobFailedOnApproval { status, .. }) => Ok(*status),
        result => result,
    }
}

/// Waits for a job to end. The deadline only turns a hang into a failure.
pub fn wait(owner: &Client, job: &Job) -> owner::Result<JobStatus> {
    let start = Instant::now();
    owner.wait(job.id, &mut |status| assert!(start.elapsed().as_secs() < 600, "the job is stuck: {status:?}"))
}

pub struct Pair {
    pub north: Client,
    pub south: Client,
    pub study: Study,
    pub tables: [Table; 2],
    pub settings: Settings,
}

impl Pair {
    pub fn new(services: &Consortium) -> Self {
        let (north, south) = (services.owner("North Clinic"), services.owner("South Laboratory"));
        let study = north.create_study("relapse-trial", &schema(), &[south.fingerprint()]).unwrap();
        Self {
            north,
            south,
            study,
            tables: [Table::of(&[0, 2], 0..ROWS), Table::of(&[1], 0..ROWS)],
            settings: settings(),
        }
    }

    pub fn with_noise(self, epsilon: f64) -> Self {
        Self { settings: Settings { hidden: vec![2], epochs: Some(2), ..Settings::with_noise(epsilon) }, ..self }
    }

    /// Makes the job long enough for a checkpoint about two thirds of the way.
    pub fn with_checkpoint(self) -> Self {
        Self { settings: Settings { epochs: Some(4), ..self.settings }, ..self }
    }

    /// Uploads both tables, unless they are there, and proposes a job on them.
    pub fn propose(&self) -> Job {
        let uploads =
            [self.tables[0].send(&self.north, &self.study).id, self.tables[1].send(&self.south, &self.study).id];
        self.north.propose(&self.study, &self.settings, &uploads).unwrap()
    }

    pub fn approve(&self, job: &Job) {
        for owner in [&self.north, &self.south] {
            approve(owner, job).unwrap();
        }
    }

    /// Waits for the job, and compares each owner's model with the clear one.
    pub fn finish(&self, job: &Job) -> twoparty::Tally {
        let status = wait(&self.north, job).unwrap();
        for owner in [&self.north, &self.south] {
            assert_eq!(owner.outcome(job).unwrap(), expected(&self.tables, &self.settings));
        }
        status.tally.unwrap()
    }

    /// Why the job ended without a model.
    pub fn failure(&self, job: &Job) -> String {
        wait(&self.north, job).unwrap_err().to_string()
    }

    /// About what the job sends between the servers.
    pub fn link_bytes(&self) -> u64 {
        let shapes = program(&self.tables, &self.settings).join().shapes();
        backprop::estimate(&schema().layout(), &self.settings, &shapes, ROWS).unwrap().bytes
    }

    /// The job's statements with both approvals, which no server has been given.
    pub fn signed_job(&self, job: JobId) -> SignedJob {
        let cloud = self.north.cloud().unwrap();
        let view: StudyView = cloud.get(&format!("/v1/studies/{}", self.study.id)).unwrap();
        let JobView { terms, .. } = cloud.get(&format!("/v1/jobs/{job}")).unwrap();
        let approve = |owner: &Client| {
            let Ledger { era, .. } = owner.trust_agent().get(&format!("/v1/budgets/{}", self.study.id)).unwrap();
            let allowance = Some(Allowance { era, spent: Rho(0), cap: Rho::of(backprop::privacy::BUDGET_EPSILON) });
            let approval =
                Approval { terms: terms.digest(), owner: owner.fingerprint(), waives_noise: true, allowance };
            Signed::new(owner.identity(), approval)
        };
        let approvals = vec![approve(&self.north), approve(&self.south)];
        SignedJob { membership: view.membership, terms, manifests: view.uploads, approvals }
    }
}

/// What a cloud sends that has not had the job admitted before.
pub fn admission_request(case: SignedJob, join: Join) -> AdmissionRequest {
    AdmissionRequest { case, join, seeds: SeedHashes { cloud: Digest([1; 32]), trust_agent: None }, kept_run: None }
}

/// The statement of `wanted` under the signature of `other`.
pub fn forged<T: protocol::Statement>(wanted: &Signed<T>, other: &Signed<T>) -> Signed<T> {
    let (wanted, other) = (wanted.to_string(), other.to_string());
    format!("{}.{}", wanted.rsplit_once('.').unwrap().0, other.rsplit_once('.').unwrap().1).parse().unwrap()
}
