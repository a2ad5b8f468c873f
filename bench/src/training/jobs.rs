//! Whole jobs, from opening the upload to the result, on loopback and over a slow link.

use backprop::privacy::TRAINING_EPSILON;
use backprop::{Optimizer, Products, Settings};

use super::name;
use super::pipe::Network;
use super::servers::{Upload, measure_pace};

const WAYS: [Products; 2] = [Products::Pairings, Products::Shares];

fn noisy(optimizer: Optimizer) -> Settings {
    Settings { optimizer, ..Settings::with_noise(TRAINING_EPSILON) }
}

/// Each job's wall time beside the estimate that its owners would see.
pub fn print_estimates() {
    let exact = |epochs| Settings { epochs: Some(epochs), ..Settings::default() };
    let jobs = [
        ([2, 2, 1], 60, exact(2)),
        ([4, 8, 3], 150, exact(5)),
        ([30, 8, 1], 569, noisy(Optimizer::Sgd)),
        ([10, 8, 1], 5000, Settings { epochs: Some(1), ..noisy(Optimizer::Sgd) }),
        ([784, 32, 10], 160, exact(1)),
    ];
    println!("Whole jobs, from opening the upload to the result, {}\n", twoparty::backend());
    println!(
        "| Network | Rows | Noise | Products | Link | Wall | Estimate | Off by | CPU | Traffic | Estimate | Round trips | Trust agent's memory |"
    );
    println!("|---|--:|---|---|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for network in [Network::LOCAL, Network::DISTANT] {
        let pace = measure_pace(network);
        let (delay, rate) = (pace.round_trip_seconds() * 1e3, pace.bits_a_second() / 1e6);
        eprintln!("{network}: measured {delay:.2} ms and {rate:.0} Mbit/s; {pace:?}");
        // The widest job takes minutes over the slow link.
        let taken = jobs.len() - usize::from(network == Network::DISTANT);
        for ((widths, rows, settings), products) in jobs[..taken].iter().flat_map(|job| WAYS.map(|way| (job, way))) {
            let (mut upload, settings) =
                (Upload::new(*widths, *rows), Settings { hidden: vec![widths[1]], products, ..settings.clone() });
            let (noise, cost) = (if settings.epsilon.is_some() { "yes" } else { "no" }, upload.estimate(&settings));
            let (estimate, job) = (cost.at(Some(&pace)).wall_seconds.unwrap(), upload.train(settings, network));
            println!(
                "| {} | {rows} | {noise} | {products} | {network} | {:.1} s | {estimate:.1} s | {:+.0}% | {:.1} s | {:.0} MB | {:.0} MB | {:.0} | {:.0} MB |",
                name(*widths),
                job.wall_seconds,
                100.0 * (estimate / job.wall_seconds - 1.0),
                job.cpu_seconds(),
                job.bytes / 1e6,
                cost.bytes as f64 / 1e6,
                job.round_trips,
                job.trust_agent_peak_bytes / 1e6,
            );
        }
    }
    println!();
}

/// A job with noise and the other defaults on both links, and a second one on the same upload.
pub fn print_slow_link() {
    const WIDTHS: [usize; 3] = [30, 8, 1];
    const ROWS: usize = 569;
    println!("{} with noise on {ROWS} rows, {}\n", name(WIDTHS), twoparty::backend());
    println!(
        "| Optimiser | Products | {} | {} | Ratio | Traffic | As a second job | Round trips | Round trips a step |",
        Network::LOCAL,
        Network::DISTANT
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|");
    for (optimizer, products) in
        [Optimizer::Sgd, Optimizer::Adam].into_iter().flat_map(|own| WAYS.map(|way| (own, way)))
    {
        let (settings, mut upload) = (Settings { products, ..noisy(optimizer) }, Upload::new(WIDTHS, ROWS));
        let distant = Upload::new(WIDTHS, ROWS).train(settings.clone(), Network::DISTANT);
        let [local, second, short] =
            [None, None, Some(1)].map(|epochs| upload.train(Settings { epochs, ..settings.clone() }, Network::LOCAL));
        println!(
            "| {optimizer} | {products} | {:.1} s | {:.1} s | {:.1} | {:.0} MB | {:.0} MB | {:.0} | {:.1} |",
            local.wall_seconds,
            distant.wall_seconds,
            distant.wall_seconds / local.wall_seconds,
            local.bytes / 1e6,
            second.bytes / 1e6,
            local.round_trips,
            second.more_than(short, second.tasks - short.tasks).round_trips,
        );
    }
    println!();
}
