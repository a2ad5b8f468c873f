//! A batch's way through the network in training, forward and back.

use super::activation::Activated;
use super::forward::{LayerFormat, forward};
use crate::arithmetic::calculator::Calculator;
use crate::arithmetic::{Operand, Product, TrainingArithmetic};
use crate::fixed::formats::{CLIPPED_ERROR, ERROR, GRADIENT, INPUT, MASTER, NOISY_GRADIENT, WEIGHT};
use crate::fixed::{Matrix, Range};
use crate::privacy::clipping::{clip, norms_of_biases, squared_norms};
use crate::{Activation, Error, Result};

/// A layer's weighted sums, before any rounding.
pub struct Sums {
    pub values: Matrix,
    pub fraction: u32,
}

impl Sums {
    pub fn rounded(&self, calc: &mut Calculator<'_>, fraction: u32) -> Result<Matrix> {
        calc.round(&self.values, self.fraction - fraction)
    }

    pub fn rounded_into(&self, calc: &mut Calculator<'_>, fraction: u32, limits: Range) -> Result<Matrix> {
        calc.round_into(&self.values, self.fraction - fraction, limits)
    }
}

/// A block of standardised rows that the arithmetic stores packed.
#[derive(Clone, Copy)]
pub struct Inputs {
    pub block: usize,
    pub rows: usize,
}

impl Inputs {
    /// Stores the rows for the forward pass and, if they are to be trained on, transposed for the gradient.
    pub fn pack(self, store: &mut dyn TrainingArithmetic, values: Matrix, training: bool) -> Result<()> {
        let transposed = training.then(|| (self.name("columns"), values.transposed()));
        store.pack(&[(self.name("rows"), values)].into_iter().chain(transposed).collect::<Vec<_>>())
    }

    fn name(self, way: &str) -> String {
        format!("inputs/{}/{way}", self.block)
    }

    fn operand(self, way: &str, rows: usize) -> Operand<'static> {
        Operand::Packed { name: self.name(way), rows, range: INPUT.range() }
    }
}

/// Cuts the row of all parameters into each layer's weights and biases.
pub fn split_parameters(parameters: &Matrix, sizes: &[(usize, usize)]) -> Vec<(Matrix, Matrix)> {
    let mut end = 0;
    let layer = |&(inputs, outputs): &(usize, usize)| {
        let start = end;
        end += (inputs + 1) * outputs;
        (parameters.part(start, inputs, outputs), parameters.part(end - outputs, 1, outputs))
    };
    sizes.iter().map(layer).collect()
}

/// Master parameters in the format that products use.
pub fn working_parameters(calc: &mut Calculator<'_>, master: &Matrix) -> Result<Matrix> {
    calc.round(master, MASTER.fraction - WEIGHT.fraction)
}

/// One batch's way through the network.
pub struct Pass {
    /// Makes this pass's products distinct from all others in the job.
    name: String,
    activation: Activation,
    inputs: Inputs,
    layers: Vec<(Matrix, Matrix)>,
    hidden: Vec<Activated>,
}

impl Pass {
    pub fn new(name: String, activation: Activation, inputs: Inputs, layers: Vec<(Matrix, Matrix)>) -> Self {
        Self { name, activation, inputs, layers, hidden: Vec::new() }
    }

    /// Each layer's weights and biases.
    pub fn layers(&self) -> &[(Matrix, Matrix)] {
        &self.layers
    }

    fn input_fraction(&self, layer: usize) -> u32 {
        if layer == 0 { INPUT.fraction } else { self.activation.fraction() }
    }

    /// The output layer's sums.
    pub fn forward(&mut self, calc: &mut Calculator<'_>) -> Result<Sums> {
        let formats = LayerFormat::in_training(self.activation, self.layers.len());
        let inputs = self.inputs.operand("rows", self.inputs.rows);
        let (values, hidden) = forward(calc, &self.name, inputs, &self.layers, &formats, true)?;
        self.hidden = hidden;
        Ok(Sums { values, fraction: self.input_fraction(self.hidden.len()) + WEIGHT.fraction })
    }

