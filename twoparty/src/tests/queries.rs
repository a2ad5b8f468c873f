//! Queries of published and kept models, against the clear arithmetic.

use std::io;

use backprop::arithmetic::clear::Clear;
use backprop::predict::{self, Answer, Input, Keep, Published, Reply, Shape};
use backprop::{Activation, Column, Layout, Output, Scaling, Settings};
use network::{FloatLayer, FloatNetwork, RowFormat, fit};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::both;
use crate::query::{Inputs, Parameters, answer_as_cloud, answer_as_trust_agent};
use crate::{Channel, Error, MemoryChannel};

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

fn split(words: &[i64], random: &mut StdRng) -> [Vec<i64>; 2] {
    let first: Vec<i64> = words.iter().map(|_| random.random()).collect();
    let second = words.iter().zip(&first).map(|(word, mask)| word.wrapping_sub(*mask)).collect();
    [first, second]
}

fn inputs<'a>(shape: &'a Shape, parameters: Parameters<'a>, rows: &'a [i64]) -> Inputs<'a> {
    Inputs { query: [7; 32], shape, parameters, rows }
}

/// The replies that the two servers' shares of the answers add up to, and the name of their computation.
fn ask(shape: &Shape, [first, second]: [Parameters<'_>; 2], rows: &[Vec<i64>; 2]) -> (Vec<Reply>, [u8; 32]) {
    let (cloud, trust_agent) = both(
        |mut channel| answer_as_cloud(inputs(shape, first, &rows[0]), &mut channel).unwrap(),
        |mut channel| answer_as_trust_agent(inputs(shape, second, &rows[1]), &mut channel).unwrap(),
    );
    assert_eq!(cloud.computation, trust_agent.computation);
    (shape.replies(shape.count_rows(&rows[0]).unwrap(), &cloud.share, &trust_agent.share).unwrap(), cloud.computation)
}

fn ask_published(model: &Published, rows: &[Vec<i64>; 2]) -> Vec<Reply> {
    let zeros = vec![0; model.parameters().len()];
    ask(model.shape(), [model.parameters(), &zeros].map(Parameters::Published), rows).0
}

fn assert_clear_replies(model: &Published, words: &[i64]) {
    let shares = split(words, &mut StdRng::seed_from_u64(1));
    assert_eq!(ask_published(model, &shares), model.predict_clear(words).unwrap());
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
    let (model, _) = fit(&network, &RowFormat::Cells(columns, scaling.into(), 4), &[], Answer::Probabilities).unwrap();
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
fn the_trust_agent_receives_as_much_from_any_weights_of_the_same_shape() {
    let model = published(&network(&[3, 2, 2], &[Activation::Sigmoid], Output::Softmax), Answer::Probabilities);
    let zeros = vec![0; model.parameters().len()];
    let of = |parameters| inputs(model.shape(), Parameters::Published(parameters), &[3, -2, 1]);
    let lengths = [model.parameters(), &zeros].map(|weights| {
        let trust_agent = |channel| {
            let mut tap = Tap(channel, Vec::new(), |_: &mut Vec<u8>| ());
            answer_as_trust_agent(of(&zeros), &mut tap).unwrap();
            tap.1
        };
        both(|mut channel| answer_as_cloud(of(weights), &mut channel).unwrap(), trust_agent).1
    });
    assert_eq!(lengths[0], lengths[1]);
}

#[test]
fn a_link_that_carries_noise_cannot_panic_a_server() {
    let model = published(&network(&[3, 2, 2], &[Activation::Sigmoid], Output::Softmax), Answer::Probabilities);
    let own = inputs(model.shape(), Parameters::Published(model.parameters()), &[3, -2, 1]);
    let mut failures = 0;
    for first_spoilt in (0..40).step_by(4) {
        let mut sent = 0;
        let spoil = move |message: &mut Vec<u8>| {
            sent += 1;
            if sent > first_spoilt {
                rand::fill(&mut message[..]);
            }
        };
        let trust_agent = |channel| answer_as_trust_agent(own, &mut Tap(channel, Vec::new(), spoil)).is_err();
        failures += usize::from(both(|mut channel| answer_as_cloud(own, &mut channel).is_err(), trust_agent).0);
    }
    assert!(failures >= 4, "{failures}");
}

#[test]
fn arbitrary_shares_get_the_answers_to_valid_rows() {
    // With one input, every answer that an honest client could get can be listed.
    let model = published(&network(&[1, 1], &[], Output::Number), Answer::Probabilities);
    let (valid, random) = (model.shape().input.range(), &mut StdRng::seed_from_u64(2));
    let honest = model.predict_clear(&Vec::from_iter(valid.min..=valid.max)).unwrap();
    let arbitrary = [(); 2].map(|()| (0..model.shape().batch()).map(|_| random.random()).collect());
    let extreme = [vec![i64::MAX, i64::MIN, -1, 0], vec![i64::MAX, i64::MIN, -1, i64::MIN]];
    let near = split(&[valid.min - 1, valid.max + 1, 2 * valid.min, 2 * valid.max, 1 << 40], random);
    for shares in [arbitrary, extreme, near] {
        let replies = ask_published(&model, &shares);
        assert!(replies.iter().all(|reply| honest.contains(reply)), "{replies:?}");
    }
    assert_eq!(ask_published(&model, &split(&[valid.max + 1], random)), honest[honest.len() - 1..]);
}

fn kept_model() -> (Shape, Vec<i64>) {
    let layout = Layout::new(vec![Column::Number, Column::Category { count: 2 }], Column::Category { count: 3 });
    let settings = Settings { hidden: vec![2], ..Settings::default() };
    let shape = Keep { answer: Answer::Probabilities, quota: 1 }.shape(&layout, &settings);
    let weights = (0..shape.parameters() as i64 - 4).map(|index| index * 37 % 101 - 40);
    (shape, [300, 2048, 9, 4].into_iter().chain(weights).collect())
}

#[test]
fn a_kept_model_answers_as_in_the_clear_and_takes_an_unknown_category_for_its_last() {
    let ((shape, parameters), random) = (kept_model(), &mut StdRng::seed_from_u64(3));
    let shares = split(&parameters, random);
    let model = [0, 1].map(|side| Parameters::Kept { share: &shares[side], run: b"one" });
    let valid = [65535, 1, 1, 2, 0, 0, 40000, 2, 5, 2];
    let clear = predict::run(&shape, &mut Clear::new(&[], &mut |_| ()), &parameters, &valid).unwrap();
    let expected = shape.replies(5, &clear, &vec![0; clear.len()]).unwrap();
    assert_ne!(expected[0], expected[1]);

    let (replies, computation) = ask(&shape, model, &split(&valid, random));
    let (clamped, other) = ask(&shape, model, &split(&[65535, 1, 1, 3, 0, 0, 40000, 65535, 5, 9], random));
    assert_eq!((&replies, &clamped), (&expected, &expected));
    assert_ne!(computation, other);
}

#[test]
fn shares_of_different_runs_or_queries_are_refused() {
    let (shape, share) = kept_model();
    let of = |run: &'static [u8]| inputs(&shape, Parameters::Kept { share: &share, run }, &[1, 1]);
    let refusals = |cloud, trust_agent| {
        both(
            |mut channel| answer_as_cloud(cloud, &mut channel).err(),
            |mut channel| answer_as_trust_agent(trust_agent, &mut channel).err(),
        )
    };
    assert!(matches!(refusals(of(b"one"), of(b"two")), (Some(Error::OtherRun), Some(Error::OtherRun))));
    let other_query = Inputs { query: [8; 32], ..of(b"one") };
    assert!(matches!(refusals(of(b"one"), other_query), (Some(Error::Mismatch), Some(Error::Mismatch))));
}
