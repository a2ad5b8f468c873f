//! Regularised least squares, in memory that does not grow with the rows.

use nalgebra::DMatrix;

use crate::error::{Error, Result};

/// The penalties to try, for each row, from the strongest down.
const PENALTIES: [f64; 7] = [1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5];

/// All that least squares needs to know of some rows.
pub(crate) struct Moments {
    /// Inputs by inputs.
    gram: DMatrix<f64>,
    /// Inputs by classes.
    targets: DMatrix<f64>,
    rows: usize,
}

impl Moments {
    pub fn new(inputs: usize, classes: usize) -> Self {
        Self { gram: DMatrix::zeros(inputs, inputs), targets: DMatrix::zeros(inputs, classes), rows: 0 }
    }

    /// Adds rows, given one after the other. Each counts with the weight of its class.
    pub fn add(&mut self, values: Vec<f64>, labels: &[usize], weights: &[f64]) {
        let mut rows = DMatrix::from_vec(self.gram.nrows(), labels.len(), values);
        for (mut row, &label) in rows.column_iter_mut().zip(labels) {
            self.targets.column_mut(label).axpy(weights[label], &row, 1.0);
            row *= weights[label].sqrt();
        }
        self.gram.gemm(1.0, &rows, &rows.transpose(), 1.0);
        self.rows += labels.len();
    }

    pub fn merge(&mut self, other: &Self) {
        self.gram += &other.gram;
        self.targets += &other.targets;
        self.rows += other.rows;
    }

    /// The same rows with only these inputs.
    pub fn select(&self, inputs: &[usize]) -> Self {
        let gram = DMatrix::from_fn(inputs.len(), inputs.len(), |row, column| self.gram[(inputs[row], inputs[column])]);
        Self { gram, targets: self.targets.select_rows(inputs), rows: self.rows }
    }

    /// The weights, a column for each class.
    pub fn solve(&self, penalty: f64) -> Result<DMatrix<f64>> {
        let mut system = self.gram.clone();
        system.set_diagonal(&self.gram.diagonal().add_scalar(penalty * self.rows as f64));
        let factor = system.cholesky().ok_or_else(|| Error::Invalid("the least-squares system is singular".into()))?;
        Ok(factor.solve(&self.targets))
    }

    /// Weakens the penalty for as long as the weights from these rows do better on the `others`.
    pub fn best_penalty(&self, others: &Self) -> Result<f64> {
        let mut best = (f64::INFINITY, PENALTIES[0]);
        for penalty in PENALTIES {
            let weights = self.solve(penalty)?;
            // The squared error, less a constant.
            let error = weights.dot(&(&others.gram * &weights - 2.0 * &others.targets));
            if error >= best.0 {
                break;
            }
            best = (error, penalty);
        }
        Ok(best.1)
    }
}
