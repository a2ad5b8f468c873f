//! Operators that select, fill and encode columns before the first dense layer.

use std::path::Path;

use backprop::MAX_FEATURES;

use super::affine::Affine;
use super::axes::Axes;
use super::cell::{Cell, Function, Key, Numeric, Prepared};
use super::columns::Column;
use super::constant::Constant;
use super::error::{Result, misplaced, refuse};
use crate::onnx::{BOOL, DOUBLE, FLOAT, INT32, INT64, Node, STRING};

/// The most values of one column that imputers may replace.
const MAX_REPLACED: usize = 16;

fn fitting(sizes: Vec<usize>) -> Result<Axes> {
    let axes = Axes::new(sizes);
    let fits = (1..=MAX_FEATURES).contains(&axes.width());
    if fits { Ok(axes) } else { refuse(format!("does not give 1 to {MAX_FEATURES} values, which is the limit")) }
}

impl Prepared {
    /// Changes each cell, given its place in the row.
    pub fn map(&self, mut change: impl FnMut(usize, &mut Cell) -> Result<()>) -> Result<Self> {
        let mut cells = self.cells.to_vec();
        cells.iter_mut().enumerate().try_for_each(|(at, cell)| change(at, cell))?;
        Ok(Self { cells: cells.into(), axes: self.axes.clone() })
    }

    /// The sizes before an axis, along it, and after it.
    fn around(&self, axis: i64) -> Result<(&[usize], usize, &[usize])> {
        let Some((place, sizes)) = self.axes.place(axis).zip(self.axes.sizes()) else { return misplaced() };
        Ok((&sizes[..place], sizes[place], &sizes[place + 1..]))
    }

    /// `Concat`
    pub fn joined(parts: &[&Self], axis: i64) -> Result<Self> {
        let Some(first) = parts.first() else { return misplaced() };
        let ((before, _, after), mut total) = (first.around(axis)?, 0);
        for part in parts {
            match part.around(axis)? {
                (own_before, size, own_after) if (own_before, own_after) == (before, after) => total += size,
                _ => return refuse("joins tensors that do not fit together"),
            }
        }
        let (axes, blocks) = (fitting([before, &[total], after].concat())?, before.iter().product::<usize>());
        let block =
            |block| parts.iter().filter_map(move |part| part.cells.chunks(part.cells.len() / blocks).nth(block));
        Ok(Self { cells: (0..blocks).flat_map(block).flatten().cloned().collect(), axes })
    }

    /// `FeatureVectorizer`, which would pad or cut an input of another size than it states.
    pub fn vectorised(node: &Node, parts: &[&Self]) -> Result<Self> {
        let widths = parts.iter().map(|part| part.cells.len() as i64);
        if !node.whole_numbers("inputdimensions", None).is_some_and(|stated| widths.eq(stated)) {
            return refuse("states other sizes than its inputs have");
        }
        let axes = fitting(vec![parts.iter().map(|part| part.cells.len()).sum()])?;
        Ok(Self { cells: parts.iter().flat_map(|part| part.cells.iter().cloned()).collect(), axes })
    }

    /// `Gather`, `ArrayFeatureExtractor` or `Slice`, with their other inputs.
    pub fn picked(&self, node: &Node, operands: &[&Constant]) -> Result<Self> {
        let list = |name, place: usize| node.whole_numbers(name, operands.get(place).copied());
        match (&*node.op_type, operands) {
            ("Gather", [indices]) => self.gathered(node.int("axis", 0), &indices.whole(), &indices.dims),
            ("ArrayFeatureExtractor", [indices]) => self.gathered(-1, &indices.whole(), &[indices.numbers.len()]),
            ("Slice", _) if list("steps", 3).is_none_or(|steps| steps == [1]) => {
                let [starts, ends, axes] = [list("starts", 0), list("ends", 1), list("axes", 2)];
                let (Some(&[start]), Some(&[end]), Some(&[axis])) =
                    (starts.as_deref(), ends.as_deref(), axes.as_deref())
                else {
                    return misplaced();
                };
                let size = self.around(axis)?.1 as i64;
                let [start, end] = [start, end].map(|at| if at < 0 { at + size } else { at }.clamp(0, size));
                let indices = Vec::from_iter(start..end);
                self.gathered(axis, &indices, &[indices.len()])
            }
            _ => misplaced(),
        }
    }

    fn gathered(&self, axis: i64, indices: &[i64], dims: &[usize]) -> Result<Self> {
        let (before, size, after) = self.around(axis)?;
        let (axes, inner) = (fitting([before, dims, after].concat())?, after.iter().product::<usize>());
        let range = -(size as i64)..size as i64;
        if indices.len() != dims.iter().product::<usize>() || !indices.iter().all(|index| range.contains(index)) {
            return refuse("picks a column that is not there");
        }
        let mut cells = Vec::new();
        for block in self.cells.chunks(size * inner) {
            for index in indices {
                cells.extend_from_slice(&block[index.rem_euclid(size as i64) as usize * inner..][..inner]);
            }
        }
        Ok(Self { cells: cells.into(), axes })
    }

