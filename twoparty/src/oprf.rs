//! A programmable oblivious function that can be asked once (Kolesnikov, Matania, Pinkas, Rosulek and Trieu, 2017).
//!
//! The cloud programs values at some keys. The trust agent asks for one key and gets its value, or a random one if
//! that key was not programmed. The cloud learns nothing, and the trust agent not even how many keys there were.
//!
//! Each instance is one row of the batched function of Kolesnikov, Kumaresan, Rosulek and Trieu (2016), with a code of
//! 512 bits. Its output at a key selects some words of a table and gives a mask. The cloud solves for a table in which
//! each key's words add up to its masked value, and fills the free words at random. All masks but one are
//! pseudorandom to the trust agent, so the table looks uniform.
//!
//! A table needs some spare words to be solvable, however few its keys. So several instances share one.

use rayon::prelude::*;
use zeroize::{DefaultIsZeroes, Zeroizing};

use crate::Result;
use crate::link::{Link, number, put_number};
use crate::ot::extension::{Chooser, Runs, Sender};
use crate::ot::party::Party;

const CODE_BLOCKS: usize = 4;
/// Fewer queries than this are dealt with faster than a thread is woken.
const QUERIES_A_THREAD: usize = 256;
type Code = [u128; CODE_BLOCKS];

/// The size of the tables.
///
/// A query's N keys have `E[2^N] <= 2^load`, and those of different queries are independent. So the equations of one
/// table are dependent with probability below `2^-SPARE_WORDS`.
#[derive(Clone, Copy)]
pub struct Table {
    /// The words for each query.
    pub load: usize,
    /// The bytes in a word.
    pub word_bytes: usize,
}

impl Table {
    /// The words that a table has besides its queries' loads.
    pub const SPARE_WORDS: usize = 60;
    /// The most words in a table. Solving it takes time in their cube.
    const MOST_WORDS: usize = 320;

    /// The queries that share a full table.
    fn queries(self) -> usize {
        (Self::MOST_WORDS - Self::SPARE_WORDS) / self.load
    }

    /// The words of the tables for so many queries.
    fn words(self, queries: usize) -> usize {
        queries * self.load + queries.div_ceil(self.queries()) * Self::SPARE_WORDS
    }

    /// Their bytes.
    fn bytes(self, queries: usize) -> usize {
        self.words(queries) * self.word_bytes
    }
}

/// The hashes of one connection.
struct Hashes {
    key: [u8; 32],
}

impl Hashes {
    fn code(&self, key: u128) -> Code {
        let mut bytes = [[0; 16]; CODE_BLOCKS];
        blake3::Hasher::new_keyed(&self.key).update(&key.to_le_bytes()).finalize_xof().fill(bytes.as_flattened_mut());
        bytes.map(u128::from_le_bytes)
    }

    /// The function's output for an extension row, for a table of so many words. The instance's number goes into the
    /// hash's key.
    fn equation(&self, instance: u64, row: Code, words: usize) -> Equation {
        let mut key = self.key;
        key.iter_mut().zip(instance.to_le_bytes()).for_each(|(key, byte)| *key ^= byte);
        let (mut bytes, row) = ([[0; 8]; SUM + 1], row.map(u128::to_le_bytes));
        blake3::Hasher::new_keyed(&key).update(row.as_flattened()).finalize_xof().fill(bytes.as_flattened_mut());
        let mut equation = bytes.map(u64::from_le_bytes);
        for (index, bits) in equation[..SUM].iter_mut().enumerate() {
            *bits &= u64::MAX.unbounded_shr((64 * (index + 1)).saturating_sub(words) as u32);
        }
        Equation(equation)
    }
}

/// The place of an equation's sum. Before it, a bit for each word of the table says whether that is selected.
const SUM: usize = Table::MOST_WORDS.div_ceil(64);

/// "The selected words of the table have this exclusive or."
#[derive(Clone, Copy, Default)]
struct Equation([u64; SUM + 1]);

impl DefaultIsZeroes for Equation {}

impl Equation {
    fn first_selected(&self) -> Option<usize> {
        let index = self.0[..SUM].iter().position(|&bits| bits != 0)?;
        Some(64 * index + self.0[index].trailing_zeros() as usize)
    }

    /// How far a table is from satisfying this.
    fn shortfall(&self, table: &[u64]) -> u64 {
        let mut sum = self.0[SUM];
        for (words, mut bits) in table.chunks(64).zip(self.0) {
            while bits != 0 {
                sum ^= words[bits.trailing_zeros() as usize];
                bits &= bits - 1;
            }
        }
        sum
    }
}

/// A uniform solution, by Gaussian elimination. An equation that depends on earlier ones is dropped without a trace.
fn solve(mut equations: Zeroizing<Vec<Equation>>, words: usize) -> Vec<u64> {
    let mut rest = &mut equations[..];
    while let Some(earlier) = rest.split_off_first_mut() {
        let Some(pivot) = earlier.first_selected() else { continue };
        for Equation(later) in rest.iter_mut() {
            let applies = (later[pivot / 64] >> (pivot % 64) & 1).wrapping_neg();
            *later = std::array::from_fn(|index| later[index] ^ earlier.0[index] & applies);
        }
    }
    let mut table = vec![0; words];
    rand::fill(&mut table[..]);
    for (pivot, equation) in equations.iter().rev().filter_map(|own| Some((own.first_selected()?, own))) {
        table[pivot] ^= equation.shortfall(&table);
    }
    table
}

