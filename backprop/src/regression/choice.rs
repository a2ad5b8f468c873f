//! Which jobs Newton's method fits, and its defaults.

use crate::{Error, Layout, Loss, MAX_NEWTON_WEIGHTS, MIN_STEPS, Optimizer, Result, Settings};

/// From zero, a rare outcome or a nearly separating column takes some ten steps.
const LOGISTIC_EPOCHS: u32 = 12;
/// One step all but solves a linear regression. The next three take out its rounding, and the last epoch checks.
const LINEAR_EPOCHS: u32 = 5;
/// The penalty that a standard normal prior on each standardised weight gives. It keeps separated classes finite.
const LOGISTIC_PENALTY: f64 = 1.0;

impl Settings {
    /// Whether the settings describe a plain regression, whatever its label and width.
    fn suit_newton(&self) -> bool {
        self.hidden.is_empty()
            && self.epsilon.is_none()
            && self.loss == Loss::CrossEntropy
            && !self.balance_classes
            && self.learning_rate.is_none()
            && self.stop_below.is_none()
            && self.epochs.is_none_or(|epochs| u64::from(epochs) >= MIN_STEPS)
    }

    /// The same settings with Newton's method, if they suit it. This is for when nobody has chosen an optimiser.
    pub fn preferring_newton(self) -> Self {
        if self.suit_newton() { Self { optimizer: Optimizer::Newton, ..self } } else { self }
    }

    /// Whether Newton's method fits the model.
    pub fn uses_newton(&self, layout: &Layout) -> bool {
        self.optimizer == Optimizer::Newton
            && self.kind.is_train()
            && self.survival.is_none()
            && layout.classes() <= 2
            && layout.feature_count() < MAX_NEWTON_WEIGHTS
    }

    /// The optimiser that runs. Adam stands in where the label or the width rules Newton's method out.
    pub fn optimizer_for(&self, layout: &Layout) -> Optimizer {
        if self.optimizer == Optimizer::Newton && !self.uses_newton(layout) { Optimizer::Adam } else { self.optimizer }
    }

    /// The penalty that Newton's method applies.
    pub fn newton_penalty(&self, layout: &Layout) -> f64 {
        self.l2.unwrap_or(if layout.classes() == 2 { LOGISTIC_PENALTY } else { 0.0 })
    }

    pub(crate) fn newton_epochs(&self, layout: &Layout) -> u32 {
        self.epochs.unwrap_or(if layout.classes() == 2 { LOGISTIC_EPOCHS } else { LINEAR_EPOCHS })
    }

    pub(crate) fn check_newton(&self) -> Result<()> {
        if self.optimizer != Optimizer::Newton || self.suit_newton() {
            return Ok(());
        }
        Err(Error::Limit(format!(
            "Newton's method needs at least {MIN_STEPS} epochs, and takes no hidden layer, noise, squared-error loss, \
             balanced classes, learning rate or loss to stop below; drop those, or choose another optimiser"
        )))
    }
}
