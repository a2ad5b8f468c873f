//! Measures the serial share of a job, and projects its time on more cores than this machine has.
//!
//! `cargo run --release -p blindprop-twoparty --example projection -- 784 32 10`
//!
//! The two servers take turns, so that all CPU time belongs to the one whose turn it is. What its own thread spends is
//! serial, and what the thread pool spends is parallel. For each imagined machine a server keeps a clock, which gains
//! the serial time whole and the parallel time divided by the server's cores. A message carries the sender's clocks,
//! and the receiver's cannot be behind its arrival. So waiting and overlap are those of the real protocol; what is
//! assumed is that parallel work spreads evenly.

use std::collections::VecDeque;
use std::io;
use std::sync::{Mutex, MutexGuard, mpsc};

use backprop::{Column, Join, Layout, Outcome, Program, Progress, Settings, Stage};
use blindprop_twoparty::{
    Channel, Host, MemoryHost, RecordKind, Run, Seed, TrustAgentKeys, backend, train_as_cloud, train_as_trust_agent,
};
use cpu_time::{ProcessTime, ThreadTime};

const CORES: [f64; 3] = [16.0, 64.0, 256.0];
const AGENT_SHARE: f64 = 0.25;
const LATENCY: f64 = 100e-6;
const BYTES_A_SECOND: f64 = 10e9 / 8.0;
const BATCHES: usize = 4;
/// The default, up to 30,000 rows.
const EPOCHS: u32 = 3;

type Clocks = [f64; CORES.len()];

/// One server's CPU seconds, and its time on each imagined machine.
#[derive(Clone, Copy, Default)]
struct Account {
    serial: f64,
    parallel: f64,
    clocks: Clocks,
}

/// The cloud's account and the trust agent's.
type Accounts = [Account; 2];

static ACCOUNTS: Mutex<Accounts> = Mutex::new([Account { serial: 0.0, parallel: 0.0, clocks: [0.0; CORES.len()] }; 2]);

fn accounts() -> MutexGuard<'static, Accounts> {
    ACCOUNTS.lock().unwrap()
}

/// A server's end of the link. It computes only between `begin_turn` and `end_turn`.
struct Clocked {
    server: usize,
    outgoing: mpsc::Sender<(Clocks, Vec<u8>)>,
    incoming: mpsc::Receiver<(Clocks, Vec<u8>)>,
    /// When the link is free again.
    sent: Clocks,
    /// The thread's and the process's CPU seconds at the last settlement.
    settled: (f64, f64),
}

static TURN: (Mutex<VecDeque<usize>>, std::sync::Condvar) = (Mutex::new(VecDeque::new()), std::sync::Condvar::new());

fn cpu_seconds() -> (f64, f64) {
    (ThreadTime::now().as_duration().as_secs_f64(), ProcessTime::now().as_duration().as_secs_f64())
}

impl Clocked {
    fn begin_turn(&mut self) {
        let mut line = TURN.0.lock().unwrap();
        line.push_back(self.server);
        drop(TURN.1.wait_while(line, |line| line[0] != self.server));
        self.settled = cpu_seconds();
    }

    fn end_turn(&mut self) {
        self.settle();
        TURN.0.lock().unwrap().pop_front();
        TURN.1.notify_all();
    }

    fn settle(&mut self) -> Clocks {
        let (before, now) = (self.settled, cpu_seconds());
        let (serial, parallel) = (now.0 - before.0, (now.1 - before.1 - (now.0 - before.0)).max(0.0));
        let (account, share) = (&mut accounts()[self.server], [1.0 - AGENT_SHARE, AGENT_SHARE][self.server]);
        self.settled = now;
        account.serial += serial;
        account.parallel += parallel;
        account.clocks.iter_mut().zip(CORES).for_each(|(clock, cores)| *clock += serial + parallel / (share * cores));
        account.clocks
    }

    fn run<T>(mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.begin_turn();
        let outcome = work(&mut self);
        self.end_turn();
        outcome
    }
}

impl Channel for Clocked {
    fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        let now = self.settle();
        self.sent = std::array::from_fn(|at| self.sent[at].max(now[at]) + message.len() as f64 / BYTES_A_SECOND);
        self.outgoing.send((self.sent.map(|sent| sent + LATENCY), message)).map_err(io::Error::other)
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        self.end_turn();
        let received = self.incoming.recv();
        self.begin_turn();
        let (arrival, message) = received.map_err(io::Error::other)?;
        accounts()[self.server].clocks.iter_mut().zip(arrival).for_each(|(clock, arrival)| *clock = clock.max(arrival));
        Ok(message)
    }
}

/// Notes the accounts at the moment when training begins.
struct Watchful(MemoryHost, Option<Accounts>);

