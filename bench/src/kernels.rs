//! The kernels on each back end that the CPU has, beside mcl and blst.

use std::process::Command;

use bgn::{Backend, Blinded, Ciphertext, G1, G2, Group, Gt, SecretKey, Seed};

use crate::measure::{seconds, values};
use crate::rivals;

/// One unit of work, and the CPU seconds that it takes us and a peer.
struct Row {
    work: &'static str,
    ours: fn() -> f64,
    peer: &'static str,
    theirs: fn() -> f64,
}

macro_rules! rows {
    ($($work:literal: $ours:expr, $peer:literal: $theirs:expr;)*) => {
        &[$(Row { work: $work, ours: || $ours, peer: $peer, theirs: || $theirs }),*]
    };
}

const ROWS: &[Row] = rows! {
    "31x64 by 64x15 product, a multiply-add": product(31, 64, 15), "mcl": rivals::mcl_term(64);
    "32x30 by 30x8 product, a multiply-add": product(32, 30, 8), "mcl": rivals::mcl_term(30);
    "13x50 by 50x5 product, a multiply-add": product(13, 50, 5), "mcl": rivals::mcl_term(50);
    "64x64 by 64x32 product, a multiply-add": product(64, 64, 32), "mcl": rivals::mcl_term(64);
    "inner product of length 1024, a term": product(1, 1024, 1), "mcl": rivals::mcl_term(1024);
    "final exponentiation, 509 at once": final_exponentiation(509), "mcl": rivals::mcl_final_exponentiation();
    "encryption in G1, 1 slot, a value": encryption::<G1>(1), "mcl she": rivals::she_encryption_in_g1();
    "encryption in G1, 31 slots, a value": encryption::<G1>(31), "mcl she": rivals::she_encryption_in_g1();
    "encryption in G2, 1 slot, a value": encryption::<G2>(1), "mcl she": rivals::she_encryption_in_g2();
    "encryption in G2, 15 slots, a value": encryption::<G2>(15), "mcl she": rivals::she_encryption_in_g2();
    "decoding and validating a G1 point": validation(), "blst": rivals::blst_validation(points_of(&encoding()));
};

/// A blinded product, from ciphertexts to final exponentiations.
fn product(rows: usize, inner: usize, columns: usize) -> f64 {
    let seed = Seed::random();
    let (left_key, right_key) = (SecretKey::<G1>::derive(&seed, rows), SecretKey::<G2>::derive(&seed, columns));
    let left = left_key.encrypt(&values(rows * inner, 8), rows).unwrap();
    let right = right_key.encrypt(&values(columns * inner, 8), columns).unwrap();
    let (left_key, right_key) = (left_key.public_key(), right_key.public_key());
    seconds(|| Blinded::product(&left_key, &right_key, &left, &right).unwrap()) / (rows * inner * columns) as f64
}

fn final_exponentiation(count: usize) -> f64 {
    let inputs: Vec<_> = (1..=count as i64).map(Gt::from_integer).collect();
    seconds(|| bgn::internals::final_exponentiation(&inputs)) / count as f64
}

/// Encrypting 16-bit values under a public key.
fn encryption<G: Group>(slots: usize) -> f64 {
    let (key, plain) = (SecretKey::<G>::derive(&Seed::random(), slots).public_key(), values(1023 / slots * slots, 16));
    seconds(|| key.encrypt(&plain, slots).unwrap()) / plain.len() as f64
}

const POINTS: usize = 33 * 31;

fn encoding() -> Vec<u8> {
    SecretKey::<G1>::derive(&Seed::random(), 32).encrypt(&values(32 * 31, 16), 32).unwrap().to_bytes()
}

fn points_of(encoding: &[u8]) -> &[u8] {
    &encoding[encoding.len() - POINTS * 96..]
}

fn validation() -> f64 {
    let bytes = encoding();
    seconds(|| Ciphertext::<G1>::from_bytes(&bytes).unwrap()) / POINTS as f64
}

/// A process keeps one back end, so each time is taken in a process of its own.
fn time_on(backend: Backend, row: usize) -> f64 {
    let setting = match backend {
        Backend::Ifma => "",
        Backend::Avx2 | Backend::Neon => "no-ifma",
        Backend::Portable => "portable",
    };
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["kernel-row", &row.to_string()]).env("BLINDPROP_KERNELS", setting).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().parse().expect("the run prints its time")
}

pub fn print_ours(row: usize) {
    println!("{}", (ROWS[row].ours)());
}

pub fn print() {
    println!("mcl {}, {} threads\n", rivals::mcl_version(), rayon::current_num_threads());
    let names: Vec<_> = Backend::available().map(|backend| format!(" {backend} | Ratio |")).collect();
    println!("| Work | Peer | Its time |{}\n|---|---|--:|{}", names.concat(), "--:|--:|".repeat(names.len()));
    for (index, row) in ROWS.iter().enumerate() {
        let theirs = (row.theirs)();
        let cells = |ours: f64| format!(" {:.2} us | {:.1}x |", ours * 1e6, theirs / ours);
        let ours: String = Backend::available().map(|backend| cells(time_on(backend, index))).collect();
        println!("| {} | {} | {:.1} us |{ours}", row.work, row.peer, theirs * 1e6);
    }
    println!();
}
