//! The arithmetic that computes nothing and counts what the secure one would spend.

use std::ops::{AddAssign, Mul};

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::clear::Clear;
use super::pace::{Amounts, Pace, Resource};
use super::{
    Arithmetic, Chunk, Elementwise, Opened, Operand, Product, RecordName, Ring, TILE, TrainingArithmetic, Transfers,
    UPLOAD_SLOTS,
};
use super::{Branch, DIGIT_BITS, DIGITS_A_TABLE, MOST_STOCKED, shared_low_bits};
use crate::fixed::{Matrix, Range, Words};
use crate::{Column, Products, Progress, Result};

/// What a job is expected to take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// Pairs of points in Miller loops.
    pub pairings: u64,
    /// Encrypted values turned into shares.
    pub openings: u64,
    /// Traffic between the servers, both ways.
    pub bytes: u64,
    /// Waits for the other server's answer.
    pub round_trips: u64,
    /// CPU time of both servers together, on a core with AVX-512 IFMA.
    pub cpu_seconds: f64,
    /// The time from its start to its end, if the servers' pace is known.
    #[serde(default)]
    pub wall_seconds: Option<f64>,
    #[serde(skip)]
    amounts: Amounts,
}

impl Cost {
    /// The same, with the wall time at this pace.
    pub fn at(self, pace: Option<&Pace>) -> Self {
        Self { wall_seconds: pace.map(|pace| pace.wall_seconds(&self.amounts)), ..self }
    }
}

/// Counts that can be scaled by fractions.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pairings: f64,
    openings: f64,
    bytes: f64,
    messages: f64,
    pub microseconds: f64,
    /// The microseconds that spread over cores, by resource.
    spread: Amounts,
    /// The bytes that travel while as many go the other way.
    crossing_bytes: f64,
}

// Both servers' CPU time in microseconds, fitted to the training benchmark.
const PAIRING: f64 = 5.7;
const FINAL_EXPONENTIATION: f64 = 32.0;
const PAD: f64 = 21.0;
const OPENING: f64 = 28.0;
const WALK_PER_ROOT_OF_BOUND: f64 = 0.14;
const G1_SLOT: f64 = 9.0;
const G2_SLOT: f64 = 15.0;
const TRANSFER: f64 = 0.08;
const CARRIED_BYTE: f64 = 0.001;
const MESSAGE: f64 = 40.0;
/// So much of a layer of transfers is one thread's work.
const SMALL_LAYER: f64 = 8192.0 * TRANSFER;

// Sizes on the wire.
const G1_BYTES: f64 = 96.0;
const G2_BYTES: f64 = 192.0;
const GT_BYTES: f64 = 576.0;
const CHOICE_BYTES: f64 = 4.0;
const WORD_BYTES: f64 = 8.0;
/// Each block of a transfer's vector is sent in whole bytes.
const PACKING: f64 = 1.03;

impl AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        self.pairings += other.pairings;
        self.openings += other.openings;
        self.bytes += other.bytes;
        self.messages += other.messages;
        self.microseconds += other.microseconds;
        self.spread.0.iter_mut().zip(other.spread.0).for_each(|(own, other)| *own += other);
        self.crossing_bytes += other.crossing_bytes;
    }
}

impl Mul<f64> for Work {
    type Output = Self;

    fn mul(self, times: f64) -> Self {
        Self {
            pairings: self.pairings * times,
            openings: self.openings * times,
            bytes: self.bytes * times,
            messages: self.messages * times,
            microseconds: self.microseconds * times,
            spread: Amounts(self.spread.0.map(|own| own * times)),
            crossing_bytes: self.crossing_bytes * times,
        }
    }
}

impl From<Work> for Cost {
    fn from(work: Work) -> Self {
        Self {
            pairings: work.pairings as u64,
            openings: work.openings as u64,
            bytes: work.bytes as u64,
            round_trips: (work.messages / 2.0) as u64,
            cpu_seconds: work.microseconds / 1e6,
            wall_seconds: None,
            amounts: work.amounts(),
        }
    }
}