/// The cloud's side.
pub struct Programmer {
    senders: Vec<Sender<1>>,
    hashes: Hashes,
    runs: Runs,
}

impl Programmer {
    pub fn connect(party: &mut Party<'_>) -> Result<Self> {
        let senders = (0..CODE_BLOCKS).map(|_| party.further_sender()).collect::<Result<_>>()?;
        let key: [u8; 32] = rand::random();
        party.link.write(&key);
        Ok(Self { senders, hashes: Hashes { key }, runs: Runs::default() })
    }

    /// Answers the next `count` queries, each with the keys and values that `points` gives for it.
    pub fn program<P: ExactSizeIterator<Item = (u128, u64)>>(
        &mut self,
        link: &mut Link<'_>,
        table: Table,
        count: usize,
        points: impl Fn(usize) -> P + Sync,
    ) -> Result<()> {
        let (run, hashes, senders) = (self.runs.next(count), &self.hashes, &self.senders);
        let (queries, tables) = link.read_and_reply(count * size_of::<Code>(), table.bytes(count))?;
        let parts = senders.par_iter().zip(queries.par_chunks(16 * count));
        let rows: Vec<_> = parts
            .with_min_len(QUERIES_A_THREAD.div_ceil(count))
            .map(|(sender, part)| sender.extend(&run, part))
            .collect();
        tables.par_chunks_mut(table.bytes(table.queries())).enumerate().for_each(|(index, bytes)| {
            let (queries, words) = (index * table.queries()..count, bytes.len() / table.word_bytes);
            let queries = queries.take(table.queries());
            let mut equations =
                Zeroizing::new(Vec::with_capacity(queries.clone().map(|query| points(query).len()).sum()));
            for query in queries {
                equations.extend(points(query).map(|(key, value)| {
                    let code = hashes.code(key);
                    let row = std::array::from_fn(|block| rows[block][query] ^ code[block] & senders[block].delta());
                    let mut equation = hashes.equation(run.first() + query as u64, row, words);
                    equation.0[SUM] ^= value;
                    equation
                }));
            }
            let words = solve(equations, words).into_iter().zip(bytes.chunks_exact_mut(table.word_bytes));
            words.for_each(|(word, bytes)| put_number(word.into(), bytes));
        });
        Ok(())
    }
}

/// The trust agent's side.
pub struct Querier {
    choosers: Vec<Chooser<1>>,
    hashes: Hashes,
    runs: Runs,
}

/// Queries that have been sent and not yet answered.
pub struct Queries {
    table: Table,
    equations: Zeroizing<Vec<Equation>>,
}

impl Querier {
    pub fn connect(party: &mut Party<'_>) -> Result<Self> {
        let choosers = (0..CODE_BLOCKS).map(|_| party.further_chooser()).collect::<Result<_>>()?;
        Ok(Self { choosers, hashes: Hashes { key: party.link.read_array()? }, runs: Runs::default() })
    }

    /// Asks a fresh instance for each key.
    pub fn ask(
        &mut self,
        link: &mut Link<'_>,
        table: Table,
        keys: impl IndexedParallelIterator<Item = u128>,
    ) -> Result<Queries> {
        let codes = keys.with_min_len(QUERIES_A_THREAD).map(|key| self.hashes.code(key));
        let codes: Zeroizing<Vec<Code>> = Zeroizing::new(codes.collect());
        let (run, count) = (self.runs.next(codes.len()), codes.len());
        let parts = self.choosers.par_iter().zip(link.space(count * size_of::<Code>()).par_chunks_mut(16 * count));
        let extend = |(block, (chooser, part)): (usize, (&Chooser<1>, &mut [u8]))| {
            chooser.extend(&run, |query| codes[query][block], part)
        };
        let rows: Vec<_> = parts.enumerate().with_min_len(QUERIES_A_THREAD.div_ceil(count)).map(extend).collect();
        link.flush()?;
        let equation = |query: usize| {
            let sharing = (count - query / table.queries() * table.queries()).min(table.queries());
            let row = std::array::from_fn(|block| rows[block][query]);
            self.hashes.equation(run.first() + query as u64, row, table.words(sharing))
        };
        let equations = (0..count).into_par_iter().with_min_len(QUERIES_A_THREAD).map(equation);
        Ok(Queries { table, equations: Zeroizing::new(equations.collect()) })
    }
}

impl Queries {
    /// The value at each key. Only a word's bytes of it count.
    pub fn answers(self, link: &mut Link<'_>) -> Result<Zeroizing<Vec<u64>>> {
        let (Self { table, equations }, each) = (&self, self.table.queries());
        let mut answers = Zeroizing::new(vec![0; equations.len()]);
        let tables = link.read(table.bytes(equations.len()))?.par_chunks(table.bytes(each));
        let groups = answers.par_chunks_mut(each).zip(equations.par_chunks(each)).zip(tables);
        groups.with_min_len(QUERIES_A_THREAD.div_ceil(each)).for_each(|((answers, equations), bytes)| {
            let words = Vec::from_iter(bytes.chunks(table.word_bytes).map(|word| number(word) as u64));
            answers.iter_mut().zip(equations).for_each(|(answer, equation)| *answer = equation.shortfall(&words));
        });
        Ok(answers)
    }
}
