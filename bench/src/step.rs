//! Where the BGN time of a training step and of an upload goes. Oblivious transfer and the network are left out.

use bgn::{Blinded, Border, Ciphertext, G1, G2, Group, Gt, SecretKey, Seed, Walk};

use crate::measure::{median, timed, values};

const RUNS: usize = 9;

/// Rows, inner size, columns, the bound's bits, and whether the left operand is encrypted once for all epochs.
type Shape = (usize, usize, usize, u32, bool);

/// The BGN products of one step of a 30-8-1 network on a batch of 32.
const STEP: [Shape; 4] = [(32, 30, 8, 18, true), (32, 8, 1, 16, false), (8, 32, 1, 18, false), (30, 32, 8, 18, true)];

/// CPU seconds by party and phase, in order of first use.
#[derive(Default)]
struct Profile(Vec<((&'static str, &'static str), f64)>);

impl Profile {
    fn time<T>(&mut self, party: &'static str, phase: &'static str, work: impl FnOnce() -> T) -> T {
        let (result, seconds) = timed(work);
        match self.0.iter_mut().find(|(name, _)| *name == (party, phase)) {
            Some((_, total)) => *total += seconds,
            None => self.0.push(((party, phase), seconds)),
        }
        result
    }

    /// The key holder encrypts a share of about 80 bits, and the evaluator adds its own.
    fn operand<G: Group>(&mut self, key: &SecretKey<G>, vectors: usize, slots: usize) -> Ciphertext<G> {
        let share = values(vectors * slots, 80);
        let rest: Vec<_> = share.iter().zip(values(vectors * slots, 6)).map(|(share, value)| value - share).collect();
        let bytes = self.time("key holder", "encrypting operands", || key.encrypt(&share, slots).unwrap().to_bytes());
        let read = self.time("evaluator", "reading operands", || Ciphertext::from_bytes_to_pair(&bytes).unwrap());
        self.time("evaluator", "adding its shares", || read.add_plain(&rest).unwrap())
    }

    fn open(&mut self, blinded: &Blinded, bound: u64, pads: impl FnOnce(&Border) -> Vec<Gt>) {
        let walk = Walk::new(bound).unwrap();
        let bytes = self.time("evaluator", "encoding", || blinded.border().to_bytes());
        let candidates = self.time("evaluator", "walks", || walk.candidates(blinded.entries()));
        let border = self.time("key holder", "validating borders", || Border::from_bytes(&bytes).unwrap());
        let pads = self.time("key holder", "pads", || pads(&border));
        let anchors = self.time("key holder", "walks", || walk.anchors(&pads));
        assert!(anchors.iter().zip(&candidates).all(|(anchor, list)| list.iter().any(|found| found.key == anchor.key)));
    }
}

/// Prints the median of each phase, after a first run that builds the tables.
fn report(title: &str, run: impl Fn(&mut Profile)) {
    let once = |_| {
        let mut profile = Profile::default();
        run(&mut profile);
        profile.0
    };
    let runs: Vec<_> = (0..=RUNS).map(once).collect();
    let mut phases: Vec<_> = (runs[0].iter().enumerate())
        .map(|(index, (name, _))| (name, median(runs[1..].iter().map(|run| run[index].1).collect())))
        .collect();
    phases.sort_by_key(|((party, _), _)| *party);
    let total: f64 = phases.iter().map(|(_, seconds)| seconds).sum();
    println!("{title}, {}\n\n| Party | Phase | Time | Share |\n|---|---|--:|--:|", bgn::backend());
    for ((party, phase), seconds) in phases {
        println!("| {party} | {phase} | {:.1} ms | {:.0}% |", seconds * 1e3, 100.0 * seconds / total);
    }
    let first: f64 = runs[0].iter().map(|(_, seconds)| seconds).sum();
    println!("| | all | {:.1} ms | |\n| | all, in the first run | {:.1} ms | |\n", total * 1e3, first * 1e3);
}

pub fn print() {
    let seed = Seed::random();
    let (left_key, right_key) = (SecretKey::<G1>::derive(&seed, 32), SecretKey::<G2>::derive(&seed, 8));
    let (left_public, right_public) = (left_key.public_key(), right_key.public_key());

    report("One step of 30-8-1, batch 32", |profile| {
        for (rows, inner, columns, bits, stored) in STEP {
            let left = if stored {
                let bytes = Profile::default().operand(&left_key, inner, rows).to_bytes();
                profile.time("evaluator", "reading stored features", || Ciphertext::from_trusted_bytes(&bytes).unwrap())
            } else {
                profile.operand(&left_key, inner, rows)
            };
            let right = profile.operand(&right_key, inner, columns);
            let product = || Blinded::product(&left_public, &right_public, &left, &right).unwrap();
            let blinded = profile.time("evaluator", "blinded products", product);
            profile.time("evaluator", "encoding", || blinded.to_bytes());
            profile.open(&blinded, 1 << bits, |border| border.product_pads(&left_key, &right_key).unwrap());
        }
    });

    report("An upload of 992 numbers, bound 2^15", |profile| {
        let cells = values(32 * 31, 16);
        let bytes = profile.time("owner", "encrypting", || left_public.encrypt(&cells, 31).unwrap().to_bytes());
        let upload = profile.time("evaluator", "validating", || Ciphertext::from_bytes(&bytes).unwrap());
        let blinded =
            profile.time("evaluator", "blinding and pairing", || Blinded::paired(&left_public, &upload).unwrap());
        profile.open(&blinded, 1 << 15, |border| border.paired_pads(&left_key).unwrap());
    });
}
