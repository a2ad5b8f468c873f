//! Queries of published and kept models, against the clear arithmetic.

use std::io;

use backprop::arithmetic::clear::Clear;
use backprop::predict::{self, Answer, Input, Keep, Published};
use backprop::{Activation, Column, Layout, Output, Scaling, Settings};
use network::{FloatLayer, FloatNetwork, RowFormat, fit};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::both;
use crate::kept::{self, Shares};
use crate::published::{answer_query, query};
use crate::{Channel, MemoryChannel};

fn network(widths: &[usize], activations: &[Activation], output: Output) -> FloatNetwork {
    let mut random = StdRng::seed_from_u64(7);
    let mut draw = |count| (0..count).map(|_| random.random_range(-1.5..1.5)).collect();
    let layer = |(index, pair): (usize, &[usize])| FloatLayer {
        weights: draw(pair[0] * pair[1]),
        bias: draw(pair[1]),
        activation: activations.get(index).copied(),
    };
    FloatNetwork { layers: widths.windows(2).enumerate().map(layer).collect(), relu_cap: f64::INFINITY, output }
}

fn published(network: &FloatNetwork, answer: Answer) -> Published {
    fit(network, &RowFormat::Values(vec![[-1.0, 1.0]; network.inputs()]), &[], answer).unwrap().0
}

fn assert_clear_replies(model: &Published, words: &[i64]) {
    let rows = model.shape().count_rows(words).unwrap();
    let (cloud, client) = both(
        |mut channel| answer_query(model, rows, &mut channel),
        |mut channel| query(model.shape(), words, &mut channel),
    );
    assert_eq!(client.unwrap().0, model.predict_clear(words).unwrap());
    cloud.unwrap();
}

#[test]
fn a_published_model_replies_as_in_the_clear_even_at_its_bounds() {
    use Activation::{Relu, Sigmoid, Tanh};
    for (widths, activations, output, answer) in [
        (&[5, 4, 3, 3][..], &[Sigmoid, Relu][..], Output::Softmax, Answer::Probabilities),
        (&[5, 3, 1], &[Tanh], Output::Sigmoid, Answer::Class),
        (&[5, 3, 1], &[Relu], Output::Number, Answer::Probabilities),
    ] {
        let network = network(widths, activations, output);
        let model = published(&network, answer);
        let Input::Values { bits, .. } = model.shape().input else { unreachable!() };
        // For each unit of the first layer, the rows that take it furthest each way.
        let extreme = |unit: usize, sign: f64| {
            network.layers[0].rows().map(move |row| Input::word(sign * row[unit].signum(), [-1.0, 1.0], bits))
        };
        let words: Vec<i64> = (0..widths[1]).flat_map(|unit| extreme(unit, 1.0).chain(extreme(unit, -1.0))).collect();
        assert_clear_replies(&model, &words);
    }
}

#[test]
fn cells_are_standardised_with_the_clouds_secret_scaling() {
    let columns = vec![Column::Number, Column::Category { count: 3 }];
    let scaling = [(1e-4, 3.25), (2.0, 0.5), (2.0, 0.75), (0.0, 0.0)].map(|(scale, offset)| Scaling { scale, offset });
    let network = FloatNetwork { relu_cap: 8.0, ..network(&[4, 3, 3], &[Activation::Relu], Output::Sigmoids) };
    let (model, _) = fit(&network, &RowFormat::Cells(columns, scaling.into()), &[], Answer::Probabilities).unwrap();
    assert_clear_replies(&model, &[1, 1, 65535, 3, 0, 2, 30000, 0]);
}

/// Notes the length of each message that it receives, and hands on each that it sends through `edit`.
struct Tap<F>(MemoryChannel, Vec<usize>, F);

impl<F: FnMut(&mut Vec<u8>) + Send> Channel for Tap<F> {
    fn send(&mut self, mut message: Vec<u8>) -> io::Result<()> {
        (self.2)(&mut message);
        self.0.send(message)
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        self.0.receive().inspect(|message| self.1.push(message.len()))
    }
}

#[test]
fn a_client_receives_as_much_from_any_weights_of_the_same_shape() {
    let model = published(&network(&[3, 2, 2], &[Activation::Sigmoid], Output::Softmax), Answer::Probabilities);
    let zeros = [vec![1], vec![0; model.shape().bytes() - 1]].concat();
    let lengths = [&model, &Published::from_bytes(model.shape().clone(), &zeros).unwrap()].map(|model| {
        let client = |channel| {
            let mut tap = Tap(channel, Vec::new(), |_: &mut Vec<u8>| ());
            query(model.shape(), &[3, -2, 1], &mut tap).unwrap();
            tap.1
        };
        both(|mut channel| answer_query(model, 1, &mut channel).unwrap(), client).1
    });
    assert_eq!(lengths[0], lengths[1]);
}

#[test]
fn a_client_that_sends_noise_cannot_panic_the_cloud() {
    let model = published(&network(&[3, 2, 2], &[Activation::Sigmoid], Output::Softmax), Answer::Probabilities);
    let mut failures = 0;
    for first_spoilt in (0..30).step_by(3) {
        let mut sent = 0;
        let spoil = move |message: &mut Vec<u8>| {
            sent += 1;
            if sent > first_spoilt {
                rand::fill(&mut message[..]);
            }
        };
        let client = |channel| query(model.shape(), &[3, -2, 1], &mut Tap(channel, Vec::new(), spoil)).is_err();
        let (_, failed) = both(|mut channel| answer_query(&model, 1, &mut channel), client);
        failures += usize::from(failed);
    }
    assert!(failures >= 5);
}

#[test]
fn a_kept_model_answers_as_in_the_clear_and_refuses_invalid_cells() {
    let layout = Layout::new(vec![Column::Number, Column::Category { count: 2 }], Column::Category { count: 3 });
    let settings = Settings { hidden: vec![2], ..Settings::default() };
    let shape = &Keep { answer: Answer::Probabilities, quota: 1 }.shape(&layout, &settings);
    let weights = (0..shape.parameters() as i64 - 4).map(|index| index * 37 % 101 - 40);
    let parameters: Vec<i64> = [300, 2048, 9, 4].into_iter().chain(weights).collect();
    let models = kept::split(&parameters);
    let ask = |codes: &[i64]| {
        let rows = kept::split(codes);
        let shares = |side: usize| Shares { shape, model: &models[side], rows: &rows[side] };
        both(
            |mut channel| kept::answer_as_cloud(shares(0), &mut channel),
            |mut channel| kept::answer_as_trust_agent(shares(1), &mut channel),
        )
    };

    let codes = [65535, 1, 1, 2, 0, 0, 40000, 2];
    let clear = predict::run(shape, &mut Clear::new(&[], &mut |_| ()), &parameters, &codes).unwrap();
    let (cloud, trust_agent) = ask(&codes);
    let expected = shape.replies(4, &clear, &vec![0; clear.len()]).unwrap();
    assert_eq!(shape.replies(4, &cloud.unwrap(), &trust_agent.unwrap()).unwrap(), expected);
    assert_ne!(expected[0], expected[1]);
    for invalid in [[5, 3], [-1, 1], [70_000, 1]] {
        let (cloud, trust_agent) = ask(&invalid);
        assert!(cloud.is_err() && trust_agent.unwrap_err().to_string().contains("not valid"), "{invalid:?}");
    }
}
