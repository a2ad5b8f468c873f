//! A programmable oblivious function that can be asked once (Kolesnikov, Matania, Pinkas, Rosulek and Trieu, 2017).
//!
//! The cloud programs values at some keys. The trust agent asks for one key and gets its value, or a random one if
//! that key was not programmed. The cloud learns nothing, and the trust agent not even how many keys there were.
//!
//! Each instance is one row of the batched function of Kolesnikov, Kumaresan, Rosulek and Trieu (2016), with a code of
//! 512 bits. Its output at a key selects some words of a table and gives a mask. The cloud solves for a table in which
//! each key's words add up to its masked value, and fills the free words at random. All masks but one are
//! pseudorandom to the trust agent, so the table looks uniform.

use rayon::prelude::*;
use zeroize::Zeroizing;

use crate::Result;
use crate::link::{Link, number, put_number};
use crate::ot::extension::{Chooser, Runs, Sender};
use crate::ot::party::Party;

const CODE_BLOCKS: usize = 4;
/// Fewer queries than this are dealt with faster than a thread is woken.
const QUERIES_A_THREAD: usize = 256;
type Code = [u128; CODE_BLOCKS];

/// The size of each instance's table.
#[derive(Clone, Copy)]
pub struct Table {
    pub words: usize,
    pub word_bytes: usize,
}

impl Table {
    fn bytes(self) -> usize {
        self.words * self.word_bytes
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

    /// The function's output for an extension row. The instance's number goes into the hash's key.
    fn equation(&self, instance: u64, row: Code, table: Table) -> Equation {
        let mut key = self.key;
        key.iter_mut().zip(instance.to_le_bytes()).for_each(|(key, byte)| *key ^= byte);
        let mut bytes = Zeroizing::new(vec![[0; 8]; 1 + table.words.div_ceil(64)]);
        let row = row.map(u128::to_le_bytes);
        blake3::Hasher::new_keyed(&key).update(row.as_flattened()).finalize_xof().fill(bytes.as_flattened_mut());
        let mut selected: Vec<u64> = bytes[1..].iter().map(|&word| u64::from_le_bytes(word)).collect();
        selected[table.words.div_ceil(64) - 1] >>= table.words.next_multiple_of(64) - table.words;
        Equation { selected, sum: u64::from_le_bytes(bytes[0]) }
    }
}

/// "The selected words of the table have this exclusive or."
#[derive(zeroize::ZeroizeOnDrop)]
struct Equation {
    selected: Vec<u64>,
    sum: u64,
}

impl Equation {
    fn selection(&self) -> impl Iterator<Item = usize> {
        self.selected.iter().enumerate().flat_map(|(index, &bits)| {
            let remaining = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            remaining.take_while(|&bits| bits != 0).map(move |bits| 64 * index + bits.trailing_zeros() as usize)
        })
    }

    /// How far a table is from satisfying this.
    fn shortfall(&self, word: impl Fn(usize) -> u64) -> u64 {
        self.selection().fold(self.sum, |sum, index| sum ^ word(index))
    }
}

/// A uniform solution, by Gaussian elimination. An equation that depends on earlier ones is dropped without a trace.
fn solve(equations: impl Iterator<Item = Equation>, words: usize) -> Vec<u64> {
    let mut reduced: Vec<(usize, Equation)> = Vec::new();
    for mut equation in equations {
        for (pivot, earlier) in &reduced {
            let applies = (equation.selected[pivot / 64] >> (pivot % 64) & 1).wrapping_neg();
            equation.selected.iter_mut().zip(&earlier.selected).for_each(|(bits, other)| *bits ^= other & applies);
            equation.sum ^= earlier.sum & applies;
        }
        let pivot = equation.selection().next();
        reduced.extend(pivot.map(|pivot| (pivot, equation)));
    }
    let mut table = vec![0; words];
    rand::fill(&mut table[..]);
    for (pivot, equation) in reduced.iter().rev() {
        table[*pivot] ^= equation.shortfall(|index| table[index]);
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
    pub fn program<P: Iterator<Item = (u128, u64)>>(
        &mut self,
        link: &mut Link<'_>,
        table: Table,
        count: usize,
        points: impl Fn(usize) -> P + Sync,
    ) -> Result<()> {
        let (run, hashes, senders) = (self.runs.next(count), &self.hashes, &self.senders);
        let (queries, tables) = link.read_and_reply(count * size_of::<Code>(), count * table.bytes())?;
        let parts = senders.par_iter().zip(queries.par_chunks(16 * count));
        let rows: Vec<_> = parts
            .with_min_len(QUERIES_A_THREAD.div_ceil(count))
            .map(|(sender, part)| sender.extend(&run, part))
            .collect();
        tables.par_chunks_mut(table.bytes()).enumerate().for_each(|(query, bytes)| {
            let equations = points(query).map(|(key, value)| {
                let code = hashes.code(key);
                let row = std::array::from_fn(|block| rows[block][query] ^ code[block] & senders[block].delta());
                let mut equation = hashes.equation(run.first() + query as u64, row, table);
                equation.sum ^= value;
                equation
            });
            let words = solve(equations, table.words).into_iter().zip(bytes.chunks_exact_mut(table.word_bytes));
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
    equations: Vec<Equation>,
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
        let equation = |query| {
            self.hashes.equation(run.first() + query as u64, std::array::from_fn(|block| rows[block][query]), table)
        };
        Ok(Queries {
            table,
            equations: (0..codes.len()).into_par_iter().with_min_len(QUERIES_A_THREAD).map(equation).collect(),
        })
    }
}

impl Queries {
    /// The value at each key. Only a word's bytes of it count.
    pub fn answers(self, link: &mut Link<'_>) -> Result<Zeroizing<Vec<u64>>> {
        let (bytes, word_bytes) = (self.table.bytes(), self.table.word_bytes);
        let tables = link.read(self.equations.len() * bytes)?.par_chunks(bytes);
        let answer = |(equation, table): (&Equation, &[u8])| {
            equation.shortfall(|index| number(&table[index * word_bytes..][..word_bytes]) as u64)
        };
        Ok(Zeroizing::new(self.equations.par_iter().zip(tables).with_min_len(QUERIES_A_THREAD).map(answer).collect()))
    }
}
