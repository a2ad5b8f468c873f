//! Whole jobs: the same model as in the clear, also across crashes, and refusals of bad uploads.

use std::io;

use backprop::privacy::NoiseSeed;
use backprop::survival::{Horizon, Survival};
use backprop::{
    Activation, Column, Join, Layout, Optimizer, Outcome, Products, Program, Progress, Settings, train_clear,
};
use bgn::{G1, PublicKey};

use super::both;
use crate::{
    Error, Finished, Host, MemoryHost, RecordKind, Result, Run, Seed, TrustAgentKeys, train_as_cloud,
    train_as_trust_agent,
};

const ROWS: usize = 60;

pub struct Fixture {
    pub program: Program,
    codes: Vec<Vec<u16>>,
    pub host: MemoryHost,
    pub keys: TrustAgentKeys,
}

fn seeds() -> [NoiseSeed; 2] {
    [1, 2].map(|byte| NoiseSeed::from_bytes([byte; 32]))
}

pub fn settings() -> Settings {
    Settings { hidden: vec![2], epochs: Some(2), batch: Some(20), ..Settings::default() }
}

impl Fixture {
    /// Two uploads with some cells empty, which both hold the second column.
    pub fn new(label: Column, settings: Settings) -> Self {
        let layout = Layout::new(vec![Column::Number, Column::Category { count: 3 }], label);
        let cell = |row: usize, column| match column {
            0 => [u16::MAX, 1, 0].get(row).copied().unwrap_or((row * 7919 % 60_000) as u16),
            1 => (row % 4) as u16,
            _ => 1 + (row * 7919 % 60_000 * usize::from(label.max_code()) / 60_000) as u16,
        };
        let (columns, pseudonyms) = ([[0, 1], [1, 2]], (0..ROWS as u128).map(u128::to_be_bytes).collect::<Vec<_>>());
        let codes = columns
            .map(|columns| (0..ROWS).flat_map(|row| columns.map(|column| cell(row, column))).collect::<Vec<_>>());
        let join = Join::new(&layout, &settings, &[(&columns[0], &pseudonyms), (&columns[1], &pseudonyms)]).unwrap();
        let join = join.blurred(&layout, &settings, &seeds()[0]);
        let mut host = MemoryHost::default();
        let uploads = codes.iter().map(|codes| host.add_upload(codes, 2).unwrap()).collect();
        let program = Program::new(layout, settings, join).unwrap();
        Self { program, codes: codes.into(), host, keys: TrustAgentKeys { job: Seed::random(), uploads } }
    }

    fn run(&self, host: &mut (impl Host + Send)) -> (Result<Finished>, Result<Finished>) {
        // A run's secret lasts through all its connections.
        let run = |server: usize| Run {
            secret: Seed::from_bytes([3 + server as u8; 32]),
            ..Run::in_memory(Some(seeds()[server].clone()))
        };
        both(
            |mut channel| train_as_cloud(&self.program, &mut channel, host, run(0)),
            |mut channel| train_as_trust_agent(&self.program, &mut channel, &self.keys, run(1)),
        )
    }

    fn assert_clear_model(&self, cloud: &Finished, trust_agent: &Finished) {
        // Each share is uniform by itself, even where the sum is public or no row touched it.
        assert!(cloud.share.iter().chain(trust_agent.share.iter()).all(|word| word.unsigned_abs() > 1 << 32));
        let outcome =
            Outcome::from_shares(self.program.layout(), self.program.settings(), &cloud.share, &trust_agent.share);
        assert_eq!(outcome.unwrap(), train_clear(&self.program, &self.codes, &seeds(), &mut |_| ()).unwrap());
    }
}

const TWO: Column = Column::Category { count: 2 };

