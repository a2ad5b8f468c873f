//! Fitting an imported model: its public ranges and columns, and then its precision.

use backprop::Output;
use backprop::predict::{Answer, Field, NumberTerm, Published, Term};

use super::calibration::Calibration;
use super::ranges::{Extremes, calibrated, hull, span, standardised, whole};
use super::search::{Faithfulness, FitError, fit, fit_to_queries};
use crate::named::Blend;
use crate::{Imported, NamedNetwork, RowFormat};

/// The widest margin around calibration rows, in spans. The second is for a model that the first makes imprecise.
const MARGINS: [f64; 2] = [8.0, 1.0];

/// How an imported model is fitted.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImportOptions {
    /// What a classifier tells each query.
    pub answer: Answer,
    /// The values that every number may have. By default they follow from the calibration, or else from the graph.
    pub range: Option<[f64; 2]>,
    /// Whether the calibration rows are all that the model will be asked about.
    pub calibrates_on_queries: bool,
}

/// An imported model in fixed point.
pub struct FittedImport {
    /// The network.
    pub model: Published,
    /// How clients make its inputs.
    pub fields: Vec<Field>,
    /// How close it is to floating point.
    pub faithfulness: Faithfulness,
}

impl Imported {
    /// Chooses the ranges and the precision. Each calibration row has an entry for each field.
    pub fn fit(&self, calibration: &Calibration, options: ImportOptions) -> Result<FittedImport, FitError> {
        let [wide, narrow] = MARGINS.map(|most| self.ranges(calibration, options.range, most));
        match self.fit_in(&wide, calibration, options) {
            Err(_) if narrow != wide => self.fit_in(&narrow, calibration, options),
            fitted => fitted,
        }
    }

    fn fit_in(
        &self,
        ranges: &[[f64; 2]],
        calibration: &Calibration,
        options: ImportOptions,
    ) -> Result<FittedImport, FitError> {
        let (public, ranges) = with_secret_fills(&self.named, ranges);
        let rows: Vec<Vec<f64>> = calibration.sample().iter().map(|row| public.inputs(row)).collect();
        let answer = if public.tells_only_class { Answer::Class } else { options.answer };
        let fit = if options.calibrates_on_queries { fit_to_queries } else { fit };
        let (model, faithfulness) = fit(&public.network, &RowFormat::Values(ranges), &rows, answer)?;
        Ok(FittedImport { model, fields: public.fields, faithfulness })
    }

    /// The range of each term.
    fn ranges(&self, calibration: &Calibration, stated: Option<[f64; 2]>, most: f64) -> Vec<[f64; 2]> {
        let fields = self.named.fields.iter().enumerate();
        let terms: Vec<_> = fields.flat_map(|(column, field)| field.terms.iter().map(move |t| (column, t))).collect();
        let mut ranges = vec![[0.0, 1.0]; terms.len()];
        let (mut seen, mut extremes, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for (at, (&(column, term), row)) in terms.iter().zip(self.named.network.layers[0].rows()).enumerate() {
            let halves = calibration.extremes.get(column).filter(|halves| halves.iter().any(|own| own[0] <= own[1]));
            match (stated, halves) {
                _ if term.is_indicator() => {}
                (Some([a, b]), _) => ranges[at] = [a.min(b), a.max(b)],
                (None, None) => ranges[at] = standardised(self.units[at]),
                (None, Some(&halves)) => {
                    seen.push(at);
                    extremes.push(halves);
                    weights.push(row);
                }
            }
        }
        let is_in_own_units = self.named.network.layers.len() == 1 && self.named.network.output == Output::Number;
        let weights = weight_sizes(&weights, &extremes, is_in_own_units);
        seen.into_iter().zip(calibrated(&extremes, &weights, most)).for_each(|(at, range)| ranges[at] = range);
        // A number that the model looks for, such as a code for missing, must be within its column's range.
        for (at, &(column, _)) in terms.iter().enumerate().filter(|(_, (_, term))| !term.is_indicator()) {
            for term in &self.named.fields[column].terms {
                if let Term::Equals(number) = *term {
                    ranges[at] = hull(ranges[at], [number; 2]);
                }
            }
        }
        ranges
    }
}

/// For each input, the sum of its weights' sizes. Outputs in their own units count alike, however large those are.
fn weight_sizes(rows: &[&[f64]], extremes: &[Extremes], is_in_own_units: bool) -> Vec<f64> {
    let reach = |unit: usize| rows.iter().zip(extremes).map(|(row, &own)| row[unit].abs() * span(whole(own))).sum();
    let units = 0..rows.first().map_or(0, |row| row.len());
    let units: Vec<f64> = units.map(|unit| if is_in_own_units { reach(unit) } else { 1.0 }).collect();
    let size = |row: &&[f64]| row.iter().zip(&units).filter(|own| *own.1 > 0.0).map(|(w, unit)| w.abs() / unit).sum();
    rows.iter().map(size).collect()
}

/// The same function, with the ranges of its terms, in which clients put the middle of a range for an empty cell.
///
/// What the model really fills in is a mean or median of its training rows. That goes into the weights of a term for
/// the empty cell, where clients do not see it.
fn with_secret_fills(named: &NamedNetwork, ranges: &[[f64; 2]]) -> (NamedNetwork, Vec<[f64; 2]>) {
    let (mut public, mut public_ranges, mut blends) = (named.clone(), Vec::new(), Vec::new());
    for field in &mut public.fields {
        let first = public_ranges.len();
        let empty = field.terms.iter().position(|term| *term == Term::Empty).unwrap_or(field.terms.len());
        let mut needs_empty = false;
        for term in &mut field.terms {
            let range @ [low, high] = ranges[blends.len()];
            let mut factors = vec![(public_ranges.len(), 1.0)];
            if let Term::Number(NumberTerm { when_empty, .. }) = term {
                let middle = if field.takes_empty { low.midpoint(high) } else { 0.0 };
                factors.extend(field.takes_empty.then_some((first + empty, *when_empty - middle)));
                (*when_empty, needs_empty) = (middle, field.takes_empty);
            }
            blends.push(Blend { constant: 0.0, factors });
            public_ranges.push(range);
        }
        if needs_empty && empty == field.terms.len() {
            field.terms.push(Term::Empty);
            public_ranges.push([0.0, 1.0]);
        }
    }
    public.network.layers[0] = named.network.layers[0].over(public_ranges.len(), &blends);
    (public, public_ranges)
}
