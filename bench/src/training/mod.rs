//! Training beside SecretFlow SPU, and how it scales. Each server is a process of its own, and the store is in memory.

mod pipe;
mod servers;

use std::process::Command;
use std::time::Duration;

use backprop::{Activation, Optimizer, Settings};
pub use servers::serve_as_trust_agent;

use self::pipe::Network;
use self::servers::{Spent, train};

const BATCH: usize = 32;
const BATCHES: usize = 8;

/// The widths of a network with one hidden layer, its activation and its optimiser.
type Case = ([usize; 3], Activation, Optimizer);

const HEADLINE: Case = ([30, 8, 1], Activation::Sigmoid, Optimizer::Sgd);
const CASES: [Case; 5] = [
    HEADLINE,
    ([30, 8, 1], Activation::Sigmoid, Optimizer::Adam),
    ([30, 8, 1], Activation::Relu, Optimizer::Sgd),
    ([4, 8, 3], Activation::Relu, Optimizer::Sgd),
    ([38, 15, 1], Activation::Relu, Optimizer::Sgd),
];

fn run(
    ([inputs, hidden, outputs], activation, optimizer): Case,
    batches: usize,
    epochs: u32,
    network: Network,
) -> Spent {
    let settings = Settings {
        hidden: vec![hidden],
        activation,
        optimizer,
        epochs: Some(epochs),
        holdout: 0.0,
        ..Settings::default()
    };
    train(inputs, outputs, batches * BATCH, settings, network)
}

/// What one step takes. Set-up and preparation cancel out between a job of four epochs and a job of one.
fn step(case: Case, network: Network) -> Spent {
    run(case, BATCHES, 4, network).more_than(run(case, BATCHES, 1, network), 3 * BATCHES)
}

fn name(([inputs, hidden, outputs], ..): Case) -> String {
    format!("{inputs}-{hidden}-{outputs}")
}

/// CHEETAH's CPU seconds a row and epoch, from the interpreter that SPU_PYTHON names.
fn cheetah(case: Case) -> Option<f64> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/spu_training.py");
    let python = std::env::var_os("SPU_PYTHON").filter(|_| case.2 == Optimizer::Sgd)?;
    let output = Command::new(python).args([script, &name(case), &case.1.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).lines().last()?.parse().ok()
}

pub fn print() {
    println!("Training, batch {BATCH}, a row and epoch, both servers summed, {}\n", twoparty::backend());
    println!(
        "| Network | Blindprop | CHEETAH | Ratio | Traffic | Round trips a step | Trust agent's share | Cores busy | Estimate |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for case in CASES {
        let step = step(case, Network::LOCAL);
        let ours = step.cpu_seconds() / BATCH as f64;
        let peer = cheetah(case).map_or("| ".into(), |peer| format!("{:.1} ms | {:.1}x", peer * 1e3, peer / ours));
        println!(
            "| {}, {}, {} | {:.1} ms | {peer} | {:.0} kB | {:.0} | {:.0}% | {:.2} | {:.1} ms |",
            name(case),
            case.1,
            case.2,
            ours * 1e3,
            step.bytes / BATCH as f64 / 1e3,
            step.round_trips,
            100.0 * step.trust_agent_seconds / step.cpu_seconds(),
            step.cpu_seconds() / step.wall_seconds,
            step.estimated_seconds / BATCH as f64 * 1e3,
        );
    }
    println!();
}

pub fn print_whole_jobs() {
    let distant = Network { round_trip: Duration::from_millis(20), bits_a_second: 100e6 };
    let default = |widths| (widths, Activation::Relu, Optimizer::Adam);
    println!("Whole jobs, from opening the upload to the result, {}\n", twoparty::backend());
    println!(
        "| Network | Rows | Epochs | Link | Wall | CPU | Estimate | Traffic | Round trips | Trust agent's memory |"
    );
    println!("|---|--:|--:|---|--:|--:|--:|--:|--:|--:|");
    for (case, batches, epochs, network) in [
        (default([4, 8, 3]), 4, 15, Network::LOCAL),
        (default([30, 8, 1]), 15, 4, Network::LOCAL),
        (default([30, 8, 1]), 15, 4, distant),
        (default([784, 32, 10]), 4, 1, Network::LOCAL),
    ] {
        let job = run(case, batches, epochs, network);
        println!(
            "| {} | {} | {epochs} | {} | {:.1} s | {:.1} s | {:.1} s | {:.0} MB | {:.0} | {:.0} MB |",
            name(case),
            batches * BATCH,
            if network.round_trip.is_zero() { "local" } else { "20 ms, 100 Mbit/s" },
            job.wall_seconds,
            job.cpu_seconds(),
            job.estimated_seconds,
            job.bytes / 1e6,
            job.round_trips,
            job.trust_agent_peak_bytes / 1e6,
        );
    }
    println!();
}
