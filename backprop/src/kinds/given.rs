//! The model that an `evaluate` or `score` job applies. Neither server sees its parameters.
//!
//! The proposer may be hostile, so every word that it supplies is clamped on shares before use. Whatever the words are,
//! each row then moves the result by no more than its noise allows for.

use serde::{Deserialize, Serialize};

use super::dense::{Dense, DenseParameters};
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::to_fixed;
use crate::fixed::{Matrix, Range, Words};
use crate::network::layers::Sums;
use crate::network::readout::{GAIN, GAINS, LabelUnits, Readout};
use crate::predict::{Input, Shape};
use crate::prepare::open::Cells;
use crate::{Error, Layout, Output, Program, Result};

/// The words of a regression's gain and offset, which come before all others.
const LABEL_WORDS: usize = 2;
const LABEL_OFFSETS: Range = Range::around_zero(1 << 30);

/// What is public of the model of an `evaluate` or `score` job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum GivenModel {
    /// The proposer has the model, and gives each server a share.
    Sealed {
        /// Its layers.
        network: Dense,
        /// The SHA-256 of its file in hexadecimal, as the proposer states it.
        sha256: String,
    },
    /// The servers keep it from an earlier job of the study.
    Kept {
        /// Its layers.
        shape: Shape,
        /// That job's ID.
        job: String,
    },
}

/// One party's words of a given model: those from the proposer, and then any that it keeps itself.
#[derive(Clone, Default, PartialEq)]
pub struct ModelWords(pub Words);

impl ModelWords {
    /// Every honest word is in this range. A server must cut its shares down to it, which leaves any others within
    /// [`Self::CUT`].
    pub const RANGE: Range = Range::new(-(1 << 47), (1 << 47) - 1);
    /// All that the program assumes of a word.
    pub const CUT: Range = Range::around_zero(1 << 50);

    /// The first words of a model. A regression's output times `gain`, plus `offset`, is a code of its label.
    pub fn of_label(gain: f64, offset: f64) -> Self {
        Self(vec![to_fixed(gain, GAIN), to_fixed(offset, 0)].into())
    }
}

impl std::fmt::Debug for ModelWords {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ModelWords({})", self.0.len())
    }
}

/// A model's words, each within its range.
pub struct Parameters {
    label_units: LabelUnits,
    /// `None` for a kept model, whose words come from training and need no clamp.
    dense: Option<DenseParameters>,
    kept: Words,
}

/// A model's last sums for a block.
pub struct Applied<'a> {
    pub output: Output,
    pub sums: Sums,
    /// 1 for each row that has all the cells that the model needs.
    pub is_complete: Matrix,
    pub label_units: &'a LabelUnits,
}

impl Applied<'_> {
    pub fn readout(&self, calc: &mut Calculator<'_>) -> Result<Readout> {
        match self.output {
            Output::Number => self.label_units.codes(calc, &self.sums).map(Readout::Codes),
            output => Readout::of_classes(calc, output, &self.sums),
        }
    }
}

impl GivenModel {
    /// What its last sums mean.
    pub fn output(&self) -> Output {
        match self {
            Self::Sealed { network, .. } => network.output,
            Self::Kept { shape, .. } => shape.output,
        }
    }

    /// How many words the proposer supplies.
    pub fn sealed_words(&self, layout: &Layout) -> usize {
        LABEL_WORDS + if let Self::Sealed { network, .. } = self { network.words(layout) } else { 0 }
    }

    pub(crate) fn words(&self, layout: &Layout) -> usize {
        self.sealed_words(layout) + if let Self::Kept { shape, .. } = self { shape.parameters() } else { 0 }
    }

    pub(crate) fn check(&self, layout: &Layout) -> Result<()> {
        let (name, fits) = match self {
            Self::Sealed { network, sha256 } => (sha256, network.check(layout).map(|()| true)?),
            Self::Kept { shape, job } => {
                shape.check()?;
                let reads_all = matches!(&shape.input, Input::Cells { columns, .. } if *columns == layout.inputs);
                (job, reads_all && shape.outputs() == layout.label.feature_count() && shape.fraction >= 0)
            }
        };
        let predicts_label = match layout.classes() {
            0 => self.output() == Output::Number,
            2 => self.output() == Output::Sigmoid,
            _ => matches!(self.output(), Output::Softmax | Output::Sigmoids),
        };
        let is_named = name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        if fits && predicts_label && is_named {
            Ok(())
        } else {
            Err(Error::Malformed("model: it does not fit the schema"))
        }
    }

    pub(crate) fn admit(
        &self,
        calc: &mut Calculator<'_>,
        Program { layout, model, .. }: &Program,
    ) -> Result<Parameters> {
        if model.0.len() != self.words(layout) {
            return Err(Error::Malformed("model: its weights do not fit its shape"));
        }
        let (sealed, kept) = model.0.split_at(self.sealed_words(layout));
        let sealed = Matrix::new(1, sealed.len(), ModelWords::CUT, sealed.to_vec());
        let (gain, offset) = (sealed.part(0, 1, 1), sealed.part(1, 1, 1));
        let label_units = LabelUnits { gain: calc.clamp(&gain, GAINS)?, offset: calc.clamp(&offset, LABEL_OFFSETS)? };
        let dense = match self {
            Self::Sealed { network, .. } => {
                Some(network.admit(calc, layout, &sealed.pick_columns(LABEL_WORDS..sealed.columns()))?)
            }
            Self::Kept { .. } => None,
        };
        Ok(Parameters { label_units, dense, kept: kept.to_vec().into() })
    }

    pub(crate) fn apply<'a>(
        &self,
        calc: &mut Calculator<'_>,
        layout: &Layout,
        Parameters { label_units, dense, kept }: &'a Parameters,
        block: usize,
        cells: &Cells,
    ) -> Result<Applied<'a>> {
        let (sums, needs) = match (self, dense) {
            (Self::Sealed { network, .. }, Some(dense)) => {
                (network.sums(calc, layout, dense, cells)?, &network.needs[..])
            }
            (Self::Kept { shape, .. }, _) => {
                let values = shape.sums_of_cells(calc, &format!("block/{block}"), kept, cells)?;
                (Sums { values, fraction: shape.fraction as u32 }, &[][..])
            }
            (Self::Sealed { .. }, None) => return Err(Error::Malformed("model")),
        };
        let filled = cells.present.pick_columns(needs.iter().copied()).row_sums();
        let [is_complete] = calc.at_least(&filled, [needs.len() as i64])?;
        Ok(Applied { output: self.output(), sums, is_complete, label_units })
    }
}
