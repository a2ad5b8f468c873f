//! Training beside SecretFlow SPU, and how it scales. Each server is a process of its own, and the store is in memory.

mod jobs;
mod pipe;
mod servers;

use std::process::Command;

use backprop::Activation::{Relu, Sigmoid};
use backprop::Optimizer::{Adam, Sgd};
use backprop::{Activation, Optimizer, Products, Settings};
pub use jobs::{print_estimates, print_slow_link};
pub use servers::serve_as_trust_agent;

use self::pipe::Network;
use self::servers::{Spent, Upload};

const ROWS: usize = 256;
/// An exact job has at least so many.
const FEWEST_STEPS: usize = 4;

/// The widths of a network with one hidden layer, its activation, its optimiser and its batch.
type Case = ([usize; 3], Activation, Optimizer, usize);

const CASES: [Case; 8] = [
    ([30, 8, 1], Sigmoid, Sgd, 32),
    ([30, 8, 1], Sigmoid, Adam, 32),
    ([4, 8, 3], Relu, Sgd, 32),
    ([38, 15, 1], Relu, Sgd, 32),
    ([28, 8, 1], Relu, Sgd, 128),
    ([30, 8, 1], Relu, Sgd, 256),
    ([128, 32, 1], Relu, Sgd, 32),
    ([128, 32, 1], Relu, Sgd, 256),
];

fn name([inputs, hidden, outputs]: [usize; 3]) -> String {
    format!("{inputs}-{hidden}-{outputs}")
}

/// What a row and epoch take with each way of computing products. Set-up and preparation cancel out between a long job
/// and a short one.
fn rows((widths, activation, optimizer, batch): Case) -> [(Products, Spent); 2] {
    let (mut upload, short) = (Upload::new(widths, ROWS), FEWEST_STEPS.div_ceil(ROWS / batch));
    let mut train = |products, epochs: usize| {
        let (hidden, epochs, batch) = (vec![widths[1]], Some(epochs as u32), Some(batch));
        let settings =
            Settings { hidden, activation, optimizer, epochs, batch, products, holdout: 0.0, ..Settings::default() };
        upload.train(settings, Network::LOCAL)
    };
    // This job opens the upload for the others.
    train(Products::Shares, short);
    [(Products::Pairings, 3), (Products::Shares, 20)].map(|(products, more)| {
        (products, train(products, short + more).more_than(train(products, short), more * ROWS))
    })
}

/// CHEETAH's CPU seconds and bytes for a row and epoch, from the interpreter that SPU_PYTHON names.
fn cheetah((widths, activation, optimizer, batch): Case) -> Option<(f64, f64)> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/spu_training.py");
    let python = std::env::var_os("SPU_PYTHON").filter(|_| optimizer == Sgd)?;
    let arguments = [script, &name(widths), &activation.to_string(), "--batch", &batch.to_string()];
    let output = Command::new(python).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(serde_json::from_str(String::from_utf8_lossy(&output.stdout).lines().last().unwrap()).unwrap())
}

/// Only the network with these widths, if `only` names one.
pub fn print(only: Option<&str>) {
    println!("Training, a row and epoch, both servers summed, {}\n", twoparty::backend());
    println!(
        "| Network | Batch | Products | Blindprop | CHEETAH | Ratio | Traffic | CHEETAH's | Round trips a step | Trust agent's share | Cores busy |"
    );
    println!("|---|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for case @ (widths, activation, optimizer, batch) in CASES {
        if only.is_some_and(|only| only != name(widths)) {
            continue;
        }
        let peer = cheetah(case);
        for (products, row) in rows(case) {
            let ours = row.cpu_seconds();
            println!(
                "| {}, {activation}, {optimizer} | {batch} | {products} | {:.2} ms | {} | {:.0} kB | {} | {:.0} | {:.0}% | {:.2} |",
                name(widths),
                ours * 1e3,
                peer.map_or("|".into(), |(seconds, _)| format!("{:.1} ms | {:.1}x", seconds * 1e3, seconds / ours)),
                row.bytes / 1e3,
                peer.map_or(String::new(), |(_, bytes)| format!("{:.0} kB", bytes / 1e3)),
                row.round_trips * batch as f64,
                100.0 * row.trust_agent_seconds / ours,
                ours / row.wall_seconds,
            );
        }
    }
    println!();
}