#[test]
fn the_model_is_the_clear_one_and_costs_what_was_planned() {
    let three = Column::Category { count: 3 };
    let newton = Settings { hidden: Vec::new(), epochs: Some(6), ..settings() }.preferring_newton();
    let horizons = vec![Horizon { time: 1.0, code: 20_000 }];
    let survival = Some(Survival { event: 1, event_codes: vec![2, 3], empty_code: None, horizons });
    for (label, settings) in [
        (Column::Number, Settings { survival: survival.clone(), holdout: 0.5, ..settings() }),
        (Column::Number, Settings { survival, epsilon: Some(1000.0), holdout: 0.5, ..settings() }),
        (TWO, newton.clone()),
        (TWO, Settings { products: Products::Shares, ..newton.clone() }),
        (three, Settings { products: Products::Shares, hidden: vec![5, 4], ..settings() }),
        (Column::Number, newton),
        (three, Settings { balance_classes: true, ..settings() }),
        (three, Settings { balance_classes: true, epsilon: Some(8.0), activation: Activation::Sigmoid, ..settings() }),
        (Column::Number, Settings { epsilon: Some(0.5), optimizer: Optimizer::Sgd, ..settings() }),
        (
            TWO,
            Settings {
                activation: Activation::Sigmoid,
                optimizer: Optimizer::Sgd,
                stop_below: Some(0.01),
                ..settings()
            },
        ),
        (
            Column::Number,
            Settings { activation: Activation::Tanh, optimizer: Optimizer::Rmsprop, hidden: vec![2, 2], ..settings() },
        ),
    ] {
        let fixture = Fixture::new(label, settings);
        let (cloud, trust_agent) = fixture.run(&mut fixture.host.clone());
        let (cloud, trust_agent) = (cloud.unwrap(), trust_agent.unwrap());
        fixture.assert_clear_model(&cloud, &trust_agent);

        let (program, tally) = (&fixture.program, cloud.tally);
        let cost = backprop::estimate(program.layout(), program.settings(), &program.join().shapes(), ROWS).unwrap();
        // With noise the estimate is for the average size and padding.
        let is_as_planned = cost.pairings.abs_diff(tally.pairings) < 10 && cost.openings.abs_diff(tally.openings) < 2;
        assert!(is_as_planned || program.settings().epsilon.is_some(), "{cost:?} against {tally:?}");
        for (planned, spent) in [
            (cost.pairings, tally.pairings),
            (cost.openings, tally.openings),
            (cost.bytes, tally.bytes),
            (cost.round_trips, tally.round_trips),
        ] {
            assert!(planned.abs_diff(spent) < spent / 5, "{cost:?} against {tally:?}");
        }
    }
}

/// Wide enough for a chunk to open in two pieces, and for the optimiser to search for its octaves.
#[test]
fn a_wide_table_gives_the_clear_model() {
    const WIDTH: usize = 70;
    let kind = |column: usize| if column % 9 == 4 { Column::Number } else { TWO };
    let layout = Layout::new((1..WIDTH).map(kind).collect(), kind(WIDTH));
    let cell = |at: usize| (at * at * 7919 % 65_537 % (usize::from(kind(at % WIDTH + 1).max_code()) + 1)) as u16;
    let (codes, settings) = (Vec::from_iter((0..ROWS * WIDTH).map(cell)), Settings { hidden: vec![4], ..settings() });
    let pseudonyms = Vec::from_iter((0..ROWS as u128).map(u128::to_be_bytes));
    let join = Join::new(&layout, &settings, &[(&Vec::from_iter(0..WIDTH), &pseudonyms)]).unwrap();
    let mut host = MemoryHost::default();
    let keys = TrustAgentKeys { job: Seed::random(), uploads: vec![host.add_upload(&codes, WIDTH).unwrap()] };
    let fixture = Fixture { program: Program::new(layout, settings, join).unwrap(), codes: vec![codes], host, keys };
    let (cloud, trust_agent) = fixture.run(&mut fixture.host.clone());
    fixture.assert_clear_model(&cloud.unwrap(), &trust_agent.unwrap());
}

/// A host that fails after some writes, or serves another chunk.
struct Faulty {
    inner: MemoryHost,
    writes_left: usize,
    writes_after_checkpoint: usize,
    chunk: Option<(usize, Vec<u8>)>,
}

impl Faulty {
    fn write(&mut self) -> io::Result<&mut MemoryHost> {
        self.writes_left = self.writes_left.checked_sub(1).ok_or(io::ErrorKind::TimedOut)?;
        Ok(&mut self.inner)
    }
}

impl Host for Faulty {
    fn upload_key(&mut self, upload: usize) -> io::Result<Vec<u8>> {
        self.inner.upload_key(upload)
    }

    fn upload_chunk(&mut self, upload: usize, chunk: usize) -> io::Result<Vec<u8>> {
        match &self.chunk {
            Some((replaced, bytes)) if *replaced == upload => Ok(bytes.clone()),
            _ => self.inner.upload_chunk(upload, chunk),
        }
    }

