//! Training, on the owner's computer.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use zeroize::Zeroizing;

use super::{examples::Examples, ridge::Moments};
use crate::{
    device::{
        agent::{Agent, activate},
        features::Encoder,
        sender::{Secret, Sender},
    },
    error::{Error, Result, require},
    matrix::{Matrix, Window},
    wire::MAX_ROWS,
};

const MIN_ROWS: usize = 10;
const MAX_KEYS: usize = 10;

/// How an agent's rows travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Under a one-time pad. The cloud learns nothing of a row.
    Padded,
    /// Hashimoto and Zhao's own protocol. The cloud sees every standardised value of the row, only reordered.
    RevealShuffledValues {
        /// How many transposition keys, position keys and drop keys there are to draw from.
        keys: [usize; 3],
    },
}

/// The shape of an agent.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The hidden units that count.
    pub hidden: usize,
    /// The units that the cloud computes, for each one that counts.
    pub redundancy: f64,
    /// How rows travel.
    pub protocol: Protocol,
    /// Whether rare classes are weighted up, so that each class counts alike.
    pub balance_classes: bool,
    /// The cloud's matrix.
    pub matrix: Matrix,
    /// Fixes the position, drop and transposition keys, for experiments. Pads never follow from it.
    pub seed: Option<u64>,
}

impl Settings {
    /// The paper's redundancy rate.
    pub const USUAL_REDUNDANCY: f64 = 1.4;

    /// A padded agent with fresh keys.
    pub fn new(hidden: usize) -> Self {
        let redundancy = Self::USUAL_REDUNDANCY;
        Self {
            hidden,
            redundancy,
            protocol: Protocol::Padded,
            balance_classes: false,
            matrix: Matrix::default(),
            seed: None,
        }
    }
}

/// Trains an agent on those rows of `examples` whose indices are `chosen`.
pub fn train(examples: &Examples, chosen: &[usize], settings: &Settings) -> Result<Agent> {
    require!(chosen.len() >= MIN_ROWS, "training needs at least {MIN_ROWS} labelled rows, and has {}", chosen.len());
    let mut random = settings.seed.map_or_else(|| StdRng::from_seed(protocol::random()), StdRng::seed_from_u64);
    let rows: Vec<&[f64]> = chosen.iter().map(|&index| &*examples.rows[index]).collect();
    let encoder = Encoder::fit(examples.columns.schema(), &rows, settings.hidden);
    let mut agent = draw_keys(examples, encoder, settings, &mut random)?;

    // One pass over the rows serves all the drop keys: each picks its part of the moments.
    let mut units = agent.drop_keys.concat();
    units.sort_unstable();
    units.dedup();
    let places = |key: &Vec<u16>| -> Vec<usize> {
        key.iter().map(|unit| units.partition_point(|other| other < unit)).chain([units.len()]).collect()
    };
    let places: Vec<Vec<usize>> = agent.drop_keys.iter().map(places).collect();

    let mut order = chosen.to_vec();
    order.shuffle(&mut random);
    let (rest, fifth) = examples.split(&order, 0, 0.2);
    let (rest, fifth, weights) = (&rest, &fifth, &class_weights(examples, chosen, settings.balance_classes));
    let (Sender { encoder, windows, transpositions, .. }, mut chosen_penalty) = (&agent.sender, None);
    for transposition in 0..transpositions.len().max(1) {
        for &window in windows {
            let transposition = transpositions.get(transposition).map(Vec::as_slice);
            let layer = HiddenLayer { encoder, transposition, window, units: &units, weights };
            let (mut moments, others) = (layer.moments(examples, rest), layer.moments(examples, fifth));
            let penalty = match chosen_penalty {
                Some(penalty) => penalty,
                None => *chosen_penalty.insert(moments.select(&places[0]).best_penalty(&others.select(&places[0]))?),
            };
            moments.merge(&others);
            for places in &places {
                let weights = moments.select(places).solve(penalty)?;
                agent.weights.push(weights.iter().map(|&weight| weight as f32).collect());
            }
        }
    }
    Ok(agent)
}

/// What a row of each class counts for. The rows' weights add up to their number.
fn class_weights(examples: &Examples, chosen: &[usize], is_balanced: bool) -> Vec<f64> {
    let counts = examples.class_counts(chosen);
    let even_share = chosen.len() as f64 / counts.iter().filter(|&&count| count > 0).count() as f64;
    counts.into_iter().map(|count| if is_balanced { even_share / count.max(1) as f64 } else { 1.0 }).collect()
}

/// An agent that lacks only its weights.
fn draw_keys(examples: &Examples, encoder: Encoder, settings: &Settings, random: &mut StdRng) -> Result<Agent> {
    let Settings { hidden, redundancy, protocol, matrix, .. } = *settings;
    let (side, inputs, units) = (matrix.side(), encoder.inputs(), (hidden as f64 * redundancy).round() as usize);
    require!(hidden > 0, "an agent needs at least one hidden unit");
    require!(redundancy >= 1.0, "the redundancy rate must be 1 or more, not {redundancy}");
    require!(
        units <= side,
        "{hidden} hidden units at redundancy {redundancy} do not fit the {side} by {side} matrix; lower either"
    );
    if inputs > side {
        return Err(Error::TooManyInputs { inputs, side });
    }
    let [transpositions, positions, drops] = match protocol {
        Protocol::Padded => [0, 1, 1],
        Protocol::RevealShuffledValues { keys } => {
            require!(keys.iter().all(|n| (1..=MAX_KEYS).contains(n)), "there may be 1 to {MAX_KEYS} keys of each kind");
            keys
        }
    };

    let window = |_| {
        let (row, column) = (random.random_range(0..=side - inputs), random.random_range(0..=side - units));
        Window { row, column, inputs, units }
    };
    let windows = (0..positions).map(window).collect();
    let mut pick = |count: usize, of: usize| -> Vec<u16> {
        rand::seq::index::sample(random, of, count).into_iter().map(|index| index as u16).collect()
    };
    let drop_keys = Zeroizing::new((0..drops).map(|_| pick(hidden, units)).collect());
    let transpositions = Zeroizing::new((0..transpositions).map(|_| pick(inputs, inputs)).collect());
    let (columns, secret) = (examples.columns.clone(), Secret(Zeroizing::new(protocol::random())));
    let sender = Sender { columns, encoder, windows, transpositions, secret };
    Ok(Agent { sender, drop_keys, weights: Zeroizing::default(), earlier: Vec::new() })
}

struct HiddenLayer<'a> {
    encoder: &'a Encoder,
    transposition: Option<&'a [u16]>,
    window: Window,
    units: &'a [u16],
    /// For each class.
    weights: &'a [f64],
}

impl HiddenLayer<'_> {
    fn moments(&self, examples: &Examples, chosen: &[usize]) -> Moments {
        let mut moments = Moments::new(self.units.len() + 1, examples.columns.classes().len());
        for batch in chosen.chunks(MAX_ROWS) {
            let mut values = Vec::new();
            batch.iter().for_each(|&row| self.encoder.encode(&examples.rows[row], self.transposition, &mut values));
            let sums = self.window.multiply(&values, self.units.iter().map(|&unit| unit.into()));
            let outputs = sums.chunks_exact(self.units.len()).flat_map(|sums| activate(self.encoder.gain, sums));
            let labels: Vec<usize> = batch.iter().map(|&row| examples.labels[row]).collect();
            moments.add(outputs.map(f64::from).collect(), &labels, self.weights);
        }
        moments
    }
}
