//! Dense layers as they are gathered from a graph, with every linear step folded into one of them.

use std::rc::Rc;

use backprop::{Activation, MAX_HIDDEN_LAYERS, MAX_PARAMETERS, MAX_UNITS};

use super::affine::Affine;
use super::axes::Axes;
use super::cell::{Cell, Prepared};
use super::constant::Constant;
use super::error::{Result, refuse};
use crate::FloatLayer;

/// The way from the columns to one tensor. Copies share their layers.
#[derive(Clone)]
pub struct Chain {
    /// The first layer's inputs.
    pub cells: Rc<[Cell]>,
    /// Each layer's sums, and the activation after them.
    layers: Vec<(Rc<FloatLayer>, Option<Activation>)>,
    /// For each value of a row, what has been done to it since the last layer.
    pending: Vec<Affine>,
    pub axes: Axes,
    /// The graph's dense operators on the way, by their place among its nodes.
    pub route: Vec<usize>,
}

impl From<&Prepared> for Chain {
    fn from(Prepared { cells, axes }: &Prepared) -> Self {
        let pending = vec![Affine::IDENTITY; cells.len()];
        Self { cells: cells.clone(), layers: Vec::new(), pending, axes: axes.clone(), route: Vec::new() }
    }
}

impl Chain {
    /// The values in a row.
    pub fn width(&self) -> usize {
        self.pending.len()
    }

    /// About how many numbers it holds that no other chain does.
    pub fn size(&self) -> usize {
        let own = self.layers.iter().filter(|(layer, _)| Rc::strong_count(layer) == 1);
        own.map(|(layer, _)| layer.weights.len()).sum::<usize>() + 2 * self.width() + self.route.len()
    }

    /// Applies a step to each value of a row.
    pub fn scaled(mut self, steps: impl IntoIterator<Item = Affine>) -> Self {
        self.pending.iter_mut().zip(steps).for_each(|(own, step)| *own = own.then(step));
        self
    }

    /// Multiplies by a matrix and adds a bias, for the operator at this `place` among the nodes.
    pub fn dense(mut self, place: usize, weights: &Constant, scale: f64, bias: &Constant) -> Result<Self> {
        let outputs = match weights.dims[..] {
            [inputs] | [inputs, _] if inputs == self.width() => weights.dims.get(1).copied().unwrap_or(1),
            _ => 0,
        };
        if outputs == 0 || weights.numbers.len() != self.width() * outputs {
            return refuse(format!("has weights that do not fit rows of {} values", self.width()));
        }
        self.push(weights.numbers.clone(), outputs)?;
        self.axes = self.axes.dense(outputs);
        self.route.push(place);
        let shifts = self.axes.spread(&bias.numbers, &bias.dims)?;
        Ok(self.scaled(shifts.into_iter().map(|shift| Affine { scale, shift })))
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
        let pending = std::mem::replace(&mut self.pending, vec![Affine::IDENTITY; outputs]);
        let mut layer = FloatLayer { weights, bias: vec![0.0; outputs], activation: None };
        layer.bias = layer.sums(&pending.iter().map(|step| step.shift).collect::<Vec<_>>());
        for (row, step) in layer.weights.chunks_mut(outputs).zip(&pending) {
            row.iter_mut().for_each(|weight| *weight *= step.scale);
        }
        if let Some((before, _)) = self.layers.pop_if(|(_, activation)| activation.is_none()) {
            let bias = layer.sums(&before.bias);
            layer.bias.fill(0.0);
            layer =
                FloatLayer { weights: before.rows().flat_map(|row| layer.sums(row)).collect(), bias, activation: None };
        }
        self.layers.push((layer.into(), None));
        Ok(())
    }

    /// Makes the chain end in a layer without an activation, which has taken up all that is pending.
    pub fn settled(mut self) -> Result<Self> {
        let width = self.width();
        match self.layers.last_mut() {
            Some((_, None)) if self.pending.iter().all(|&step| step == Affine::IDENTITY) => {}
            Some((last, None)) => {
                let (last, pending) = (Rc::make_mut(last), self.pending.iter());
                last.weights.iter_mut().zip(pending.clone().cycle()).for_each(|(weight, step)| *weight *= step.scale);
                last.bias.iter_mut().zip(pending).for_each(|(bias, step)| *bias = step.of(*bias));
                self.pending.fill(Affine::IDENTITY);
            }
            _ => self.push((0..width * width).map(|at| f64::from(at / width == at % width)).collect(), width)?,
        }
        Ok(self)
    }

    pub fn activated(self, activation: Activation) -> Result<Self> {
        let mut chain = self.settled()?;
        chain.layers.last_mut().into_iter().for_each(|last| last.1 = Some(activation));
        Ok(chain)
    }

    /// The chain before its last step, if that was a sigmoid.
    pub fn logits(&self) -> Option<Self> {
        let mut chain = self.clone();
        let is_plain = self.pending.iter().all(|&step| step == Affine::IDENTITY);
        (chain.layers.last_mut()?.1.take() == Some(Activation::Sigmoid) && is_plain).then_some(chain)
    }

    /// Whether both compute the same.
    pub fn is_same(&self, other: &Self) -> bool {
        self.route == other.route && self.pending == other.pending && self.layers == other.layers
    }

    pub fn into_layers(self) -> Vec<FloatLayer> {
        let layer = |(layer, activation)| FloatLayer { activation, ..Rc::unwrap_or_clone(layer) };
        self.layers.into_iter().map(layer).collect()
    }
}
