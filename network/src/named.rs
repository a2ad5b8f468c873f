//! Any model as plain layers over the columns of a file.

use backprop::predict::{Entry, Field, NumberTerm, Term, Unlisted};
use backprop::{Feature, Scaling};
use table::{Categories, Column};

use crate::{FloatLayer, FloatNetwork, Model, Prediction};

/// Layers in floating point whose inputs are made from columns, in those columns' own units.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedNetwork {
    /// The layers. A regression's outputs are in its label's units.
    pub network: FloatNetwork,
    /// The columns. Their terms, in order, are the first layer's inputs.
    pub fields: Vec<Field>,
    /// The name of each class; none in a regression.
    pub classes: Vec<String>,
    /// Whether the model tells the likeliest class alone, since its scores are no logits.
    pub tells_only_class: bool,
}

/// An input of a layer as a constant plus multiples of terms, which are given by their index among all terms.
pub(crate) struct Blend {
    pub constant: f64,
    pub factors: Vec<(usize, f64)>,
}

impl FloatLayer {
    /// The same layer over so many `terms`, of which each of its present inputs is a blend.
    pub(crate) fn over(&self, terms: usize, inputs: &[Blend]) -> Self {
        let units = self.bias.len();
        let mut weights = vec![0.0; terms * units];
        for (blend, row) in inputs.iter().zip(self.rows()) {
            for &(term, factor) in &blend.factors {
                weights[term * units..].iter_mut().zip(row).for_each(|(sum, weight)| *sum += factor * weight);
            }
        }
        let bias = self.sums(&inputs.iter().map(|blend| blend.constant).collect::<Vec<_>>());
        Self { weights, bias, activation: self.activation }
    }
}

impl NamedNetwork {
    /// Whether the fields have names. If not, they are a file's columns in order.
    pub fn has_names(&self) -> bool {
        self.fields.iter().all(|field| !field.name.is_empty())
    }

    /// The first layer's inputs for a row with an entry for each field.
    pub fn inputs(&self, row: &[Entry]) -> Vec<f64> {
        self.fields.iter().zip(row).flat_map(|(field, &entry)| field.inputs(entry)).collect()
    }

    /// What the model says of such a row.
    pub fn predict(&self, row: &[Entry]) -> Prediction {
        let mut prediction = self.network.predict(&self.inputs(row)).into();
        if let (Prediction::Class { probabilities, .. }, true) = (&mut prediction, self.tells_only_class) {
            probabilities.clear();
        }
        prediction
    }
}

fn field_of(column: &Column, terms: Vec<Term>) -> Field {
    let unlisted = match column.kind.axis() {
        Some(_) => Unlisted::Taken,
        None => Categories::new(column).other().map_or(Unlisted::Empty, Unlisted::CountsAs),
    };
    Field { name: column.name.clone(), terms, takes_empty: true, unlisted }
}

impl Model {
    /// The model over its schema's inputs, in their order. A category's term has the index of that category.
    pub fn named(&self) -> NamedNetwork {
        let mut scaling =
            self.centre.iter().zip(&self.scale).map(|(&centre, &scale)| (f64::from(centre), f64::from(scale)));
        let (mut fields, mut blends, mut first) = (Vec::new(), Vec::new(), 0);
        for (column, origin) in self.schema.inputs().iter().zip(&self.origins) {
            let mut terms: Vec<Term> = column.kind.categories().into_iter().map(|c| Term::Category(c.into())).collect();
            let mut has_empty = false;
            for (feature, (centre, scale)) in column.layout().features().into_iter().zip(&mut scaling) {
                let standardised =
                    |value: f64| Scaling { scale, offset: centre * scale }.apply(Some(value), self.feature_limit);
                let (off, on) = (standardised(0.0), standardised(1.0));
                has_empty |= feature != Feature::Position;
                blends.push(match feature {
                    Feature::Position => {
                        let mean = centre + origin.unwrap_or(0.0);
                        let reach = if scale == 0.0 { 0.0 } else { self.feature_limit as f64 / scale.abs() };
                        terms.push(Term::Number(NumberTerm {
                            log_above: column.kind.axis().and_then(|axis| axis.log_above),
                            limits: Some([mean - reach, mean + reach]),
                            when_empty: mean,
                        }));
                        Blend { constant: -mean * scale, factors: vec![(first, scale)] }
                    }
                    // The term for an empty cell comes last. It brings a category's input to its mean, which is 0.
                    Feature::Category(index) => Blend {
                        constant: off,
                        factors: vec![(first + usize::from(index), on - off), (first + terms.len(), -off)],
                    },
                    Feature::Empty => Blend { constant: off, factors: vec![(first + terms.len(), on - off)] },
                });
            }
            terms.extend(has_empty.then_some(Term::Empty));
            first += terms.len();
            fields.push(field_of(column, terms));
        }
        let mut network = self.float_network();
        network.layers[0] = network.layers[0].over(first, &blends);
        let classes = self.schema.label().kind.categories().into_iter().map(String::from).collect();
        NamedNetwork { network, fields, classes, tells_only_class: false }
    }
}
