//! An agent's result.

/// What an agent says of one row.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The class with the highest score.
    pub class: usize,
    /// For each class, about 1 if the row is of it and about 0 if not. These are not probabilities.
    pub scores: Vec<f32>,
}