impl Work {
    pub fn amounts(&self) -> Amounts {
        let mut amounts = self.spread;
        amounts[Resource::Small] = self.microseconds - self.spread.0.iter().sum::<f64>() - self.messages * MESSAGE;
        amounts[Resource::Messages] = self.messages;
        amounts[Resource::Bytes] = self.bytes - self.crossing_bytes / 2.0;
        amounts
    }

    /// The messages alone, whose number does not grow with a matrix, and all the rest.
    pub fn split_off_messages(self) -> (Self, Self) {
        let mut messages = Self::default();
        messages.messages(self.messages as usize);
        (messages, Self { messages: 0.0, microseconds: self.microseconds - messages.microseconds, ..self })
    }

    /// Opening a chunk for the first time.
    pub fn of_opening(rows: usize, columns: impl Iterator<Item = Column>) -> Self {
        let (mut work, mut cells, vectors) = (Self::default(), 0, rows.div_ceil(UPLOAD_SLOTS));
        for column in columns {
            work.pairings(rows + vectors, vectors);
            work.openings(rows, u64::from(column.max_code()).div_ceil(2), WORD_BYTES as u32);
            cells += rows;
        }
        work.spend(Resource::Pairing, cells as f64 * 2.0 * G1_SLOT);
        work.bytes += cells as f64 * WORD_BYTES;
        work.messages(3);
        work.words(cells);
        work
    }

    fn spend(&mut self, resource: Resource, microseconds: f64) {
        self.microseconds += microseconds;
        self.spread[resource] += microseconds;
    }

    /// Work that spreads over cores only past a small layer's.
    fn layer(&mut self, resource: Resource, microseconds: f64) {
        self.microseconds += microseconds.min(SMALL_LAYER);
        self.spend(resource, (microseconds - SMALL_LAYER).max(0.0));
    }

    fn product_from_transfers(&mut self, transfers: Transfers) {
        let (count, load) = (2.0 * transfers.count() as f64, 2.0 * transfers.load() as f64 / 8.0);
        let bytes = count * CHOICE_BYTES + load * PACKING;
        self.bytes += bytes;
        self.crossing_bytes += bytes;
        self.layer(Resource::Carrying, count * TRANSFER + load * CARRIED_BYTE);
    }

    fn messages(&mut self, count: usize) {
        self.messages += count as f64;
        self.microseconds += count as f64 * MESSAGE;
    }

    fn transfers(&mut self, count: usize, payload_bytes: f64) {
        self.bytes += count as f64 * CHOICE_BYTES + payload_bytes;
        self.layer(Resource::Bulk, count as f64 * TRANSFER);
    }

    /// One message of transfers that each carry a word.
    fn words(&mut self, count: usize) {
        self.transfers(count, count as f64 * WORD_BYTES);
        self.messages(1);
    }

    /// One message of choices among `2^bits` entries of `planes` bits.
    fn choices(&mut self, count: usize, bits: usize, planes: usize) {
        self.transfers(count * bits, (count * (planes << bits).div_ceil(8)) as f64);
        self.messages(1);
    }

    /// The same in both directions, for the first `mutual` of them.
    fn words_both_ways(&mut self, count: usize, mutual: usize) {
        self.transfers(mutual, mutual as f64 * WORD_BYTES);
        self.words(count);
        self.messages(usize::from(mutual > MOST_STOCKED));
    }

    /// The carries out of `low` bits, and through the `width` bits above them for each threshold.
    fn carries(&mut self, count: usize, (low, width): (u32, u32), thresholds: usize) {
        let digits = (width as usize).div_ceil(DIGIT_BITS).max(1);
        self.choices(count * digits, (width as usize).div_ceil(digits), 2 * thresholds);
        if low > 0 {
            // Their first layer travels with that one.
            self.messages -= 1.0;
            self.carries(count, (0, low), 1);
        }
        for first in (usize::from(low == 0)..digits).step_by(DIGITS_A_TABLE) {
            self.choices(count * thresholds, 1 + 2 * (digits - first).min(DIGITS_A_TABLE), 1);
        }
    }