    /// The gradient of every parameter, summed over the batch, from the output layer's error terms.
    ///
    /// Any columns past that layer's outputs are the error terms of biases that follow the layers among the parameters.
    pub fn backward(self, calc: &mut Calculator<'_>, output_errors: Matrix) -> Result<Matrix> {
        let errors = self.errors(calc, output_errors)?;
        self.gradient(calc, &errors, false)
    }

    /// The same in units of `clip_norm`, with no row's part longer than 1. `input_norms` are those of the packed rows.
    pub fn backward_clipped(
        self,
        calc: &mut Calculator<'_>,
        output_errors: Matrix,
        input_norms: Matrix,
        clip_norm: f64,
    ) -> Result<Matrix> {
        let (values, fraction) =
            (Vec::from_iter(self.hidden.iter().map(|hidden| hidden.value.clone())), self.activation.fraction());
        let norms = move |calc: &mut Calculator<'_>| -> Result<Vec<Matrix>> {
            [Ok(input_norms)]
                .into_iter()
                .chain(values.iter().map(|layer| squared_norms(calc, layer, fraction)))
                .collect()
        };
        let (mut norms, errors) = calc.alongside(norms, |calc| self.errors(calc, output_errors))?;
        if errors.len() > norms.len() {
            norms.push(norms_of_biases(calc, self.inputs.rows));
        }
        let errors = clip(calc, &Matrix::beside(&norms), &errors, clip_norm)?;
        self.gradient(calc, &errors, true)
    }

    /// The error terms of every layer, and then those of any further biases.
    fn errors(&self, calc: &mut Calculator<'_>, output_errors: Matrix) -> Result<Vec<Matrix>> {
        let (outputs, all) = (self.layers[self.hidden.len()].1.columns(), output_errors.columns());
        let mut errors = vec![output_errors.pick_columns(0..outputs)];
        errors.extend((all > outputs).then(|| output_errors.pick_columns(outputs..all)));
        for (layer, hidden) in self.hidden.iter().enumerate().rev() {
            let (left, right) = (Operand::Shared(&errors[0]), &self.layers[layer + 1].0.transposed());
            let passed =
                calc.product(Product { name: format!("{}/error/{layer}", self.name), left, right, bound: None })?;
            let sloped = calc.multiply(hidden.slope.as_ref().ok_or(Error::Malformed("pass"))?, &passed)?;
            let bits = WEIGHT.fraction + self.activation.slope_fraction();
            errors.insert(0, calc.round_into(&sloped, bits, ERROR.range())?);
        }
        Ok(errors)
    }

    fn gradient(&self, calc: &mut Calculator<'_>, errors: &[Matrix], is_clipped: bool) -> Result<Matrix> {
        let (error_fraction, fraction) =
            if is_clipped { (CLIPPED_ERROR, NOISY_GRADIENT) } else { (ERROR.fraction, GRADIENT) };
        // No entry of a clipped row's gradient is above 1, which shortens the walks.
        let bound =
            |layer| is_clipped.then(|| (self.inputs.rows as i64) << (error_fraction + self.input_fraction(layer)));
        let transposed: Vec<Matrix> = self.hidden.iter().map(|hidden| hidden.value.transposed()).collect();
        let first = self.inputs.operand("columns", self.layers[0].0.rows());
        let lefts = [first].into_iter().chain(transposed.iter().map(Operand::Shared));
        let product = |(layer, (left, right))| Product {
            name: format!("{}/gradient/{layer}", self.name),
            left,
            right,
            bound: bound(layer),
        };
        let products: Vec<Product<'_>> = lefts.zip(errors).enumerate().map(product).collect();

        let (of_weights, mut gradients) = (calc.products(&products)?, Vec::new());
        for (layer, errors) in errors.iter().enumerate() {
            let shift = fraction - error_fraction - self.input_fraction(layer);
            gradients.extend(of_weights.get(layer).map(|of_weights| of_weights * (1 << shift)));
            gradients.push(&errors.column_sums() * (1 << (fraction - error_fraction)));
        }
        Ok(Matrix::chained(&gradients))
    }
}
