//! The cells that the first layer takes, as blends of terms that a client can work out from a file.

use std::collections::HashMap;

use backprop::MAX_FEATURES;
use backprop::predict::{Field, NumberTerm, Term, Unlisted};

use super::affine::Affine;
use super::cell::{Cell, Function, Key, Numeric};
use super::columns::Column;
use super::error::{Result, refuse};
use crate::named::Blend;

/// How an export lists an empty cell among a column's texts. pandas calls it `nan`.
const EMPTY_TEXTS: [&str; 2] = ["", "nan"];

pub struct Fields {
    pub fields: Vec<Field>,
    /// For each cell.
    pub blends: Vec<Blend>,
    /// For each term, how the graph scales it.
    pub scaling: Vec<Affine>,
}

impl Fields {
    pub fn new(columns: &[Column], cells: &[Cell]) -> Result<Self> {
        let mut uses = vec![Vec::new(); columns.len()];
        for (at, cell) in cells.iter().enumerate() {
            match &cell.function {
                Function::Number(numeric) if !numeric.is_truncated => uses[cell.column].push((at, numeric)),
                _ => return refuse("its first layer takes text or rounded numbers; encode them as categories"),
            }
        }
        let blends = cells.iter().map(|_| Blend { constant: 0.0, factors: Vec::new() }).collect();
        let mut all = Self { fields: Vec::new(), blends, scaling: Vec::new() };
        for (column, uses) in columns.iter().zip(&uses) {
            all.add(column, uses);
            if all.scaling.len() > MAX_FEATURES {
                return refuse(format!("it has more than {MAX_FEATURES} numbers and categories, which is the limit"));
            }
        }
        Ok(all)
    }

    /// Adds a column, given the cells that are made from it with their places.
    fn add(&mut self, column: &Column, uses: &[(usize, &Numeric)]) {
        let first = self.scaling.len();
        let sloped = uses.iter().map(|(_, numeric)| numeric).find(|numeric| !numeric.is_flat());
        let when_empty = sloped.and_then(|own| Some((own.empty? - own.line.shift) / own.line.scale)).unwrap_or(0.0);
        let mut terms = Vec::from_iter(sloped.map(|_| Term::Number(NumberTerm { when_empty, ..Default::default() })));
        let mut places = HashMap::new();
        for key in column.listed.iter().filter(|_| !uses.is_empty()) {
            let term = match key {
                Key::Number(bits) => Term::Equals(f64::from_bits(*bits)),
                Key::Text(text) if text.is_empty() => continue,
                Key::Text(text) => Term::Category(text.to_string()),
            };
            places.insert(key, first + terms.len());
            terms.push(term);
        }

        let empty_key = EMPTY_TEXTS.map(|text| Key::Text(text.into())).into_iter().find(|key| column.lists(key));
        let (mut takes_empty, mut has_empty_term) = (true, false);
        for &(at, Numeric { line, exceptions, empty, .. }) in uses {
            let blend = &mut self.blends[at];
            blend.constant = line.shift;
            blend.factors.extend((line.scale != 0.0).then_some((first, line.scale)));
            for (key, result) in exceptions {
                let on_line = line.of(if let Key::Number(bits) = key { f64::from_bits(*bits) } else { 0.0 });
                blend.factors.extend(places.get(key).map(|&term| (term, result - on_line)));
            }
            let empty = if column.is_text {
                let listed = exceptions.iter().find(|(key, _)| Some(key) == empty_key.as_ref());
                (empty_key.is_some() || !column.is_closed).then(|| listed.map_or(line.shift, |(_, result)| *result))
            } else {
                *empty
            };
            takes_empty &= empty.is_some();
            let rest = empty.map_or(0.0, |empty| empty - line.of(when_empty));
            // What is left by rounding alone needs no term.
            if rest.abs() > 1e-9 * line.shift.abs().max(empty.unwrap_or(0.0).abs()) {
                blend.factors.push((first + terms.len(), rest));
                has_empty_term = true;
            }
        }
        terms.extend(has_empty_term.then_some(Term::Empty));

        self.scaling.extend(sloped.map(|numeric| numeric.line));
        self.scaling.resize(first + terms.len(), Affine::IDENTITY);
        let unlisted = if column.is_closed { Unlisted::Refused } else { Unlisted::Taken };
        self.fields.push(Field { name: column.name.clone(), terms, takes_empty, unlisted });
    }
}
