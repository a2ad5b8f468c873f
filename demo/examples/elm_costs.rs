//! What a split agent's query costs the device, beside computing the hidden layer locally. Linux only.
//!
//! `cargo run --release -p blindprop-demo --example elm_costs`, from the repository's root and with NumPy installed.
//!
//! This process runs the services. Each scenario is a process of its own, so its CPU time and memory are its alone.

use std::{cell::Cell, fmt::Write, fs, hint::black_box, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use cpu_time::ProcessTime;
use elm::{Agent, Cloud, Device, Examples, PadBook, Pads, Settings};
use nalgebra::{DMatrix, DVector};
use owner::agents::RemoteCloud;
use owner::{Client, Endpoints};
use protocol::{Identity, Profile, Standing};
use serde::{Deserialize, Serialize};
use table::Table;

const HIDDEN: usize = 2000;
/// The widths and classes of the paper's Gisette and MNIST.
const SIZES: [(usize, usize); 2] = [(5000, 2), (784, 10)];
const ROUNDS: usize = 7;
const ROWS: usize = 256;
/// The first rows, which open the connection and claim few pads at a time, are not timed.
const WARM_ROWS: usize = 64;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Scenario {
    Local { width: usize, classes: usize },
    Split { batch: usize, has_pads: bool },
}

#[derive(Serialize, Deserialize)]
struct Cost {
    seconds_a_row: f64,
    /// Of those, the ones in sending calls and waiting for their replies.
    in_transport: f64,
    private_kib: u64,
    peak_kib: u64,
}

/// Adds up the CPU time of the calls to the cloud.
struct Timed<'a>(RemoteCloud, &'a Cell<f64>);

impl Cloud for Timed<'_> {
    fn call(&self, message: &[u8]) -> elm::Result<Vec<u8>> {
        let start = ProcessTime::now();
        self.0.call(message).inspect(|_| self.1.update(|seconds| seconds + start.elapsed().as_secs_f64()))
    }
}

