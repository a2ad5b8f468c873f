//! An agent's result.

/// What an agent says of one row.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The class with the highest score.
    pub class: usize,
    /// For each class, about 1 if the row is of it and about 0 if not. These are not probabilities.
    pub scores: Vec<f32>,
}

/// Withholds the decisions on the rows that are `empty`, which would only be those on an average row.
pub(crate) fn unless_empty(decisions: Vec<Decision>, empty: &[usize]) -> Vec<Option<Decision>> {
    decisions
        .into_iter()
        .zip(0..)
        .map(|(decision, row)| empty.binary_search(&row).is_err().then_some(decision))
        .collect()
}
