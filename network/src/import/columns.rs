//! A graph's inputs as the columns of a table.

use std::collections::HashSet;

use backprop::MAX_FEATURES;

use super::axes::Axes;
use super::cell::{Cell, Function, Key, Numeric, Prepared};
use super::error::{Result, refuse};
use crate::onnx::{BOOL, INT32, INT64, STRING, ValueInfo};

/// What a graph has shown of one column.
#[derive(Default)]
pub struct Column {
    /// The name of the input that it fills alone, if every input is one column.
    pub name: String,
    pub is_text: bool,
    pub is_whole: bool,
    /// The values that encoders and imputers look for, in the order in which they came.
    pub listed: Vec<Key>,
    seen: HashSet<Key>,
    /// Whether an encoder fails on any other value.
    pub is_closed: bool,
}

impl Column {
    pub fn list(&mut self, key: &Key) -> Result<()> {
        match key {
            Key::Number(bits) if !f64::from_bits(*bits).is_finite() => {
                return refuse("looks for a number that is none");
            }
            _ if matches!(key, Key::Text(_)) != self.is_text => return refuse("compares text with numbers"),
            _ => self.listed.extend(self.seen.insert(key.clone()).then(|| key.clone())),
        }
        if self.listed.len() > MAX_FEATURES {
            refuse(format!("has more than {MAX_FEATURES} categories"))
        } else {
            Ok(())
        }
    }

    pub fn lists(&self, key: &Key) -> bool {
        self.seen.contains(key)
    }
}

/// The axes of one row. A single axis of fixed size is one row, and a single axis of any size is one column.
pub fn axes_of(input: &ValueInfo) -> Axes {
    let sizes = input.r#type.tensor_type.shape.dim.iter();
    let sizes: Vec<usize> = sizes.map(|axis| axis.dim_value.unwrap_or(0).try_into().unwrap_or(0)).collect();
    Axes::new(match sizes[..] {
        [] => vec![0],
        [0] => Vec::new(),
        [_] => sizes,
        _ => sizes[1..].into(),
    })
}

/// The columns of all inputs, and each input as cells of them.
pub fn of_inputs(inputs: &[&ValueInfo]) -> Result<(Vec<Column>, Vec<Prepared>)> {
    let is_frame = inputs.len() > 1 && inputs.iter().all(|input| axes_of(input).width() == 1);
    let (mut columns, mut tensors) = (Vec::new(), Vec::new());
    for input in inputs {
        let (axes, element) = (axes_of(input), input.r#type.tensor_type.elem_type);
        if !(1..=MAX_FEATURES - columns.len()).contains(&axes.width()) {
            return refuse(format!("a row of its input must have a fixed size of 1 to {MAX_FEATURES} values"));
        }
        let (is_text, is_whole) = (element == STRING, [INT32, INT64, BOOL].contains(&element));
        let function = if is_text { Function::Text(Vec::new()) } else { Function::Number(Numeric::IDENTITY) };
        let cells = (0..axes.width()).map(|at| Cell { column: columns.len() + at, function: function.clone() });
        let cells = cells.collect();
        let name = if is_frame { &*input.name } else { "" };
        columns.extend((0..axes.width()).map(|_| Column { name: name.into(), is_text, is_whole, ..Column::default() }));
        tensors.push(Prepared { cells, axes });
    }
    Ok((columns, tensors))
}
