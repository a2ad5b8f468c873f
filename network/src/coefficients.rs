//! The coefficients of a model without hidden layers, in its columns' own units.

use backprop::{Doubt, Feature, Inference, Layer, MAX_NEWTON_WEIGHTS, Optimizer, Outcome, Output, Scaling, Settings};
use serde::Serialize;
use table::{Column, Schema};

use crate::Grid;

/// The name of the first coefficient.
pub const INTERCEPT: &str = "(intercept)";

/// What a model's output gains for one unit of a number, or for one category against its column's reference level.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Coefficient {
    /// [`INTERCEPT`], a column's name, or `column=category`.
    pub name: String,
    /// In the label's units, or in log odds. `None` if the rows say nothing of it.
    pub estimate: Option<f64>,
    /// `None` if there is none to rely on. Its own note or those of the table then say why.
    pub standard_error: Option<f64>,
    /// The 95% interval of the estimate.
    pub interval: Option<[f64; 2]>,
    /// For two classes: what it multiplies the odds by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub odds_ratio: Option<f64>,
    /// The 95% interval of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub odds_ratio_interval: Option<[f64; 2]>,
    /// The category that it is measured against.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// A few words on what is wrong with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
}

/// A model's coefficients, and what their reader must know.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Coefficients {
    /// The intercept, and then the columns in the schema's order.
    pub coefficients: Vec<Coefficient>,
    /// Whole sentences.
    #[serde(rename = "coefficient_notes")]
    pub notes: Vec<String>,
}

/// A coefficient as a sum of weights, each times its factor. The first is the intercept's.
struct Contrast {
    name: String,
    reference: Option<String>,
    factors: Vec<(usize, f64)>,
}

/// One input of the network, with its position among the weights.
#[derive(Clone, Copy)]
struct Input {
    weight: usize,
    feature: Feature,
    scaling: Scaling,
    /// Its values for an indicator of 0 and of 1.
    ends: [f64; 2],
}

impl Input {
    fn rise(self, sign: f64) -> (usize, f64) {
        (self.weight, sign * (self.ends[1] - self.ends[0]))
    }
}

/// A column's coefficients. It adds its inputs to the `intercept` as they are at zero or at the reference level.
fn contrasts_of(
    Column { name, kind, .. }: &Column,
    inputs: &[Input],
    inference: Option<&Inference>,
    intercept: &mut Vec<(usize, f64)>,
) -> Vec<Contrast> {
    let categories = kind.categories();
    let occurs = |input: &Input| input.scaling.scale != 0.0;
    let is_reference = |input: &&Input| inference.map_or(occurs(input), |known| known.is_reference(input.weight));
    // Two categories have one indicator, which is the second's.
    let reference = inputs.iter().find(is_reference).filter(|_| categories.len() > 2);
    let reference_name = match reference.map(|input| input.feature) {
        Some(Feature::Category(index)) => categories.get(usize::from(index)),
        _ => categories.first(),
    };
    let mut contrasts = Vec::new();
    for input in inputs {
        let (Scaling { scale, offset }, is_reference) =
            (input.scaling, reference.is_some_and(|reference| reference.weight == input.weight));
        let (mut at_zero, mut factors) = (input.ends[usize::from(is_reference)], vec![input.rise(1.0)]);
        let name = match (input.feature, kind.axis()) {
            (Feature::Position, Some(axis)) => {
                at_zero = -axis.origin / axis.step * scale - offset;
                factors = vec![(input.weight, scale / axis.step)];
                axis.log_above.map_or(name.clone(), |size| format!("asinh({name} / {size})"))
            }
            (Feature::Category(_), _) if matches!(categories[..], ["0", "1"] | ["false", "true"]) => name.clone(),
            (Feature::Category(index), _) => format!("{name}={}", categories[usize::from(index)]),
            _ => format!("{name} is empty"),
        };
        intercept.push((input.weight, at_zero));
        if !is_reference && (occurs(input) || reference.is_none()) {
            factors.extend(reference.map(|reference| reference.rise(-1.0)));
            contrasts.push(Contrast { name, reference: reference_name.map(|&name| name.into()), factors });
        }
    }
    contrasts
}