    fn openings(&mut self, count: usize, bound: u64, word_bytes: u32) {
        let (count, root) = (count as f64, libm::sqrt(bound as f64));
        self.openings += count;
        let jumps = (root / 2.0).min(4032.0);
        let window = (4.0 * jumps).clamp(128.0, 512.0).max(jumps);
        let load =
            if bound <= 32 { 2.0 * bound as f64 + 1.0 } else { 7.5 + 9.2 * bound as f64 / (jumps + 1.0) / window };
        self.bytes += count * (64.0 + 1.25 * load * f64::from(word_bytes));
        self.spend(Resource::Opening, count * (FINAL_EXPONENTIATION + PAD + OPENING));
        self.spend(Resource::Walking, count * root * WALK_PER_ROOT_OF_BOUND);
    }

    fn pairings(&mut self, count: usize, border: usize) {
        self.pairings += count as f64;
        self.bytes += border as f64 * GT_BYTES;
        self.spend(Resource::Pairing, count as f64 * PAIRING);
        self.spend(Resource::Opening, border as f64 * (FINAL_EXPONENTIATION + PAD));
    }

    /// Encrypting `vectors` vectors of `slots` shared values, in tiles.
    fn operand(&mut self, vectors: usize, slots: usize, tile: usize, (bytes, microseconds): (f64, f64)) {
        let points = (vectors * (slots + slots.div_ceil(tile))) as f64;
        self.transfers(vectors * slots, (vectors * slots) as f64 * (WORD_BYTES + 1.0));
        self.bytes += points * bytes;
        self.spend(Resource::Pairing, points * microseconds);
    }

    fn left_operand(&mut self, matrix: &Matrix) {
        self.operand(matrix.columns(), matrix.rows(), TILE.0, (G1_BYTES, G1_SLOT));
    }
}

/// Returns zeros for every operation, and adds up its cost.
pub struct Plan<'a> {
    pub work: Work,
    products: Products,
    records: Clear<'a>,
    /// The count of messages at which each running branch ends.
    branch_ends: Vec<f64>,
}

impl<'a> Plan<'a> {
    pub fn new(records: Clear<'a>, products: Products) -> Self {
        Self { work: Work::default(), products, records, branch_ends: Vec::new() }
    }
}

fn zeros(count: usize) -> Words {
    Words::new(vec![0; count])
}

impl Arithmetic for Plan<'_> {
    fn holds_constants(&self) -> bool {
        false
    }

    fn elementwise(&mut self) -> &mut dyn Elementwise {
        self
    }

    fn products(&mut self, products: &[Product<'_>]) -> Result<Vec<Words>> {
        let (way, ring) = (self.products, Ring::of(products, self.products));
        let any = |is_paired| usize::from(products.iter().any(|product| product.is_paired(way) == is_paired));
        self.work.messages(4 * any(true) + 2 * any(false) + usize::from(ring == Ring::Narrow));
        let count = |product: &Product<'_>| {
            let (rows, inner, columns) = (product.rows(), product.right.rows(), product.right.columns());
            if ring == Ring::Narrow {
                self.work.transfers(rows * columns, (rows * columns) as f64 * WORD_BYTES);
            }
            if !product.is_paired(way) {
                self.work.product_from_transfers(product.transfers(ring.bits(product)));
                if let Operand::Packed { .. } = product.left {
                    self.work.bytes += (rows * inner) as f64 * WORD_BYTES;
                }
                return zeros(rows * columns);
            }
            if let Operand::Shared(left) = product.left {
                self.work.left_operand(left);
            }
            self.work.operand(inner, columns, TILE.1, (G2_BYTES, G2_SLOT));
            let bordered = (rows + rows.div_ceil(TILE.0)) * (columns + columns.div_ceil(TILE.1));
            self.work.pairings(bordered * (inner + 2), bordered - rows * columns);
            let bound = product.range().magnitude();
            self.work.openings(rows * columns, bound, ring.bits(product).div_ceil(8));
            zeros(rows * columns)
        };
        Ok(products.iter().map(count).collect())
    }
}