    fn get(&mut self, kind: RecordKind, key: &str) -> io::Result<Option<Vec<u8>>> {
        self.inner.get(kind, key)
    }

    fn put(&mut self, kind: RecordKind, key: &str, record: Vec<u8>) -> io::Result<()> {
        self.write()?.put(kind, key, record)
    }

    fn checkpoint(&mut self, record: Vec<u8>) -> io::Result<()> {
        self.write()?.checkpoint(record)?;
        self.writes_left = self.writes_left.min(self.writes_after_checkpoint);
        Ok(())
    }

    fn progress(&mut self, _: Progress) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_job_resumes_to_the_same_model_without_repeating_products() {
    let fixture = Fixture::new(TWO, Settings { epochs: Some(3), ..settings() });
    let mut host =
        Faulty { inner: fixture.host.clone(), writes_left: 0, writes_after_checkpoint: usize::MAX, chunk: None };
    // In the join, in the first epoch, and two products after the first checkpoint.
    host.writes_after_checkpoint = 2;
    for writes in [4, 20, usize::MAX] {
        host.writes_left = writes;
        let (cloud, trust_agent) = fixture.run(&mut host);
        assert!(cloud.err().unwrap().is_transient() && trust_agent.err().unwrap().is_transient());
    }
    (host.writes_left, host.writes_after_checkpoint) = (usize::MAX, usize::MAX);
    let (cloud, trust_agent) = fixture.run(&mut host);
    let (cloud, trust_agent) = (cloud.unwrap(), trust_agent.unwrap());
    fixture.assert_clear_model(&cloud, &trust_agent);
    assert_eq!(cloud.tally.reused_products, 2);

    let (cloud_again, agent_again) = fixture.run(&mut host);
    let (cloud_again, agent_again) = (cloud_again.unwrap(), agent_again.unwrap());
    assert_eq!((cloud_again.tally.pairings, cloud_again.share, agent_again.share), (0, cloud.share, trust_agent.share));
}

#[test]
fn a_noisy_job_resumes_to_the_clear_model_of_the_same_seeds() {
    let noisy = Settings { epochs: Some(4), epsilon: Some(8.0), optimizer: Optimizer::Sgd, ..settings() };
    resumes_past_each_checkpoint(2, &Fixture::new(TWO, noisy.clone()));
    resumes_past_each_checkpoint(
        0,
        &Fixture::new(TWO, Settings { products: Products::Shares, epochs: Some(8), ..noisy }),
    );
}

fn resumes_past_each_checkpoint(writes_after_checkpoint: usize, fixture: &Fixture) {
    let mut host = Faulty { inner: fixture.host.clone(), writes_left: 0, writes_after_checkpoint, chunk: None };
    let mut attempts = 0;
    let (cloud, trust_agent) = loop {
        (host.writes_left, attempts) = (usize::MAX, attempts + 1);
        match fixture.run(&mut host) {
            (Ok(cloud), Ok(trust_agent)) => break (cloud, trust_agent),
            (cloud, _) => assert!(attempts < 10 && cloud.err().unwrap().is_transient()),
        }
    };
    assert!(attempts > 1);
    fixture.assert_clear_model(&cloud, &trust_agent);
}

#[test]
fn an_upload_of_anything_but_valid_cells_is_refused_by_both() {
    let mut fixture = Fixture::new(TWO, settings());
    let key = PublicKey::<G1>::from_bytes(&fixture.host.upload_key(0).unwrap()).unwrap();
    let with_cell = |slot: usize, plaintext: i128| {
        let mut values = vec![1; 2 * ROWS];
        values[slot] = plaintext;
        (0, [&[1], &key.encrypt(&values, ROWS / 2).unwrap().to_bytes()[..]].concat())
    };
    let copied_from_another_upload = (1, fixture.host.upload_chunk(0, 0).unwrap());
    for chunk in
        [with_cell(3, -1), with_cell(3, 1 << 16), with_cell(3, 1 << 64), with_cell(ROWS, 4), copied_from_another_upload]
    {
        let culprit = chunk.0;
        let (cloud, trust_agent) = fixture.run(&mut Faulty {
            inner: fixture.host.clone(),
            writes_left: usize::MAX,
            writes_after_checkpoint: usize::MAX,
            chunk: Some(chunk),
        });
        for error in [cloud.err().unwrap(), trust_agent.err().unwrap()] {
            assert!(
                matches!(error, Error::Program(backprop::Error::InvalidUpload { upload }) if upload == culprit),
                "{error}"
            );
        }
    }
}

#[test]
fn a_second_job_opens_no_cell_and_uses_the_shares_of_whichever_opening_was_stored() {
    let mut fixture = Fixture::new(TWO, Settings { products: Products::Shares, ..settings() });
    let mut hosts = [(); 2].map(|()| fixture.host.clone());
    for host in &mut hosts {
        assert_eq!(fixture.run(host).0.unwrap().tally.openings, 4 * ROWS as u64);
    }
    // Two jobs at once, or a restore, leave chunks of different openings.
    let [mut mixed, mut other] = hosts.map(|host| host.for_next_job());
    let replacement = other.opened_chunk(1, 0).unwrap().unwrap();
    assert_ne!(mixed.opened_chunk(1, 0).unwrap().unwrap(), replacement);
    mixed.store_opened_chunk(1, 0, replacement.clone()).unwrap();
    fixture.keys.job = Seed::random();
    let (cloud, trust_agent) = fixture.run(&mut mixed);
    assert_eq!(cloud.as_ref().unwrap().tally.pairings, 0);
    fixture.assert_clear_model(&cloud.unwrap(), &trust_agent.unwrap());

    let mut misplaced = other.for_next_job();
    misplaced.store_opened_chunk(0, 0, replacement.clone()).unwrap();
    assert!(matches!(fixture.run(&mut misplaced).1, Err(Error::Malformed("ticket of an opened chunk"))));

    // Shares of a spoilt opening fail one job, and no more.
    let mut spoilt = replacement;
    *spoilt.iter_mut().nth_back(7).unwrap() ^= 1;
    other.store_opened_chunk(1, 0, spoilt).unwrap();
    assert!(matches!(fixture.run(&mut other).0, Err(Error::Program(backprop::Error::InvalidUpload { upload: 1 }))));
    assert_eq!(fixture.run(&mut other.for_next_job()).0.unwrap().tally.openings, 2 * ROWS as u64);
}

#[test]
fn both_servers_hear_why_a_joined_table_is_refused() {
    let refusals = |column: usize, code: u16| {
        let mut fixture = Fixture::new(TWO, settings());
        fixture.codes[1].iter_mut().skip(column).step_by(2).for_each(|cell| *cell = code);
        let mut host = MemoryHost::default();
        fixture.keys.uploads = fixture.codes.iter().map(|codes| host.add_upload(codes, 2).unwrap()).collect();
        let (cloud, trust_agent) = fixture.run(&mut host);
        [cloud, trust_agent].map(|result| result.err().unwrap().to_string())
    };
    assert_eq!(refusals(0, 1), [(); 2].map(|()| backprop::Error::FalseJoin.to_string()));
    assert_eq!(refusals(1, 0), [(); 2].map(|()| backprop::Error::TooFewLabels.to_string()));
}

#[test]
fn servers_with_different_jobs_stop_at_once() {
    let (ours, theirs) = (Fixture::new(TWO, settings()), Fixture::new(TWO, Settings { seed: 1, ..settings() }));
    let (cloud, trust_agent) = both(
        |mut channel| train_as_cloud(&ours.program, &mut channel, &mut ours.host.clone(), Run::in_memory(None)),
        |mut channel| train_as_trust_agent(&theirs.program, &mut channel, &theirs.keys, Run::in_memory(None)),
    );
    assert!(matches!((cloud, trust_agent), (Err(Error::Mismatch), Err(Error::Mismatch))));
}

#[test]
fn a_checkpoint_of_another_job_does_not_unseal() {
    let mut fixture = Fixture::new(TWO, settings());
    let mut host = fixture.host.clone();
    assert!(fixture.run(&mut host).0.is_ok());
    fixture.keys.job = Seed::random();
    assert!(matches!(fixture.run(&mut host).1, Err(Error::Malformed(_))));
}

#[test]
fn a_chunk_of_the_wrong_shape_is_refused() {
    let chunk = Fixture::new(TWO, settings()).host.upload_chunk(0, 0).unwrap();
    assert!(crate::upload::check(&chunk, ROWS, 2).is_ok());
    for (bytes, rows, columns) in
        [(&chunk[..], ROWS - 2, 2), (&chunk, ROWS, 3), (&chunk, 0, 2), (&chunk[1..], ROWS, 2), (&[], ROWS, 2)]
    {
        assert!(crate::upload::check(bytes, rows, columns).is_err());
    }
}