/// The intercept and the weights that the coefficients are for, or `None` for a kind of output that has none.
fn weights(layer: &Layer, output: Output) -> Option<Vec<f64>> {
    let of_last = |outputs: &[f32]| {
        let against = if output == Output::Softmax { outputs[0] } else { 0.0 };
        f64::from(outputs[outputs.len() - 1]) - f64::from(against)
    };
    matches!(output, Output::Number | Output::Sigmoid | Output::Softmax | Output::Sigmoids)
        .then(|| [&layer.bias[..]].into_iter().chain(layer.weights.chunks(layer.outputs)).map(of_last).collect())
}

/// A few words for a coefficient's row, and a sentence for under the table.
fn explain(doubt: Doubt) -> (&'static str, &'static str) {
    match doubt {
        Doubt::Aliased => (
            "aliased",
            "An aliased column is constant, has too few values, or follows almost wholly from those above it. \
             It is left out of the model.",
        ),
        Doubt::Collinear => (
            "collinear",
            "Collinear columns follow so nearly from each other that their errors cannot be worked out. Leave one out.",
        ),
        Doubt::Separated => (
            "separates",
            "A coefficient that separates the classes still grows with each epoch, so its size means nothing. \
             Merge rare categories, or set a penalty.",
        ),
        Doubt::NotConverged => (
            "not converged",
            "The fit has not converged, so do not quote it. Give it more epochs, or a penalty if the columns \
             separate the classes.",
        ),
        Doubt::TooFewRows => ("too few rows", "There are too few rows for so many columns to have standard errors."),
    }
}

/// What the coefficients stand for.
fn meaning(schema: &Schema, output: Output) -> String {
    let (label, classes) = (&schema.label().name, schema.label().kind.categories());
    match (output, &classes[..]) {
        (Output::Sigmoid | Output::Softmax, [first, .., last]) => {
            format!("Estimates are log odds of {label} being {last} and not {first}, for one unit of each column.")
        }
        (_, [.., last]) => format!("Estimates are log odds of {label} being {last}, for one unit of each column."),
        _ => format!("Estimates are in units of {label}, for one unit of each column."),
    }
}

/// How the fit differs from a textbook's.
fn method(schema: &Schema, settings: &Settings) -> impl Iterator<Item = String> {
    let layout = schema.layout();
    let is_newton = settings.uses_newton(&layout);
    let l2 = if is_newton { settings.newton_penalty(&layout) } else { settings.l2.unwrap_or(0.0) };
    let penalty = format!("The estimates are penalised, with l2 = {l2}. The textbook fit has l2 = 0.");
    let reason = match settings.epsilon {
        Some(_) => "clipping and noise move the estimates by more than such errors would show".into(),
        None if Settings { optimizer: Optimizer::Newton, ..settings.clone() }.uses_newton(&layout) => {
            "they need Newton's method, which the chosen optimiser, epochs, rate, loss, stop or class weights rule out"
                .into()
        }
        None => format!(
            "they need Newton's method, which fits two classes or a number with up to {MAX_NEWTON_WEIGHTS} weights"
        ),
    };
    let descent = [
        format!("There are no standard errors, since {reason}."),
        "The estimates are those of gradient descent, for values within 4 standard deviations of their mean.".into(),
    ];
    (l2 > 0.0).then_some(penalty).into_iter().chain(descent.into_iter().filter(move |_| !is_newton))
}

