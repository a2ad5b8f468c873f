//! The guarantee, tried on whole jobs in the clear arithmetic.

mod attacks;
mod audit;
mod ledger;
mod overlap;
pub(super) mod replay;
mod timing;

use super::NoiseSeed;
use crate::{Join, Layout, Network, Program, Pseudonym, Settings, train_clear};

/// One owner's rows, each with its pseudonym and a code for every column.
type Upload = Vec<(Pseudonym, Vec<u16>)>;

fn pseudonym(person: usize, row: usize) -> Pseudonym {
    ((person as u128) << 32 | row as u128).to_be_bytes()
}

/// An upload in which each row is another person.
fn upload(rows: impl IntoIterator<Item = Vec<u16>>) -> Upload {
    rows.into_iter().enumerate().map(|(person, row)| (pseudonym(person, 0), row)).collect()
}

fn seed(number: u64) -> NoiseSeed {
    NoiseSeed::from_bytes(blake3::hash(&number.to_le_bytes()).into())
}

fn program(layout: &Layout, settings: &Settings, uploads: &[Upload]) -> Program {
    let columns = Vec::from_iter(0..=layout.inputs.len());
    let pseudonyms: Vec<Vec<Pseudonym>> = uploads.iter().map(|rows| rows.iter().map(|row| row.0).collect()).collect();
    let listed = Vec::from_iter(pseudonyms.iter().map(|rows| (&columns[..], &rows[..])));
    Program::new(layout.clone(), settings.clone(), Join::new(layout, settings, &listed).unwrap()).unwrap()
}

fn codes(uploads: &[Upload]) -> Vec<Vec<u16>> {
    uploads.iter().map(|rows| rows.iter().flat_map(|row| row.1.iter().copied()).collect()).collect()
}

fn train(program: &Program, uploads: &[Upload], seeds: &[NoiseSeed]) -> Network {
    train_clear(program, &codes(uploads), seeds, &mut |_| ()).unwrap().network
}

/// The first output of a ReLU network for standardised inputs.
fn output(network: &Network, inputs: &[f64]) -> f64 {
    let mut values = inputs.to_vec();
    for (index, layer) in network.layers.iter().enumerate() {
        let input = |at: usize| if index == 0 { values[at] } else { values[at].clamp(0.0, 8.0) };
        let terms =
            |unit| (0..layer.inputs).map(move |at| input(at) * f64::from(layer.weights[at * layer.outputs + unit]));
        values = (0..layer.outputs).map(|unit| terms(unit).sum::<f64>() + f64::from(layer.bias[unit])).collect();
    }
    values[0]
}
