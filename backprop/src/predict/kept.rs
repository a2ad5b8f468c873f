//! Models that are never released, and answer queries from the two servers' shares.

use super::{Input, Keep, LayerFormat, Shape};
use crate::fixed::formats::{INPUT, WEIGHT};
use crate::regression::formats::VALUE;
use crate::{Layout, Output, Settings};

impl Keep {
    /// The shape of a job's model, in the formats in which its holdout was measured.
    pub fn shape(self, layout: &Layout, settings: &Settings) -> Shape {
        let units: Vec<usize> = settings.layers(layout).into_iter().map(|(_, outputs)| outputs).collect();
        let formats = LayerFormat::in_training(settings.activation, units.len());
        let fraction = formats.last().map_or(0, |last| last.bias_shift + WEIGHT.fraction) as i32;
        let output = Output::trained(layout, settings.loss);
        let (format, fraction) =
            if settings.uses_newton(layout) { (VALUE, VALUE.fraction as i32) } else { (INPUT, fraction) };
        let input = Input::Cells { columns: layout.inputs.clone(), fraction: format.fraction, limit: format.limit };
        Shape { input, units, formats, fraction, finer: Vec::new(), output, answer: self.answer }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arithmetic::clear::Clear;
    use crate::predict::{Answer, Reply, run};
    use crate::{Column, Divided, Join, Outcome, Program};

    #[test]
    fn a_kept_model_scores_its_holdout_as_training_did_and_leaves_no_weight_behind() {
        let layout = Layout::new(vec![Column::Number, Column::Category { count: 3 }], Column::Category { count: 2 });
        let row =
            |row: u16| [1 + row * 73 % 200, row % 4, 1 + u16::from(row * 73 % 200 + 30 * (row % 4) + row % 50 > 170)];
        let cells: Vec<u16> = (0..200).flat_map(row).collect();
        let keep = Keep { answer: Answer::Class, quota: 1 };
        let settings = Settings { keep: Some(keep), ..Settings::default() };
        let program = Program::new(layout.clone(), settings.clone(), Join::whole(&layout, 200)).unwrap();
        let (uploads, mut ignore) = ([cells], |_| ());
        let mut clear = Clear::new(&uploads, &mut ignore);
        let Divided { released: result, kept } = crate::run(&program, &mut clear, &[]).unwrap().divide(&settings);

        let outcome = Outcome::from_shares(&layout, &settings, &result, &vec![0; result.len()]).unwrap();
        assert!(outcome.network.layers.iter().all(|layer| layer.weights.iter().chain(&layer.bias).all(|&w| w == 0.0)));
        assert!(outcome.network.scaling.iter().all(|scaling| (scaling.scale, scaling.offset) == (0.0, 0.0)));

        let shape = keep.shape(&layout, &settings);
        let codes: Vec<i64> = (160..200).flat_map(|index| [row(index)[0], row(index)[1]]).map(i64::from).collect();
        let words = run(&shape, &mut clear, &kept.unwrap(), &codes).unwrap();
        let mut confusion = vec![vec![0; 2]; 2];
        for (index, reply) in (160..).zip(shape.replies(40, &words, &vec![0; words.len()]).unwrap()) {
            let Reply::Class { index: predicted, probabilities } = reply else { unreachable!() };
            assert!(probabilities.is_empty());
            confusion[usize::from(row(index)[2]) - 1][predicted] += 1;
        }
        assert_eq!(confusion, outcome.holdout.unwrap().confusion);
    }
}
