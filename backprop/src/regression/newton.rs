//! Newton's method. Each epoch sums the gradient and X^T W X at trial weights, and then takes one step.
//!
//! The epochs are fixed, so nothing is revealed. A trial that is worse than the best so far is secretly put aside,
//! and the next lies a quarter as far from the best.

use serde::{Deserialize, Serialize};

use super::formats::{CURVATURE, GRADIENT, MEAN_SIZE, PROBABILITY, VALUE, WEIGHT};
use super::gram::{gram, place, triangle};
use super::levels::free_weights;
use super::rows::{Logistic, ROOT_WEIGHT, predictions};
use super::solve::solve;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::to_fixed;
use crate::fixed::{Matrix, Range};
use crate::network::loss::Labels;
use crate::{Layout, Result};

/// The fraction bits of the loss by which trials are compared.
const OBJECTIVE: u32 = 8;

/// What is public of a fit.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub layout: &'a Layout,
    /// The training rows, with or without a label.
    pub rows: usize,
    pub l2: f64,
}

/// Weights, and sums over the training rows at those weights. Each is one row.
#[derive(Clone, Serialize, Deserialize)]
struct Point {
    weights: Matrix,
    gradient: Matrix,
    /// The triangle of X^T W X, without the penalty.
    curvature: Matrix,
    /// The cross-entropy, or the squared residuals.
    loss: Matrix,
}

/// All that Newton's method remembers.
#[derive(Serialize, Deserialize)]
pub struct Newton {
    trial: Point,
    /// `None` in the first epoch.
    best: Option<Point>,
    /// 1 if the last trial became the best. `None` while none can have failed.
    was_better: Option<Matrix>,
}

impl Problem<'_> {
    fn size(self) -> usize {
        self.layout.feature_count() + 1
    }

    fn is_logistic(self) -> bool {
        self.layout.classes() == 2
    }

    /// The gradient of the penalty.
    fn pull(self, calc: &mut Calculator<'_>, weights: &Matrix) -> Result<Matrix> {
        let fraction = if self.l2 < 64.0 { CURVATURE } else { CURVATURE - 14 };
        let without_intercept = Matrix::chained([&Matrix::zeros(1, 1), &weights.pick_columns(1..self.size())]);
        let pull = calc.round(&(&without_intercept * to_fixed(self.l2, fraction)), fraction)?;
        calc.clamp(&pull, GRADIENT.range())
    }

    /// Adds the penalty to a trial's sums, and brings them to the formats that steps use.
    fn complete(self, calc: &mut Calculator<'_>, trial: &Point) -> Result<Point> {
        let pull = self.pull(calc, &trial.weights)?;
        let residual = if self.is_logistic() { PROBABILITY } else { VALUE.fraction };
        let gradient = calc.round(&trial.gradient, VALUE.fraction + residual - GRADIENT.fraction)?;
        let mut loss = trial.loss.clone();
        if self.is_logistic() {
            let coarse = calc.round(&Matrix::chained([&pull, &trial.weights]), WEIGHT.fraction - OBJECTIVE)?;
            let weights = coarse.part(self.size(), 1, self.size());
            let weights = weights.within(Range::around_zero(WEIGHT.limit << OBJECTIVE));
            let twice_penalty = calc.multiply(&weights, &coarse.part(0, 1, self.size()))?.sum();
            loss = &calc.round(&loss, PROBABILITY - OBJECTIVE)? + &calc.round(&twice_penalty, OBJECTIVE + 1)?;
        }
        Ok(Point { gradient: calc.clamp(&(&gradient + &pull), GRADIENT.range())?, loss, ..trial.clone() })
    }

    /// The weights after a whole step from a point.
    fn step_from(self, calc: &mut Calculator<'_>, point: &Point) -> Result<Matrix> {
        let diagonal = point.curvature.pick_columns((0..self.size()).map(|index| place(index, index)));
        let is_free = free_weights(calc, self.layout, &diagonal)?;
        let l2 = to_fixed(self.l2, CURVATURE);
        let ridge = triangle(self.size()).map(|(row, column)| if row == column && row > 0 { l2 } else { 0 });
        let ridge = calc.public(point.curvature.like(Range::new(0, l2), Vec::from_iter(ridge)));
        let step = solve(calc, &(&point.curvature + &ridge), &point.gradient, &is_free)?;
        calc.clamp(&(&point.weights - &step), WEIGHT.range())
    }
}

/// `yes` where the single bit is set, and otherwise `no`.
fn choose(calc: &mut Calculator<'_>, bit: &Matrix, yes: &Matrix, no: &Matrix) -> Result<Matrix> {
    Ok((no + &calc.multiply(&bit.spread_over(yes), &(yes - no))?).within(yes.range().union(no.range())))
}

impl Point {
    fn at(weights: Matrix) -> Self {
        let curvature = Matrix::zeros(1, triangle(weights.columns()).count());
        Self { gradient: weights.zeroed(), curvature, loss: Matrix::zeros(1, 1), weights }
    }

    fn predict(&self, calc: &mut Calculator<'_>, inputs: &Matrix) -> Result<Matrix> {
        predictions(calc, inputs, &self.weights.part(1, 1, inputs.columns()), &self.weights.part(0, 1, 1))
    }
}

