//! What a graph's last sums mean.

use backprop::{Activation, Output};

use super::chain::Chain;
use super::error::{ImportError, Result, refuse};
use crate::FloatLayer;

/// What a network's outputs are, where its graph does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// A regression's numbers.
    Numbers,
    /// The logits of classes, of which one is true. A single output is the logit of the second of two.
    Logits,
    /// The logits of labels, of which any number may be true.
    Labels,
}

/// A chain that ends in plain sums, and what the graph makes of them.
#[derive(Clone)]
pub struct Ending {
    pub sums: Chain,
    /// `None` if it makes no probabilities.
    pub output: Option<Output>,
}

impl Ending {
    pub fn new(sums: &Chain, output: Option<Output>) -> Result<Self> {
        Ok(Self { sums: sums.clone().settled()?, output })
    }

    /// Reads a last sigmoid as probabilities.
    pub fn of(chain: &Chain) -> Result<Self> {
        let output = if chain.width() == 1 { Output::Sigmoid } else { Output::Independent };
        chain.logits().map_or_else(|| Self::new(chain, None), |logits| Self::new(&logits, Some(output)))
    }

    /// The one among a graph's outputs that tells the most. The others must lie on the way to it.
    pub fn fullest(endings: &[Self]) -> Result<Self> {
        let detail = |own: &&Self| {
            (own.sums.route.len(), own.output.is_some(), own.output.is_some_and(|own| own != Output::Independent))
        };
        let Some(fullest) = endings.iter().max_by_key(detail) else {
            return refuse("its last layer is not among its outputs");
        };
        let is_on_the_way = |own: &Self| match fullest.sums.route.strip_prefix(&own.sums.route[..]) {
            Some([]) => own.sums.is_same(&fullest.sums),
            rest => rest.is_some(),
        };
        if endings.iter().all(is_on_the_way) {
            Ok(fullest.clone())
        } else {
            refuse("it has several heads; export a model for each")
        }
    }

    /// The layers, and what their sums mean. `meaning` settles what the graph leaves open.
    pub fn into_layers(self, meaning: Option<Meaning>) -> Result<(Vec<FloatLayer>, Output)> {
        let Self { mut sums, output } = self;
        let is_single = sums.width() == 1;
        let output = match (output, meaning) {
            (Some(Output::Sigmoid | Output::Independent), Some(Meaning::Numbers)) => {
                sums = sums.activated(Activation::Sigmoid)?.settled()?;
                Output::Number
            }
            (Some(_), Some(Meaning::Numbers)) => return refuse("its outputs are probabilities, not a regression's"),
            (Some(output), _) => output,
            (None, Some(Meaning::Logits | Meaning::Labels)) if is_single => Output::Sigmoid,
            (None, Some(Meaning::Logits)) => Output::Softmax,
            (None, Some(Meaning::Labels)) => Output::Independent,
            (None, None) if !is_single => return Err(ImportError::UnknownMeaning(sums.width())),
            (None, _) => Output::Number,
        };
        if matches!(output, Output::Softmax | Output::Sigmoids) && !sums.axes.is_along(-1) && !sums.axes.is_along(1) {
            return refuse("it reshapes its outputs into several groups; export a model for each");
        }
        let mut layers = sums.into_layers();
        let is_sigmoid = matches!(output, Output::Independent | Output::Sigmoids);
        if let Some(last) = layers.last_mut().filter(|last| is_sigmoid && is_mirrored(last)) {
            (last.weights, last.bias) = (last.rows().map(|row| row[1]).collect(), vec![last.bias[1]]);
            return Ok((layers, Output::Sigmoid));
        }
        Ok((layers, output))
    }
}

/// Whether a layer has two sums of opposite signs, as scikit-learn writes the one logit of a logistic regression.
fn is_mirrored(layer: &FloatLayer) -> bool {
    layer.rows().chain([&layer.bias[..]]).all(|row| matches!(row, [first, second] if *first == -second))
}
