//! Models that are never released, and answer queries from the two servers' shares.

use serde::{Deserialize, Serialize};

use super::{Answer, Input, LayerFormat, Reading, Shape};
use crate::fixed::Words;
use crate::fixed::formats::{INPUT, WEIGHT};
use crate::prepare::features::scaled_features;
use crate::{Layout, Settings};

/// The terms on which a job's model stays at the servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keep {
    /// How much each query is told.
    pub answer: Answer,
    /// The rows that each member may ask about, in all. Enough answers would give the model away.
    pub quota: u32,
}

impl Keep {
    /// The shape of a job's model, in the formats in which its holdout was measured.
    pub fn shape(self, layout: &Layout, settings: &Settings) -> Shape {
        let units: Vec<usize> = settings.layers(layout).into_iter().map(|(_, outputs)| outputs).collect();
        let formats = LayerFormat::in_training(settings.activation, units.len());
        let fraction = formats.last().map_or(0, |last| last.bias_shift + WEIGHT.fraction) as i32;
        let reading = Reading::trained(layout, settings.loss);
        let input = Input::Cells { columns: layout.inputs.clone(), fraction: INPUT.fraction };
        Shape { input, units, formats, fraction, reading, answer: self.answer }
    }

    /// Takes the model out of one party's words of a finished job, and leaves zeros in its place. What remains for
    /// members is the scores and a regression label's scaling, without which no answer could be read.
    pub fn withhold(layout: &Layout, settings: &Settings, result: &mut [i64]) -> Words {
        let (features, scaled, weights) = (layout.features(), scaled_features(layout), settings.parameters(layout));
        let places = (0..features).chain(scaled..scaled + features).chain(2 * scaled..2 * scaled + weights);
        let mut model = Words::new(Vec::with_capacity(2 * features + weights));
        model.extend(places.filter_map(|place| result.get_mut(place).map(std::mem::take)));
        model
    }
}