impl Newton {
    /// Starts from zero, where a logistic regression curves most, so that the first steps do not overshoot.
    pub fn new(layout: &Layout) -> Self {
        let zeros = Matrix::zeros(1, layout.feature_count() + 1).within(WEIGHT.range());
        Self { trial: Point::at(zeros), best: None, was_better: None }
    }

    /// Adds a batch to the epoch's sums, and returns its predictions. `name` makes the products distinct.
    pub fn add(
        &mut self,
        calc: &mut Calculator<'_>,
        problem: Problem<'_>,
        name: &str,
        inputs: &Matrix,
        Labels { truth, labelled, .. }: &Labels,
    ) -> Result<Matrix> {
        let predictions = self.trial.predict(calc, inputs)?;
        let x = Matrix::beside([&calc.public(labelled.filled(1 << VALUE.fraction)), inputs]);
        let (residuals, losses, weighted) = if problem.is_logistic() {
            let rows = Logistic::new(calc, &predictions, &truth.pick_columns([1]))?;
            let all = Matrix::beside([&rows.residuals, &rows.losses, &rows.root_weights]);
            let all = calc.multiply(&labelled.spread_over(&all), &all)?;
            let own = |index, of: &Matrix| all.pick_columns([index]).within(of.range());
            let weighted = calc.multiply(&own(2, &rows.root_weights).spread_over(&x), &x)?;
            (own(0, &rows.residuals), own(1, &rows.losses), Some(calc.round(&weighted, ROOT_WEIGHT)?))
        } else {
            let residuals = calc.clamp(&(&predictions - truth), VALUE.range())?;
            let residuals = calc.multiply(labelled, &residuals)?;
            // The curvature of a linear regression is the same at any weights.
            let rows = self.best.is_none().then(|| calc.multiply(&labelled.spread_over(&x), &x)).transpose()?;
            (residuals.clone(), calc.square(&residuals)?, rows)
        };

        let (Point { gradient, curvature, loss, .. }, size) = (&mut self.trial, MEAN_SIZE << VALUE.fraction);
        let over_rows = |largest: i64| Range::around_zero(largest * size).scaled(problem.rows as i64);
        let terms = calc.multiply(&residuals.spread_over(&x), &x)?.column_sums();
        *gradient = (&*gradient + &terms).within(over_rows(residuals.range().magnitude() as i64));
        *loss = &*loss + &losses.sum();
        if let Some(weighted) = weighted {
            *curvature = (&*curvature + &gram(calc, name, &weighted)?).within(over_rows(size));
        }
        Ok(predictions)
    }

    /// Once every batch is added: makes the trial the best point, unless it is worse.
    pub fn judge(&mut self, calc: &mut Calculator<'_>, problem: Problem<'_>) -> Result<()> {
        let trial = problem.complete(calc, &self.trial)?;
        self.best = Some(match self.best.take() {
            None => trial,
            Some(best) if !problem.is_logistic() => Point { curvature: best.curvature, ..trial },
            Some(best) => {
                // Only a real rise counts, and not one that rounding could explain.
                let tolerance = (1 + problem.rows as i64 / 1024) << OBJECTIVE;
                let [is_better] = calc.at_least(&(&best.loss - &trial.loss), [-tolerance])?;
                let is_better = self.was_better.insert(is_better);
                let mut better = |of: fn(&Point) -> &Matrix| choose(calc, is_better, of(&trial), of(&best));
                Point {
                    weights: better(|point| &point.weights)?,
                    gradient: better(|point| &point.gradient)?,
                    curvature: better(|point| &point.curvature)?,
                    loss: better(|point| &point.loss)?,
                }
            }
        });
        Ok(())
    }

    /// Chooses the next epoch's trial.
    pub fn step(&mut self, calc: &mut Calculator<'_>, problem: Problem<'_>) -> Result<()> {
        let mut weights = problem.step_from(calc, self.model())?;
        if let Some(was_better) = &self.was_better {
            let nearer = calc.round(&(&(&self.model().weights * 3) + &self.trial.weights), 2)?;
            weights = choose(calc, was_better, &weights, &nearer)?;
        }
        self.trial = Point::at(weights);
        Ok(())
    }

    fn model(&self) -> &Point {
        self.best.as_ref().unwrap_or(&self.trial)
    }

    /// The predictions of the best weights so far.
    pub fn predict(&self, calc: &mut Calculator<'_>, inputs: &Matrix) -> Result<Matrix> {
        self.model().predict(calc, inputs)
    }

    /// The best weights as a layer holds them, with the intercept last.
    pub fn parameters(&self) -> Matrix {
        let weights = &self.model().weights;
        weights.pick_columns((1..weights.columns()).chain([0]))
    }

    /// What standard errors are made from, in one row: see [`Inference`](super::inference::Inference).
    pub fn evidence(&self) -> Matrix {
        let Point { gradient, curvature, loss, .. } = self.model();
        Matrix::chained([loss, gradient, curvature])
    }

    /// How many words that is.
    pub fn evidence_words(layout: &Layout) -> usize {
        let size = layout.feature_count() + 1;
        1 + size + triangle(size).count()
    }
}