impl TrainingArithmetic for Plan<'_> {
    fn pack(&mut self, matrices: &[(String, Matrix)]) -> Result<()> {
        let is_encrypted = |matrix: &Matrix| self.products.encrypts(matrix.columns());
        self.work.messages(if matrices.iter().any(|(_, matrix)| is_encrypted(matrix)) { 2 } else { 0 });
        for (_, matrix) in matrices {
            match is_encrypted(matrix) {
                true => self.work.left_operand(matrix),
                false => self.work.bytes += matrix.words().len() as f64 * WORD_BYTES,
            }
        }
        Ok(())
    }

    fn open_cells(&mut self, chunk: &Chunk<'_>) -> Result<Opened> {
        // An earlier job may have opened it, so the caller adds `Work::of_opening` where none has.
        self.work.messages(1);
        Ok(Opened { codes: zeros(chunk.rows * chunk.columns.len()), residue: zeros(1) })
    }

    fn save(&mut self, name: RecordName<'_>, record: &[u8]) -> Result<()> {
        self.work.bytes += record.len() as f64;
        self.records.save(name, record)
    }

    fn load(&mut self, name: RecordName<'_>) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let record = self.records.load(name)?;
        self.work.bytes += record.as_ref().map_or(0, |record| record.len()) as f64;
        Ok(record)
    }

    fn report(&mut self, _: Progress) -> Result<()> {
        Ok(())
    }
}

impl Elementwise for Plan<'_> {
    fn multiply(&mut self, narrow: &Matrix, _: &Matrix) -> Result<Words> {
        let (count, bits) = (narrow.words().len(), narrow.range().bits() as usize);
        let each_way = count * if bits > 1 { bits + 1 } else { 1 };
        self.work.words_both_ways(each_way, each_way);
        Ok(zeros(count))
    }

    fn shift(&mut self, x: &Matrix, bits: u32) -> Result<Words> {
        self.work.carries(x.words().len(), (0, bits), 1);
        self.work.words(2 * x.words().len());
        Ok(zeros(x.words().len()))
    }

    fn compare(&mut self, x: &Matrix, thresholds: &[i64]) -> Result<Vec<Words>> {
        let low = shared_low_bits(thresholds, x.range().bits());
        self.work.carries(x.words().len(), (low, x.range().shifted(low).bits()), thresholds.len());
        self.work.words(x.words().len() * thresholds.len());
        Ok(vec![zeros(x.words().len()); thresholds.len()])
    }

    fn clamp(&mut self, x: &Matrix, bits: u32, limits: Range, with_slope: bool) -> Result<Vec<Words>> {
        let (count, range) = (x.words().len(), x.range().shifted(bits));
        let (ends, fixes) = (1 + usize::from(limits.max < range.max), if bits > 0 { 2 * count } else { 0 });
        self.work.carries(count, (bits, range.bits()), ends);
        self.work.transfers(fixes, fixes as f64 * WORD_BYTES);
        self.work.words_both_ways(count * (ends + usize::from(with_slope)), count);
        Ok(vec![zeros(count); 1 + usize::from(with_slope)])
    }

    fn start_branch(&mut self, branch: Branch) -> Result<()> {
        let start = self.work.messages;
        branch(self)?;
        self.branch_ends.push(std::mem::replace(&mut self.work.messages, start));
        Ok(())
    }

    fn finish_branch(&mut self) -> Result<()> {
        self.work.messages = self.branch_ends.pop().unwrap_or_default().max(self.work.messages);
        Ok(())
    }

    fn look_up(&mut self, x: &Matrix, tables: &[Vec<i64>]) -> Result<Vec<Words>> {
        let planes: usize = tables.iter().map(|table| Range::of(table.iter().copied()).bits() as usize).sum();
        self.work.choices(x.words().len(), x.range().bits() as usize, planes);
        self.work.words(x.words().len() * planes);
        Ok(vec![zeros(x.words().len()); tables.len()])
    }

    fn reveal(&mut self, _: &Matrix) -> Result<bool> {
        self.work.messages(1);
        Ok(false)
    }
}
