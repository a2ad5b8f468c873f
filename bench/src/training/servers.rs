//! One job on made-up rows, with this process as the cloud and a child as the trust agent.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Instant;

use backprop::{Column, Join, Layout, Outcome, Program, Settings};
use serde::Serialize;
use serde::de::DeserializeOwned;
use twoparty::{Channel, MemoryHost, Seed, TrustAgentKeys};

use super::pipe::{Network, Pipe};
use crate::measure::{timed, values};

/// What a job took.
#[derive(Clone, Copy)]
pub struct Spent {
    pub cloud_seconds: f64,
    pub trust_agent_seconds: f64,
    pub wall_seconds: f64,
    pub estimated_seconds: f64,
    pub bytes: f64,
    pub round_trips: f64,
    pub trust_agent_peak_bytes: f64,
}

impl Spent {
    pub fn cpu_seconds(self) -> f64 {
        self.cloud_seconds + self.trust_agent_seconds
    }

    /// What each of `steps` further steps added to the shorter job.
    pub fn more_than(self, shorter: Self, steps: usize) -> Self {
        let added = |of: fn(Self) -> f64| (of(self) - of(shorter)) / steps as f64;
        Self {
            cloud_seconds: added(|job| job.cloud_seconds),
            trust_agent_seconds: added(|job| job.trust_agent_seconds),
            wall_seconds: added(|job| job.wall_seconds),
            estimated_seconds: added(|job| job.estimated_seconds),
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

/// Trains, and checks that the model is the clear run's.
pub fn train(inputs: usize, outputs: usize, rows: usize, settings: Settings, network: Network) -> Spent {
    let classes = outputs.max(2) as u16;
    let layout = Layout::new(vec![Column::Number; inputs], Column::Category { count: classes });
    let mut codes: Vec<u16> = values(rows * (inputs + 1), 16).into_iter().map(|value| value as u16).collect();
    codes.chunks_mut(inputs + 1).for_each(|row| row[inputs] = 1 + row[0] / (u16::MAX / classes + 1));
    let pseudonyms: Vec<_> = (0..rows as u128).map(u128::to_be_bytes).collect();
    let join = Join::new(&layout, &settings, &[(&(0..=inputs).collect::<Vec<_>>(), &pseudonyms)]).unwrap();
    let estimate = backprop::estimate(&layout, &settings, &join.shapes(), rows).unwrap();
    let mut host = MemoryHost::default();
    let seed = host.add_upload(&codes, inputs + 1).unwrap();

    let (ours, theirs) = UnixStream::pair().unwrap();
    let mut trust_agent =
        Command::new(std::env::current_exe().unwrap()).arg("trust-agent").stdin(OwnedFd::from(theirs)).spawn().unwrap();
    let mut pipe = Pipe::new(ours.try_clone().unwrap(), ours, network);
    send(&mut pipe, &(&layout, &settings, &join, seed.expose(), network));
    let program = Program::new(layout, settings, join).unwrap();
    let started = Instant::now();
    let (cloud, cloud_seconds) =
        timed(|| twoparty::train_as_cloud(&program, &mut pipe, &mut host, twoparty::Run::in_memory(None)).unwrap());
    let wall_seconds = started.elapsed().as_secs_f64();
    let (share, trust_agent_seconds, trust_agent_peak_bytes): (Vec<i64>, f64, f64) = receive(&mut pipe);
    send(&mut pipe, &());
    assert!(trust_agent.wait().unwrap().success());

    let outcome = Outcome::from_shares(program.layout(), program.settings(), &cloud.share, &share).unwrap();
    assert_eq!(outcome, backprop::train_clear(&program, &[codes], &[], &mut |_| ()).unwrap());
    let (bytes, round_trips) = (cloud.tally.bytes as f64, cloud.tally.round_trips as f64);
    let estimated_seconds = estimate.cpu_seconds;
    Spent {
        cloud_seconds,
        trust_agent_seconds,
        wall_seconds,
        estimated_seconds,
        bytes,
        round_trips,
        trust_agent_peak_bytes,
    }
}

/// The child's part. Its standard input is a socket to the parent.
pub fn serve_as_trust_agent() {
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().unwrap());
    let mut pipe = Pipe::new(socket.try_clone().unwrap(), socket, Network::LOCAL);
    let (layout, settings, join, seed, network) = receive(&mut pipe);
    pipe.network = network;
    let program = Program::new(layout, settings, join).unwrap();
    let keys = TrustAgentKeys { job: Seed::random(), uploads: vec![Seed::from_bytes(seed)] };
    let (finished, seconds) =
        timed(|| twoparty::train_as_trust_agent(&program, &mut pipe, &keys, twoparty::Run::in_memory(None)).unwrap());
    send(&mut pipe, &(&*finished.share, seconds, peak_bytes()));
    receive::<()>(&mut pipe);
}

fn peak_bytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    1024.0 * kibibytes.unwrap().parse::<f64>().unwrap()
}
