//! A value before the first dense layer, as a function of one column.

use std::rc::Rc;

use super::affine::Affine;
use super::axes::Axes;
use super::error::{Result, misplaced};

/// A value that an encoder or an imputer looks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// The bits of a number.
    Number(u64),
    Text(Rc<str>),
}

impl Key {
    pub fn number(number: f64) -> Self {
        // Adding zero turns -0 into 0.
        Self::Number((number + 0.0).to_bits())
    }
}

#[derive(Clone)]
pub struct Cell {
    /// Its column, counted through all the graph's inputs.
    pub column: usize,
    pub function: Function,
}

#[derive(Clone)]
pub enum Function {
    Number(Numeric),
    /// The column's text, except that the first of each pair becomes the second.
    Text(Vec<(Key, Key)>),
}

/// A line through the column's number, with exceptions. An encoded category is a flat line.
#[derive(Clone)]
pub struct Numeric {
    pub line: Affine,
    /// The results for some values of the column.
    pub exceptions: Vec<(Key, f64)>,
    /// The result for an empty cell of a column of numbers, if there is one.
    pub empty: Option<f64>,
    /// Whether fractions were cut off, which no line does. Only an encoder may then follow.
    pub is_truncated: bool,
}

impl Numeric {
    pub const IDENTITY: Self =
        Self { line: Affine::IDENTITY, exceptions: Vec::new(), empty: None, is_truncated: false };

    pub fn is_flat(&self) -> bool {
        self.line.scale == 0.0
    }

    /// Changes the results that are not on the line.
    pub fn map_exceptions(&mut self, function: impl Fn(f64) -> f64) {
        let results = self.exceptions.iter_mut().map(|(_, result)| result).chain(&mut self.empty);
        results.for_each(|result| *result = function(*result));
    }

    pub fn apply(&mut self, step: Affine) {
        self.line = self.line.then(step);
        self.map_exceptions(|result| step.of(result));
    }
}

impl Cell {
    pub fn numeric(&mut self) -> Result<&mut Numeric> {
        if let Function::Number(numeric) = &mut self.function { Ok(numeric) } else { misplaced() }
    }

    /// About how many numbers' worth of memory it takes.
    pub fn size(&self) -> usize {
        10 + match &self.function {
            Function::Number(numeric) => 4 * numeric.exceptions.len(),
            Function::Text(replaced) => 6 * replaced.len(),
        }
    }

    /// The cell after an encoder that gives each key its number, and any other value `default`.
    pub fn encoded(&self, table: &[(Key, f64)], default: f64) -> Result<Self> {
        let (replaced, empty) = match &self.function {
            Function::Text(replaced) => (replaced.clone(), None),
            Function::Number(numeric) if numeric.line == Affine::IDENTITY => {
                let key = |number: f64| Key::number(if numeric.is_truncated { number.trunc() } else { number });
                (numeric.exceptions.iter().map(|(from, to)| (from.clone(), key(*to))).collect(), numeric.empty.map(key))
            }
            Function::Number(_) => return misplaced(),
        };
        let code = |key: &Key| table.iter().find(|(own, _)| own == key).map_or(default, |(_, code)| *code);
        let kept = table.iter().filter(|(key, _)| replaced.iter().all(|(from, _)| from != key)).cloned();
        let exceptions = replaced.iter().map(|(from, to)| (from.clone(), code(to))).chain(kept).collect();
        let line = Affine { scale: 0.0, shift: default };
        let numeric = Numeric { line, exceptions, empty: empty.as_ref().map(code), is_truncated: false };
        Ok(Self { column: self.column, function: Function::Number(numeric) })
    }
}

/// A tensor before the first dense layer.
#[derive(Clone)]
pub struct Prepared {
    pub cells: Rc<[Cell]>,
    pub axes: Axes,
}
