//! Dense layers as they are gathered from a graph, with every linear step folded into one of them.

use backprop::{Activation, MAX_HIDDEN_LAYERS, MAX_PARAMETERS, MAX_UNITS, Output};

use super::constant::Constant;
use super::error::{Result, refuse};
use crate::{FloatLayer, FloatNetwork};

/// What a value is multiplied by, and what is then added.
type Scaling = (f64, f64);
const UNSCALED: Scaling = (1.0, 0.0);

pub struct Chain {
    layers: Vec<FloatLayer>,
    /// For each value of a row, what has been done to it since the last layer.
    pending: Vec<Scaling>,
    /// What was done before the first layer.
    first: Vec<Scaling>,
}

impl Chain {
    pub fn new(width: usize) -> Self {
        Self { layers: Vec::new(), pending: vec![UNSCALED; width], first: Vec::new() }
    }

    /// The values in a row.
    pub fn width(&self) -> usize {
        self.pending.len()
    }

    /// Each operand has one number, or one for each value of a row.
    pub fn scale_and_shift(&mut self, scale: &[f64], shift: &[f64]) -> Result<()> {
        if [scale, shift].iter().any(|operand| ![1, self.pending.len()].contains(&operand.len())) {
            return refuse(format!("has a constant that does not fit rows of {} values", self.pending.len()));
        }
        for (own, (scale, shift)) in self.pending.iter_mut().zip(scale.iter().cycle().zip(shift.iter().cycle())) {
            *own = (own.0 * scale, own.1 * scale + shift);
        }
        Ok(())
    }

    pub fn dense(&mut self, weights: &Constant) -> Result<()> {
        match weights.dims[..] {
            [inputs, outputs] if inputs == self.pending.len() && weights.numbers.len() == inputs * outputs => {
                self.push(weights.numbers.clone(), outputs)
            }
            _ => refuse(format!("has weights that do not fit rows of {} values", self.pending.len())),
        }
    }

    fn push(&mut self, weights: Vec<f64>, outputs: usize) -> Result<()> {
        if !(1..=MAX_UNITS).contains(&outputs)
            || weights.len() > MAX_PARAMETERS
            || self.layers.len() > MAX_HIDDEN_LAYERS + 1
        {
            let limits =
                format!("{MAX_UNITS} units a layer, {MAX_HIDDEN_LAYERS} hidden layers and {MAX_PARAMETERS} weights");
            return refuse(format!("is past the limits of {limits}"));
        }
        let pending = std::mem::replace(&mut self.pending, vec![UNSCALED; outputs]);
        let mut layer = FloatLayer { weights, bias: vec![0.0; outputs], activation: None };
        layer.bias = layer.sums(&pending.iter().map(|scaling| scaling.1).collect::<Vec<_>>());
        for (row, (scale, _)) in layer.weights.chunks_mut(outputs).zip(&pending) {
            row.iter_mut().for_each(|weight| *weight *= scale);
        }
        if self.layers.is_empty() {
            self.first = pending;
        }
        if let Some(before) = self.layers.pop_if(|before| before.activation.is_none()) {
            let bias = layer.sums(&before.bias);
            layer.bias.fill(0.0);
            layer =
                FloatLayer { weights: before.rows().flat_map(|row| layer.sums(row)).collect(), bias, activation: None };
        }
        self.layers.push(layer);
        Ok(())
    }

    /// Makes the chain end in a layer without an activation, which has taken up all that is pending.
    fn settle(&mut self) -> Result<&mut FloatLayer> {
        let width = self.pending.len();
        if self.layers.last().is_none_or(|last| last.activation.is_some()) {
            self.push((0..width * width).map(|at| f64::from(at / width == at % width)).collect(), width)?;
        }
        let pending = std::mem::replace(&mut self.pending, vec![UNSCALED; width]);
        let last = self.layers.last_mut().expect("a layer was just added, or was there");
        last.weights.iter_mut().zip(pending.iter().cycle()).for_each(|(weight, (scale, _))| *weight *= scale);
        last.bias.iter_mut().zip(pending).for_each(|(bias, (scale, shift))| *bias = *bias * scale + shift);
        Ok(last)
    }

    pub fn activate(&mut self, activation: Activation) -> Result<()> {
        self.settle()?.activation = Some(activation);
        Ok(())
    }

    fn ends_in_sigmoid(&self) -> bool {
        self.layers.last().is_some_and(|last| last.activation == Some(Activation::Sigmoid))
    }

    /// If the last step took a single probability from 1, forgets that step.
    pub fn undo_complement(&mut self) -> bool {
        let is_complement = self.ends_in_sigmoid() && self.pending == [(-1.0, 1.0)];
        if is_complement {
            self.pending = vec![UNSCALED];
        }
        is_complement
    }

    /// The network, and the scaling before its first layer. Several bare outputs are read as logits.
    pub fn finish(mut self, output: Option<Output>) -> Result<(FloatNetwork, Vec<Scaling>)> {
        let is_probability =
            output.is_none() && self.ends_in_sigmoid() && self.pending.iter().all(|&own| own == UNSCALED);
        if let Some(last) = self.layers.last_mut().filter(|_| is_probability) {
            last.activation = None;
        }
        let output = output.unwrap_or(match (is_probability, self.settle()?.bias.len()) {
            (true, 1) => Output::Sigmoid,
            (true, _) => Output::Independent,
            (false, 1) => Output::Number,
            (false, _) => Output::Softmax,
        });
        Ok((FloatNetwork { layers: self.layers, relu_cap: f64::INFINITY, output }, self.first))
    }
}
