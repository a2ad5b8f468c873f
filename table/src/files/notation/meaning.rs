//! Cells that can be read two ways, such as `1.234` and `01/02/2024`.
//!
//! Such a cell is read as the unambiguous cells around it are written, and refused if there are none.

/// What a cell may mean, where there are two conventions `C`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning<C> {
    Invalid,
    Plain(f64),
    Only(C, f64),
    Either([(C, f64); 2]),
}

impl<C: Copy + PartialEq> Meaning<C> {
    pub(crate) fn of(meanings: [(C, Option<f64>); 2]) -> Self {
        match meanings {
            [(_, Some(a)), (_, Some(b))] if a == b => Self::Plain(a),
            [(first, Some(a)), (second, Some(b))] => Self::Either([(first, a), (second, b)]),
            [(convention, Some(value)), _] | [_, (convention, Some(value))] => Self::Only(convention, value),
            _ => Self::Invalid,
        }
    }

    pub(crate) fn is_valid(self) -> bool {
        self != Self::Invalid
    }

    pub(crate) fn under(self, convention: Option<C>) -> Option<f64> {
        match self {
            Self::Invalid => None,
            Self::Plain(value) | Self::Only(_, value) => Some(value),
            Self::Either(both) => both.iter().find(|(under, _)| Some(*under) == convention).map(|(_, value)| *value),
        }
    }
}

/// What some cells show of the convention they follow.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Evidence<C> {
    #[default]
    None,
    /// Only cells that can be read both ways.
    Ambiguous,
    For(C),
    Mixed,
}

impl<C: Copy + PartialEq> Evidence<C> {
    pub(crate) fn see(&mut self, meaning: Meaning<C>) {
        match meaning {
            Meaning::Invalid | Meaning::Plain(_) => {}
            Meaning::Only(convention, _) => *self = self.and(Self::For(convention)),
            Meaning::Either(_) => *self = self.and(Self::Ambiguous),
        }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, known) | (known, Self::None) | (Self::Ambiguous, known) | (known, Self::Ambiguous) => known,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }

    pub(crate) fn convention(self) -> Option<C> {
        if let Self::For(convention) = self { Some(convention) } else { None }
    }
}