impl Coefficients {
    /// `None` for a model that has hidden layers, that the servers keep, or that gives risks by horizons.
    pub fn new(schema: &Schema, settings: &Settings, outcome: &Outcome) -> Option<Self> {
        let (network, inference) = (&outcome.network, outcome.inference.as_ref());
        let ([layer], None, None) = (&network.layers[..], settings.keep, &settings.survival) else { return None };
        let weights = weights(layer, network.output)?;
        let label_units = schema.label().kind.axis().zip(network.label_scaling);
        let (gain, offset) = label_units.map_or((1.0, 0.0), |(axis, scaling)| axis.units(scaling));

        let mut scalings = (1..).zip(&network.scaling);
        let (mut intercept, mut contrasts) = (vec![(0, 1.0)], Vec::new());
        for (column, layout) in schema.inputs().iter().zip(schema.layout().inputs) {
            let input = |(feature, (weight, &scaling)): (Feature, (usize, &Scaling))| {
                let ends = [0.0, 1.0].map(|value| scaling.apply(Some(value), network.feature_limit));
                Input { weight, feature, scaling, ends }
            };
            let inputs: Vec<Input> = layout.features().into_iter().zip(&mut scalings).map(input).collect();
            contrasts.extend(contrasts_of(column, &inputs, inference, &mut intercept));
        }
        contrasts.insert(0, Contrast { name: INTERCEPT.into(), reference: None, factors: intercept });

        let mut doubts = std::collections::BTreeSet::new();
        let coefficient = |(index, Contrast { name, reference, factors }): (usize, Contrast)| {
            let mut all = vec![0.0; weights.len()];
            factors.into_iter().for_each(|(weight, factor)| all[weight] += gain * factor);
            let sum: f64 = all.iter().zip(&weights).map(|(factor, weight)| factor * weight).sum();
            let error = inference.map(|inference| inference.standard_error(&all));
            let doubt = error.and_then(Result::err);
            doubts.extend(doubt);
            let estimate = (doubt != Some(Doubt::Aliased)).then_some(sum + if index == 0 { offset } else { 0.0 });
            let standard_error = error.and_then(Result::ok);
            let margin = standard_error.zip(inference).map(|(error, inference)| error * inference.interval_width());
            let interval = estimate.zip(margin).map(|(estimate, margin)| [estimate - margin, estimate + margin]);
            let has_odds = network.output == Output::Sigmoid && index > 0 && doubt.is_none();
            Coefficient {
                name,
                estimate,
                standard_error,
                interval,
                odds_ratio: estimate.filter(|_| has_odds).map(libm::exp),
                odds_ratio_interval: interval.filter(|_| has_odds).map(|ends| ends.map(libm::exp)),
                reference,
                note: doubt.map(|doubt| explain(doubt).0),
            }
        };
        let coefficients = contrasts.into_iter().enumerate().map(coefficient).collect();
        let mut notes = vec![meaning(schema, network.output)];
        notes.extend(method(schema, settings));
        notes.extend(doubts.into_iter().map(|doubt| explain(doubt).1.into()));
        if inference.is_some() && schema.layout().rows_per_person > 1 {
            notes.push("The errors take rows to be independent, so they are too small if a person has several.".into());
        }
        Some(Self { coefficients, notes })
    }

    /// The table in words. No column is wholly blank.
    pub fn grid(&self) -> Grid {
        let has_odds = self.coefficients.iter().any(|own| own.odds_ratio.is_some());
        let row = |own: &Coefficient| {
            let [estimate, error, odds] =
                [own.estimate, own.standard_error, own.odds_ratio].map(|value| value.map(digits).unwrap_or_default());
            let interval = if has_odds { own.odds_ratio_interval } else { own.interval };
            let interval = interval.map(|ends| ends.map(digits).join(" to ")).unwrap_or_default();
            let reference = own.reference.clone().unwrap_or_default();
            [own.name.clone(), reference, estimate, error, odds, interval, own.note.unwrap_or_default().into()]
        };
        let headings = ["Term", "Against", "Estimate", "Standard error", "Odds ratio", "95% interval", "Note"];
        let rows = Vec::from_iter(self.coefficients.iter().map(row));
        let used = Vec::from_iter((0..headings.len()).filter(|&at| rows.iter().any(|row| !row[at].is_empty())));
        let cut = |row: &[String; 7]| used.iter().map(|&at| row[at].clone()).collect();
        let (header, rows) = (cut(&headings.map(String::from)), rows.iter().map(cut).collect());
        Grid { title: "Coefficients".into(), header, rows, notes: self.notes.clone() }
    }
}

/// Four significant digits.
fn digits(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size @ 1e-4..1e7 => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.3e}"),
    }
}