impl Host for Watchful {
    fn upload_key(&mut self, upload: usize) -> io::Result<Vec<u8>> {
        self.0.upload_key(upload)
    }

    fn upload_chunk(&mut self, upload: usize, chunk: usize) -> io::Result<Vec<u8>> {
        self.0.upload_chunk(upload, chunk)
    }

    fn get(&mut self, kind: RecordKind, key: &str) -> io::Result<Option<Vec<u8>>> {
        self.0.get(kind, key)
    }

    fn put(&mut self, kind: RecordKind, key: &str, record: Vec<u8>) -> io::Result<()> {
        self.0.put(kind, key, record)
    }

    fn checkpoint(&mut self, record: Vec<u8>) -> io::Result<()> {
        self.0.checkpoint(record)
    }

    fn progress(&mut self, progress: Progress) -> io::Result<()> {
        if progress.stage == Stage::Training {
            self.1.get_or_insert_with(|| *accounts());
        }
        Ok(())
    }
}

fn print_row(part: &str, from: Accounts, to: Accounts) {
    let spent = |of: fn(&Account) -> f64| [0, 1].map(|server| of(&to[server]) - of(&from[server]));
    let (serial, parallel) = (spent(|account| account.serial), spent(|account| account.parallel));
    let total: f64 = serial.iter().chain(&parallel).sum();
    let shares = [serial[0], serial[1], serial[1] + parallel[1]].map(|part| format!("{:.2}%", 100.0 * part / total));
    let speed_up = |at: usize| format!("{:.1}x", total / (to[0].clocks[at] - from[0].clocks[at]));
    let speed_ups: Vec<_> = (0..CORES.len()).map(speed_up).collect();
    println!("| {part} | {total:.1} s | {} | {} |", shares.join(" | "), speed_ups.join(" | "));
}

fn main() {
    let widths: Vec<usize> = std::env::args().skip(1).map(|width| width.parse().expect("a layer's width")).collect();
    let [inputs, hidden @ .., outputs] = &widths[..] else { panic!("give the layers' widths, as in 784 32 10") };
    let classes = (*outputs).max(2) as u16;
    let layout = Layout::new(vec![Column::Number; *inputs], Column::Category { count: classes });
    let settings = Settings { hidden: hidden.into(), epochs: Some(EPOCHS), holdout: 0.0, ..Settings::default() };
    let (rows, columns) = (BATCHES * settings.batch.unwrap_or_default(), inputs + 1);
    let cell = |cell: usize| if cell % columns == *inputs { rand::random_range(1..=classes) } else { rand::random() };
    let codes: Vec<u16> = (0..rows * columns).map(cell).collect();
    let pseudonyms: Vec<_> = (0..rows as u128).map(u128::to_be_bytes).collect();
    let join = Join::new(&layout, &settings, &[(&(0..columns).collect::<Vec<_>>(), &pseudonyms)]).unwrap();
    let program = Program::new(layout, settings, join).unwrap();
    let mut host = Watchful(MemoryHost::default(), None);
    let keys = TrustAgentKeys { job: Seed::random(), uploads: vec![host.0.add_upload(&codes, columns).unwrap()] };

    let ((to_agent, from_cloud), (to_cloud, from_agent)) = (mpsc::channel(), mpsc::channel());
    let end = |server, outgoing, incoming| Clocked {
        server,
        outgoing,
        incoming,
        sent: Clocks::default(),
        settled: (0.0, 0.0),
    };
    let (cloud, trust_agent) = std::thread::scope(|scope| {
        let trust_agent = scope.spawn(|| {
            end(1, to_cloud, from_cloud).run(|link| train_as_trust_agent(&program, link, &keys, Run::in_memory(None)))
        });
        let cloud =
            end(0, to_agent, from_agent).run(|link| train_as_cloud(&program, link, &mut host, Run::in_memory(None)));
        (cloud.unwrap(), trust_agent.join().unwrap().unwrap())
    });
    let outcome = Outcome::from_shares(program.layout(), program.settings(), &cloud.share, &trust_agent.share).unwrap();
    assert_eq!(outcome, backprop::train_clear(&program, &[codes], &[], &mut |_| ()).unwrap());

    println!("{widths:?}, {rows} rows, {EPOCHS} epochs, {} MB, {}\n", cloud.tally.bytes / 1_000_000, backend());
    println!(
        "| Part | CPU | Serial, cloud | Serial, trust agent | Trust trust_agent in all | 16 cores | 64 cores | 256 cores |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let (start, prepared, finished) = (Accounts::default(), host.1.unwrap(), *accounts());
    print_row("Opening and preparing", start, prepared);
    print_row("Training", prepared, finished);
    print_row("Whole job", start, finished);
}
