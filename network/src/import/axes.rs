//! How the values of one row lie in a tensor.

use super::constant::Constant;
use super::error::{Result, refuse};
use crate::onnx::Node;

/// A tensor with more axes than this is not followed.
const MAX_AXES: usize = 8;

/// The sizes of a tensor's axes after the first, which counts the rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Axes {
    /// `None` after a reshape that is not understood, or that cuts rows up.
    sizes: Option<Vec<usize>>,
    width: usize,
}

impl Axes {
    pub fn new(sizes: Vec<usize>) -> Self {
        let width = sizes.iter().fold(1usize, |width, &size| width.saturating_mul(size));
        Self { sizes: (sizes.len() <= MAX_AXES).then_some(sizes), width }
    }

    /// The values in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn sizes(&self) -> Option<&[usize]> {
        self.sizes.as_deref()
    }

    /// The place among the sizes of an axis as ONNX numbers it. The axis of rows has none.
    pub fn place(&self, axis: i64) -> Option<usize> {
        let count = self.sizes()?.len();
        let place = if axis < 0 { axis + count as i64 } else { axis - 1 };
        usize::try_from(place).ok().filter(|&place| place < count)
    }

    /// Whether a whole row lies along this axis.
    pub fn is_along(&self, axis: i64) -> bool {
        self.place(axis).zip(self.sizes()).is_some_and(|(place, sizes)| sizes[place] == self.width)
    }

    /// The axes of a dense layer's outputs.
    pub fn dense(&self, outputs: usize) -> Self {
        let leading = self.sizes().map_or(0, |sizes| sizes.len().saturating_sub(1));
        Self::new(std::iter::repeat_n(1, leading).chain([outputs]).collect())
    }

    /// The axes after an operator that moves no value, with its second input if that is a constant.
    pub fn after(&self, node: &Node, operand: Option<&Constant>) -> Self {
        let sizes = match &*node.op_type {
            "Reshape" => node.whole_numbers("shape", operand).and_then(|shape| self.reshaped(&shape)),
            "Flatten" => match self.place(node.int("axis", 1)).zip(self.sizes()) {
                Some((place, sizes)) => Some(vec![sizes[place..].iter().product()]),
                None => Some(vec![self.width]),
            },
            "Squeeze" => self.squeezed(node.whole_numbers("axes", operand)),
            "Unsqueeze" => node.whole_numbers("axes", operand).and_then(|axes| self.unsqueezed(&axes)),
            _ => return self.clone(),
        };
        let unknown = Self { sizes: None, width: self.width };
        sizes.map(Self::new).filter(|axes| axes.width == self.width).unwrap_or(unknown)
    }

    fn reshaped(&self, shape: &[i64]) -> Option<Vec<usize>> {
        let Some(rest) = shape.get(1..).filter(|rest| !rest.is_empty()) else { return Some(vec![self.width]) };
        let size = |(place, &size): (usize, &i64)| match size {
            0 => self.sizes()?.get(place).copied(),
            -1 => Some(1),
            _ => usize::try_from(size).ok(),
        };
        let mut sizes: Vec<usize> = rest.iter().enumerate().map(size).collect::<Option<_>>()?;
        if let Some(free) = rest.iter().position(|&size| size == -1) {
            sizes[free] = self.width.checked_div(Self::new(sizes.clone()).width)?;
        }
        Some(sizes)
    }

    fn squeezed(&self, axes: Option<Vec<i64>>) -> Option<Vec<usize>> {
        let is_named = |place| axes.as_ref().is_none_or(|axes| axes.iter().any(|&a| self.place(a) == Some(place)));
        let kept = self.sizes()?.iter().enumerate().filter(|&(place, &size)| size != 1 || !is_named(place));
        Some(kept.map(|(_, &size)| size).collect())
    }

    fn unsqueezed(&self, axes: &[i64]) -> Option<Vec<usize>> {
        let mut sizes = self.sizes()?.iter().copied();
        let rank = (1 + sizes.len() + axes.len()).min(MAX_AXES) as i64;
        let is_new = |axis: i64| axes.contains(&axis) || axes.contains(&(axis - rank));
        Some((1..rank).filter_map(|axis| if is_new(axis) { Some(1) } else { sizes.next() }).collect())
    }

    /// For each value of a row, the number that ONNX broadcasts to it from a constant with these `dims`.
    pub fn spread(&self, numbers: &[f64], dims: &[usize]) -> Result<Vec<f64>> {
        let flat = [self.width];
        let sizes = self.sizes().unwrap_or(&flat);
        let (extra, own) = dims.split_at(dims.len().saturating_sub(sizes.len()));
        let pairs = || own.iter().rev().zip(sizes.iter().rev());
        if numbers.len() != Self::new(dims.into()).width
            || extra.iter().any(|&size| size != 1)
            || pairs().any(|(own, size)| ![1, *size].contains(own))
        {
            return refuse(format!("has a constant that does not fit rows of {} values", self.width));
        }
        let number = |mut at: usize| {
            let (mut index, mut stride) = (0, 1);
            for (own, size) in pairs() {
                (index, stride, at) = (index + stride * (at % size % own), stride * own, at / size);
            }
            numbers[index]
        };
        Ok((0..self.width).map(number).collect())
    }
}