fn main() -> Result<()> {
    if let [_, folder, scenario] = &std::env::args().collect::<Vec<_>>()[..] {
        println!("{}", serde_json::to_string(&run(Path::new(folder), serde_json::from_str(scenario)?)?)?);
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let register = trust_agent::start(trust_agent::Config::local(&folder.join("trust-agent"), None))?;
    let (trust_agent, trust_agent_key) = (register.address(), register.fingerprint());
    let cloud = cloud::start(cloud::Config::local(&folder.join("cloud"), None, trust_agent.clone(), trust_agent_key))?;
    register.admin().trust_cloud(cloud.fingerprint())?;
    let endpoints = Endpoints { trust_agent, trust_agent_key, cloud: cloud.address() };
    fs::write(folder.join("endpoints"), serde_json::to_vec(&endpoints)?)?;
    Identity::generate().save_new(&folder.join("key"))?;
    let client = client(folder)?;
    client.register(&Profile { organisation: "Benchmark".into(), contact: "this machine".into() })?;
    register.admin().set_standing(client.fingerprint(), Standing::Active)?;
    SIZES.into_iter().try_for_each(|(width, classes)| compare(folder, &RemoteCloud::new(&client)?, width, classes))
}

fn client(folder: &Path) -> Result<Client> {
    let endpoints = serde_json::from_slice(&fs::read(folder.join("endpoints"))?)?;
    Ok(Client::new(Identity::load(&folder.join("key"))?, endpoints)?)
}

/// No cost depends on the values.
fn row(width: usize, seed: usize) -> Vec<f64> {
    (0..width).map(|column| ((seed + 3) * (column % 200 + 7) % 251) as f64).collect()
}

fn train(folder: &Path, width: usize, classes: usize) -> Result<Agent> {
    let mut text: String = (0..width).map(|column| format!("x{column},")).chain(["class\n".into()]).collect();
    for index in 0..100 {
        // In their own order, some columns would rise like a clock.
        row(width, index * 37 % 101).iter().try_for_each(|value| write!(text, "{value}.5,"))?;
        writeln!(text, "{}", index % classes)?;
    }
    fs::write(folder.join("rows.csv"), text)?;
    let table = Table::open(&folder.join("rows.csv"), &Default::default(), None)?;
    let examples = Examples::read(&[table], &Default::default())?;
    ensure!(examples.columns.width() == width, "columns were left out: {:?}", examples.notes);
    Ok(elm::train(&examples, &examples.shuffled(0), &Settings::new(HIDDEN))?)
}

fn compare(services: &Path, cloud: &RemoteCloud, width: usize, classes: usize) -> Result<()> {
    let folder = &services.join(width.to_string());
    fs::create_dir(folder)?;
    let agent = train(folder, width, classes)?;
    agent.save(&folder.join("agent"))?;
    let split = |batch, has_pads| Scenario::Split { batch, has_pads };
    let scenarios = [
        ("local, nalgebra", Scenario::Local { width, classes }),
        ("streamed, a row a query", split(1, true)),
        ("streamed, 32 rows a query", split(32, true)),
        ("streamed, pad made on the spot", split(1, false)),
    ];

    // A stream claims up to 64 pads ahead.
    let (pads, start) = (ROUNDS * 2 * (WARM_ROWS + ROWS + 64), ProcessTime::now());
    PadBook::make(&agent, pads, &folder.join("pads"), None, cloud)?;
    println!(
        "\n{width} by {HIDDEN}: the agent has {} bytes; a pad takes {:.0} µs to make and {} bytes",
        folder.join("agent").metadata()?.len(),
        1e6 * start.elapsed().as_secs_f64() / pads as f64,
        folder.join("pads").metadata()?.len() / pads as u64,
    );

    // The scenarios take turns, so that other load falls on all alike.
    let mut results: [Vec<(Cost, f64)>; 4] = Default::default();
    let mut with_openblas = Vec::new();
    for _ in 0..ROUNDS {
        with_openblas.push(openblas(width, classes)?);
        for ((_, scenario), results) in scenarios.iter().zip(&mut results) {
            let start = ProcessTime::now();
            let child =
                Command::new(std::env::current_exe()?).arg(folder).arg(serde_json::to_string(scenario)?).output()?;
            ensure!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
            results.push((serde_json::from_slice(&child.stdout)?, start.elapsed().as_secs_f64()));
        }
    }
    println!(
        "| Case | Device's µs a row | Range | Without the transport | Against OpenBLAS | Private MiB | Peak MiB | Cloud's rows a CPU second |"
    );
    with_openblas.sort_by(f64::total_cmp);
    let [least, peer, most] = [0, ROUNDS / 2, ROUNDS - 1].map(|place| 1e6 * with_openblas[place]);
    println!(
        "|---|--:|--:|--:|--:|--:|--:|--:|\n| local, OpenBLAS | {peer:.0} | {least:.0} to {most:.0} | | 1x | | | |"
    );
    for ((name, scenario), mut results) in scenarios.into_iter().zip(results) {
        results.sort_by(|a, b| a.0.seconds_a_row.total_cmp(&b.0.seconds_a_row));
        let [least, median, most] = [0, ROUNDS / 2, ROUNDS - 1].map(|place| 1e6 * results[place].0.seconds_a_row);
        let Cost { in_transport, private_kib, peak_kib, .. } = results[ROUNDS / 2].0;
        let [private, peak] = [private_kib, peak_kib].map(|kib| kib as f64 / 1024.0);
        let seconds: f64 = results.iter().map(|(_, seconds)| seconds).sum();
        let [own, served] =
            [median - 1e6 * in_transport, (ROUNDS * rows(scenario).iter().sum::<usize>()) as f64 / seconds].map(
                |figure| {
                    if matches!(scenario, Scenario::Local { .. }) { String::new() } else { format!("{figure:.0}") }
                },
            );
        let (range, gain) = (format!("{least:.0} to {most:.0}"), peer / median);
        println!("| {name} | {median:.0} | {range} | {own} | {gain:.1}x | {private:.1} | {peak:.1} | {served} |");
    }
    Ok(())
}

fn openblas(width: usize, classes: usize) -> Result<f64> {
    let sizes = [width, HIDDEN, classes].map(|size| size.to_string());
    let child = Command::new("python3").arg("bench/peers/numpy_elm.py").args(sizes).output()?;
    ensure!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
    Ok(str::from_utf8(&child.stdout)?.trim().parse()?)
}

/// The rows before the timing starts, and after.
fn rows(scenario: Scenario) -> [usize; 2] {
    if matches!(scenario, Scenario::Split { has_pads: false, .. }) { [1, 32] } else { [WARM_ROWS, ROWS] }
}

fn run(folder: &Path, scenario: Scenario) -> Result<Cost> {
    let transport = &Cell::new(0.0);
    match scenario {
        Scenario::Local { width, classes } => {
            let weights = DMatrix::from_fn(width, HIDDEN, |row, column| ((row * column) % 255) as f32 / 128.0 - 1.0);
            let output = DMatrix::from_element(HIDDEN, classes, 0.01f32);
            let row = DVector::from_vec(row(width, 0)).cast::<f32>() / 1e4;
            measure(rows(scenario), 1, transport, || {
                let hidden = weights.tr_mul(black_box(&row)).map(|sum| 1.0 / (1.0 + (-sum).exp()));
                black_box(output.tr_mul(&hidden).imax());
                Ok(())
            })
        }
        Scenario::Split { batch, has_pads } => {
            let (agent, client) = (Agent::load(&folder.join("agent"))?, client(&folder.join(".."))?);
            let pads = Pads::for_stream(&folder.join(if has_pads { "pads" } else { "none" }));
            let mut device = Device { agent: &agent, pads, cloud: &Timed(RemoteCloud::new(&client)?, transport) };
            let query: Vec<_> = (0..batch).map(|seed| row(agent.sender().columns().width(), seed)).collect();
            let mut decisions = Vec::new();
            let cost = measure(rows(scenario), batch, transport, || {
                decisions = device.classify(&query)?;
                Ok(())
            })?;
            ensure!(decisions == agent.classify_locally(&query)?, "the split and local answers differ");
            ensure!(has_pads == (device.pads.improvised() == 0), "the pads ran out");
            Ok(cost)
        }
    }
}

fn measure(
    [warm, rows]: [usize; 2],
    batch: usize,
    transport: &Cell<f64>,
    mut query: impl FnMut() -> Result<()>,
) -> Result<Cost> {
    (0..warm / batch).try_for_each(|_| query())?;
    transport.take();
    let start = ProcessTime::now();
    (0..rows / batch).try_for_each(|_| query())?;
    let seconds_a_row = start.elapsed().as_secs_f64() / rows as f64;
    let status = fs::read_to_string("/proc/self/status")?;
    let kib = |name: &str| {
        let value = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
        value.with_context(|| format!("/proc/self/status lacks {name}"))
    };
    let in_transport = transport.take() / rows as f64;
    Ok(Cost { seconds_a_row, in_transport, private_kib: kib("RssAnon:")?, peak_kib: kib("VmHWM:")? })
}