    /// `Cast`
    pub fn cast(&self, to: i64, columns: &[Column]) -> Result<Self> {
        let to = i32::try_from(to).unwrap_or(0);
        self.map(|_, cell| {
            match (&mut cell.function, to) {
                (Function::Text(_), STRING) | (Function::Number(_), FLOAT | DOUBLE) => {}
                (Function::Number(numeric), INT32 | INT64 | BOOL) if numeric.is_flat() => {
                    let cast = |number: f64| if to == BOOL { f64::from(number != 0.0) } else { number.trunc() };
                    numeric.map_exceptions(cast);
                    numeric.line.shift = cast(numeric.line.shift);
                }
                (Function::Number(numeric), INT32 | INT64) if numeric.line == Affine::IDENTITY => {
                    numeric.is_truncated |= !columns[cell.column].is_whole;
                    numeric.map_exceptions(f64::trunc);
                }
                _ => return misplaced(),
            }
            Ok(())
        })
    }

    /// `Imputer`
    pub fn imputed(&self, node: &Node, columns: &mut [Column], folder: &Path) -> Result<Self> {
        let fills = node.typed("imputed_value_", folder)?.unwrap_or(Constant::list(Vec::new()));
        let fills = self.axes.spread(&fills.numbers, &fills.dims)?;
        let replaced = node.typed("replaced_value_", folder)?.and_then(|own| own.numbers.first().copied());
        // scikit-learn's NaN becomes the least integer in a column of integers.
        let replaced = Some(replaced.unwrap_or(0.0)).filter(|&value| !value.is_nan() && value != i64::MIN as f64);
        self.map(|at, cell| {
            let (column, numeric) = (&mut columns[cell.column], cell.numeric()?);
            match replaced {
                None => numeric.empty = numeric.empty.or(Some(fills[at])),
                Some(value) if numeric.line == Affine::IDENTITY && numeric.exceptions.len() < MAX_REPLACED => {
                    let key = Key::number(value);
                    column.list(&key)?;
                    numeric.map_exceptions(|result| if result == value { fills[at] } else { result });
                    if numeric.exceptions.iter().all(|(own, _)| *own != key) {
                        numeric.exceptions.push((key, fills[at]));
                    }
                }
                Some(_) => return misplaced(),
            }
            Ok(())
        })
    }

    /// `OneHotEncoder`, which adds an axis.
    pub fn one_hot(&self, node: &Node, columns: &mut [Column], folder: &Path) -> Result<Self> {
        let (Some(categories), Some(sizes)) = (node.typed("cats_", folder)?, self.axes.sizes()) else {
            return misplaced();
        };
        let (keys, mut cells) = (categories.keys(), Vec::new());
        let axes = fitting([sizes, &[keys.len()]].concat())?;
        for cell in self.cells.iter() {
            columns[cell.column].is_closed |= node.int("zeros", 1) == 0;
            for key in &keys {
                columns[cell.column].list(key)?;
                cells.push(cell.encoded(&[(key.clone(), 1.0)], 0.0)?);
            }
        }
        Ok(Self { cells: cells.into(), axes })
    }

    /// `LabelEncoder`, where its values are numbers.
    pub fn labelled(&self, node: &Node, columns: &mut [Column], folder: &Path) -> Result<Self> {
        let (Some(keys), Some(values)) = (node.typed("keys_", folder)?, node.typed("values_", folder)?) else {
            return misplaced();
        };
        let (keys, is_float) = (keys.keys(), node.attribute("values_floats").is_some());
        if keys.len() != values.numbers.len() || keys.len() * self.cells.len() > MAX_FEATURES {
            return misplaced();
        }
        let default = match node.typed("default_tensor", folder)?.and_then(|own| own.numbers.first().copied()) {
            Some(default) => default,
            None if is_float => node.float("default_float", 0.0),
            None => node.int("default_int64", -1) as f64,
        };
        let table: Vec<_> = keys.into_iter().zip(values.numbers).collect();
        self.map(|_, cell| {
            table.iter().try_for_each(|(key, _)| columns[cell.column].list(key))?;
            *cell = cell.encoded(&table, default)?;
            Ok(())
        })
    }

    /// `Where`, as scikit-learn fills text: a constant for some of a column's own values.
    pub fn filled(&self, condition: &Self, fill: &Constant) -> Result<Self> {
        let keys = fill.keys();
        let ([fill @ Key::Text(_)], true) = (&keys[..], condition.axes == self.axes) else { return misplaced() };
        self.map(|at, cell| match (&mut cell.function, &condition.cells[at]) {
            (
                Function::Text(replaced),
                Cell { column, function: Function::Number(Numeric { line, exceptions, .. }) },
            ) if *column == cell.column
                && (line.scale, line.shift) == (0.0, 0.0)
                && replaced.len() + exceptions.len() <= MAX_REPLACED =>
            {
                for (key, _) in exceptions.iter().filter(|(_, holds)| *holds != 0.0) {
                    replaced.retain(|(from, _)| from != key);
                    replaced.push((key.clone(), fill.clone()));
                }
                Ok(())
            }
            _ => misplaced(),
        })
    }
}
