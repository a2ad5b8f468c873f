//! Jobs on made-up rows, with this process as the cloud and a child as the trust agent.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Instant;

use backprop::privacy::NoiseSeed;
use backprop::{Column, Cost, Join, Layout, Outcome, Pace, Program, Settings};
use serde::Serialize;
use serde::de::DeserializeOwned;
use twoparty::{Channel, MemoryHost, Run, Seed, TrustAgentKeys};

use super::pipe::{Network, Pipe};
use crate::measure::{timed, values};

/// What a job took.
#[derive(Clone, Copy)]
pub struct Spent {
    pub cloud_seconds: f64,
    pub trust_agent_seconds: f64,
    pub wall_seconds: f64,
    pub bytes: f64,
    pub round_trips: f64,
    pub trust_agent_peak_bytes: f64,
    pub tasks: usize,
}

impl Spent {
    pub fn cpu_seconds(self) -> f64 {
        self.cloud_seconds + self.trust_agent_seconds
    }

    /// What each of `count` further rows or steps added to the shorter job.
    pub fn more_than(self, shorter: Self, count: usize) -> Self {
        let added = |of: fn(Self) -> f64| (of(self) - of(shorter)) / count as f64;
        Self {
            cloud_seconds: added(|job| job.cloud_seconds),
            trust_agent_seconds: added(|job| job.trust_agent_seconds),
            wall_seconds: added(|job| job.wall_seconds),
            bytes: added(|job| job.bytes),
            round_trips: added(|job| job.round_trips),
            ..self
        }
    }
}

fn send(pipe: &mut impl Channel, value: &impl Serialize) {
    pipe.send(serde_json::to_vec(value).unwrap()).unwrap();
}

fn receive<T: DeserializeOwned>(pipe: &mut impl Channel) -> T {
    serde_json::from_slice(&pipe.receive().unwrap()).unwrap()
}

fn noise_seeds() -> [NoiseSeed; 2] {
    [1, 2].map(|byte| NoiseSeed::from_bytes([byte; 32]))
}

/// What the child is to do: a job with the seed of its upload, or else a measurement of the pace.
type Order = Option<(Layout, Settings, Join, [u8; 32])>;

/// Runs `cloud` against a child that has been given the order.
fn with_trust_agent<T>(order: &Order, network: Network, cloud: impl FnOnce(&mut Pipe<UnixStream>) -> T) -> T {
    let (ours, theirs) = UnixStream::pair().unwrap();
    let mut trust_agent =
        Command::new(std::env::current_exe().unwrap()).arg("trust-agent").stdin(OwnedFd::from(theirs)).spawn().unwrap();
    let mut pipe = Pipe::new(ours.try_clone().unwrap(), ours, network);
    send(&mut pipe, &(order, network));
    let result = cloud(&mut pipe);
    send(&mut pipe, &());
    assert!(trust_agent.wait().unwrap().success());
    result
}

/// What the cloud would find for its estimates.
pub fn measure_pace(network: Network) -> Pace {
    with_trust_agent(&None, network, |pipe| {
        let started = Instant::now();
        twoparty::pace::measure(pipe, &|| started.elapsed()).unwrap()
    })
}

/// Numbers and a label. Only the first job on it opens it.
pub struct Upload {
    layout: Layout,
    codes: Vec<u16>,
    host: MemoryHost,
    seed: Seed,
}

impl Upload {
    /// For a network of these widths.
    pub fn new([inputs, _, outputs]: [usize; 3], rows: usize) -> Self {
        let classes = outputs.max(2) as u16;
        let layout = Layout::new(vec![Column::Number; inputs], Column::Category { count: classes });
        let mut codes: Vec<u16> = values(rows * (inputs + 1), 16).into_iter().map(|value| value as u16).collect();
        codes.chunks_mut(inputs + 1).for_each(|row| row[inputs] = 1 + row[0] / (u16::MAX / classes + 1));
        let mut host = MemoryHost::default();
        Self { seed: host.add_upload(&codes, inputs + 1).unwrap(), layout, codes, host }
    }

    fn join(&self, settings: &Settings) -> Join {
        let columns = Vec::from_iter(0..=self.layout.inputs.len());
        let pseudonyms = Vec::from_iter((0..(self.codes.len() / columns.len()) as u128).map(u128::to_be_bytes));
        Join::new(&self.layout, settings, &[(&columns, &pseudonyms)]).unwrap()
    }

    /// The cost of a first job.
    pub fn estimate(&self, settings: &Settings) -> Cost {
        let shapes = self.join(settings).shapes();
        backprop::estimate(&self.layout, settings, &shapes, shapes[0].rows).unwrap()
    }

    /// Trains, and checks that the model is the clear run's.
    pub fn train(&mut self, settings: Settings, network: Network) -> Spent {
        let (join, [noise, _]) = (self.join(&settings), noise_seeds());
        let order = Some((self.layout.clone(), settings.clone(), join.clone(), *self.seed.expose()));
        let program = Program::new(self.layout.clone(), settings, join).unwrap();
        self.host = self.host.for_next_job();
        let ((cloud, cloud_seconds), wall_seconds, told) = with_trust_agent(&order, network, |pipe| {
            let (started, run) = (Instant::now(), Run::in_memory(Some(noise)));
            let timed = timed(|| twoparty::train_as_cloud(&program, pipe, &mut self.host, run).unwrap());
            (timed, started.elapsed().as_secs_f64(), receive::<(Vec<i64>, f64, f64)>(pipe))
        });
        let ((share, trust_agent_seconds, trust_agent_peak_bytes), mut tasks) = (told, 0);
        let clear =
            backprop::train_clear(&program, std::slice::from_ref(&self.codes), &noise_seeds(), &mut |_| tasks += 1);
        let outcome = Outcome::from_shares(program.layout(), program.settings(), &cloud.share, &share);
        assert_eq!(outcome.unwrap(), clear.unwrap());
        let (bytes, round_trips) = (cloud.tally.bytes as f64, cloud.tally.round_trips as f64);
        Spent { cloud_seconds, trust_agent_seconds, wall_seconds, bytes, round_trips, trust_agent_peak_bytes, tasks }
    }
}

/// The child's part. Its standard input is a socket to the parent.
pub fn serve_as_trust_agent() {
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().unwrap());
    let mut pipe = Pipe::new(socket.try_clone().unwrap(), socket, Network::LOCAL);
    let order: Order;
    (order, pipe.network) = receive(&mut pipe);
    if let Some((layout, settings, join, seed)) = order {
        let (program, [_, noise]) = (Program::new(layout, settings, join).unwrap(), noise_seeds());
        let (keys, run) = (
            TrustAgentKeys { job: Seed::random(), uploads: vec![Seed::from_bytes(seed)] },
            Run::in_memory(Some(noise)),
        );
        let (finished, seconds) = timed(|| twoparty::train_as_trust_agent(&program, &mut pipe, &keys, run).unwrap());
        send(&mut pipe, &(&*finished.share, seconds, peak_bytes()));
    } else {
        twoparty::pace::take_part(&mut pipe).unwrap();
    }
    receive::<()>(&mut pipe);
}

fn peak_bytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    1024.0 * kibibytes.unwrap().parse::<f64>().unwrap()
}
