//! The choices that owners make and approve.

use serde::{Deserialize, Serialize};

use crate::error::check_limit;
use crate::limits::{MAX_BATCH, MAX_EPOCHS, MAX_HIDDEN_LAYERS, MAX_PARAMETERS, MAX_UNITS};
use crate::survival::Survival;
use crate::{JobKind, Layout, Result};

/// The default batch of an exact job.
pub(crate) const EXACT_BATCH: usize = 32;
const NOISY_EPOCHS: u32 = 10;

macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($variants:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
        #[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum $name { $($variants)* }
    };
}

choice! {
    /// The function after each hidden layer.
    Activation {
        /// max(0, x), capped at 8
        #[default]
        Relu,
        /// The logistic function
        Sigmoid,
        /// The hyperbolic tangent
        Tanh,
    }
}

choice! {
    /// How gradients become steps. Any learning rate falls linearly to zero.
    Optimizer {
        /// Momentum, and a step size for each weight
        #[default]
        Adam,
        /// A step size for each weight
        Rmsprop,
        /// Stochastic gradient descent with momentum 0.875
        Sgd,
        /// Newton's method, for a regression with standard errors. Adam stands in for survival, or past two classes or 128 weights
        Newton,
    }
}

choice! {
    /// What a classifier minimises. Regression always uses squared error.
    Loss {
        /// On a sigmoid for two classes, on a softmax for more
        #[default]
        CrossEntropy,
        /// On a sigmoid for each output
        SquaredError,
    }
}

choice! {
    /// Which joined rows a job uses.
    RowChoice {
        /// Every row of an upload that has the label column
        #[default]
        Labelled,
        /// Only rows for which every column has a holder
        Complete,
    }
}

choice! {
    /// How much a classifier tells the sender of a query. A regression always tells its number.
    Answer {
        /// The likeliest class and each class's probability
        #[default]
        Probabilities,
        /// The likeliest class alone, which says far less about the model
        Class,
    }
}

choice! {
    /// How the servers compute matrix products. The result is the same, bit for bit.
    Products {
        /// On BGN ciphertexts in the cloud: little traffic, and work that spreads over workers
        #[default]
        Pairings,
        /// From oblivious transfers: far less CPU time, and for wide layers far more traffic
        Shares,
    }
}

impl Products {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// The terms on which a job's model stays at the servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keep {
    /// How much each query is told.
    pub answer: Answer,
    /// The rows that each member may ask about, in all. Enough answers would give the model away.
    pub quota: u32,
}

/// Everything about a job that its owners choose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The units of each hidden layer.
    pub hidden: Vec<usize>,
    /// The function after each hidden layer.
    pub activation: Activation,
    /// What a classifier minimises.
    pub loss: Loss,
    /// How gradients become steps.
    pub optimizer: Optimizer,
    /// The first step's learning rate; `None` suits it to the optimiser and the network.
    pub learning_rate: Option<f64>,
    /// Passes over the training rows; `None` suits it to their number, or with noise is 10.
    pub epochs: Option<u32>,
    /// The most rows in a step. Batches are evened out, so that no step sees a last few rows alone. `None` is 32, or
    /// with noise suits it to the rows. Newton's method has no use for it.
    pub batch: Option<usize>,
    /// The fraction of rows held out of training to measure the model. Fewer than 20 rows are made 20, or none
    /// in a table of under 60.
    pub holdout: f64,
    /// Stop after the first epoch whose training loss is below this. Both servers learn which epoch that is.
    pub stop_below: Option<f64>,
    /// Weigh rows so that each class counts equally.
    pub balance_classes: bool,
    /// Which joined rows to use.
    pub rows: RowChoice,
    /// Fixes the initial weights, the order of batches and all rounding. It is public and protects nothing.
    pub seed: u64,
    /// If set, the model is never released: it stays as shares at the two servers, which answer members' queries.
    #[serde(default)]
    pub keep: Option<Keep>,
    /// The job's differential privacy. `None` makes it exact, and its recipients could then read rows from the result.
    #[serde(default)]
    pub epsilon: Option<f64>,
    /// What the job computes. Any kind but training heeds only `rows`, `epsilon` and `products` of the other settings.
    #[serde(default, skip_serializing_if = "JobKind::is_train")]
    pub kind: JobKind,
    /// Half of this times the squared weights is added to the loss summed over the training rows. `None` suits it to
    /// the rows and the network.
    #[serde(default = "no_penalty")]
    pub l2: Option<f64>,
    /// If set, the label is a time, and the model gives the risk of an event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub survival: Option<Survival>,
    /// How the servers compute matrix products.
    #[serde(default, skip_serializing_if = "Products::is_default")]
    pub products: Products,
}

/// Terms that name no penalty were approved without one.
fn no_penalty() -> Option<f64> {
    Some(0.0)
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            hidden: vec![8],
            activation: Activation::default(),
            loss: Loss::default(),
            optimizer: Optimizer::default(),
            learning_rate: None,
            epochs: None,
            batch: Some(EXACT_BATCH),
            holdout: 0.2,
            stop_below: None,
            balance_classes: false,
            rows: RowChoice::default(),
            seed: 0,
            keep: None,
            epsilon: None,
            kind: JobKind::Train,
            l2: None,
            survival: None,
            products: Products::default(),
        }
    }
}

impl Settings {
    /// The defaults of a job with noise. Those of [`Settings::default`] are an exact job's.
    pub fn with_noise(epsilon: f64) -> Self {
        // Only plain momentum cancels the noise that each step takes back.
        Self { epsilon: Some(epsilon), optimizer: Optimizer::Sgd, batch: None, ..Self::default() }
    }

    /// The passes over the rows, unless they follow from the number of rows.
    ///
    /// With noise they never do. Members see the epochs, and could steer the rows to where one more ID changes them.
    pub fn fixed_epochs(&self) -> Option<u32> {
        self.epochs.or(self.epsilon.map(|_| NOISY_EPOCHS))
    }

    /// Refuses settings, or a layout, that are past the limits.
    pub fn check(&self, layout: &Layout) -> Result<()> {
        layout.check()?;
        self.survival.iter().try_for_each(|survival| survival.check(layout, self))?;
        self.kind.check(layout, self)?;
        self.check_newton()?;
        check_limit("the number of hidden layers", self.hidden.len(), 0..=MAX_HIDDEN_LAYERS)?;
        for &units in &self.hidden {
            check_limit("the size of a hidden layer", units, 1..=MAX_UNITS)?;
        }
        check_limit("the number of weights", self.parameters(layout), 1..=MAX_PARAMETERS)?;
        if let Some(batch) = self.batch {
            check_limit("the batch size", batch, 1..=MAX_BATCH)?;
        }
        if let Some(epsilon) = self.epsilon {
            check_limit("epsilon", epsilon, 0.1..=1000.0)?;
            if self.stop_below.is_some() {
                return Err(crate::Error::Limit(
                    "a job with noise cannot stop at a loss, since it never works one out; set its epochs instead"
                        .into(),
                ));
            }
        }
        check_limit("the holdout", self.holdout, 0.0..=0.9)?;
        if let Some(epochs) = self.epochs {
            check_limit("the number of epochs", epochs, 1..=MAX_EPOCHS)?;
        }
        if let Some(rate) = self.learning_rate {
            let most = if self.optimizer == Optimizer::Sgd { 16.0 } else { 1.0 };
            check_limit(&format!("the learning rate of {}", self.optimizer), rate, 0.0001..=most)?;
        }
        if let Some(l2) = self.l2 {
            check_limit("the penalty on weights", l2, 0.0..=1e6)?;
        }
        if let Some(loss) = self.stop_below {
            check_limit("the loss to stop below", loss, 0.0001..=100.0)?;
        }
        if let Some(keep) = self.keep {
            check_limit("the quota of a kept model", keep.quota, 1..=u32::MAX)?;
        }
        if self.balance_classes && layout.classes() == 0 {
            return Err(crate::Error::Limit(
                "classes cannot be balanced in a regression; leave them unbalanced".into(),
            ));
        }
        Ok(())
    }

    /// Whether the network starts as a regression and has a penalty by default, as the default one with one output
    /// does. With noise neither helps, and for other networks neither has been shown to.
    pub(crate) fn has_linear_path(&self, layout: &Layout) -> bool {
        let is_usual =
            self.activation == Activation::Relu && (self.loss == Loss::CrossEntropy || layout.classes() == 0);
        is_usual
            && matches!(self.hidden[..], [units] if units >= 4)
            && layout.label.feature_count() == 1
            && self.epsilon.is_none()
    }

    /// The learning rate of the first step: the one chosen, or the default for this network without noise.
    pub(crate) fn initial_rate(&self, layout: &Layout) -> f64 {
        self.learning_rate.unwrap_or_else(|| {
            // Every weight moves by about the rate, so a unit with more inputs needs a smaller one.
            let fan_in = self.layers(layout).iter().map(|&(inputs, _)| inputs).max().unwrap_or(1);
            let width = libm::sqrt(32.0 / fan_in as f64).min(1.0);
            let rate = match (self.optimizer, self.activation) {
                (Optimizer::Adam | Optimizer::Rmsprop, _) if self.has_linear_path(layout) => 0.05,
                (Optimizer::Adam | Optimizer::Newton, _) => 0.1,
                (Optimizer::Rmsprop, _) => 0.1,
                (Optimizer::Sgd, Activation::Sigmoid) => 0.8,
                (Optimizer::Sgd, _) => 0.2,
            };
            rate * width
        })
    }

    /// The learning rate of the first step, unless it follows from the rows and the noise.
    pub fn fixed_rate(&self, layout: &Layout) -> Option<f64> {
        let follows_noise = self.epsilon.is_some() && self.optimizer == Optimizer::Sgd && self.learning_rate.is_none();
        (!follows_noise).then(|| self.initial_rate(layout))
    }

    /// A study's layout as this job uses it.
    pub fn applied_to(&self, layout: &Layout) -> Layout {
        Layout { event: self.survival.as_ref().map(|survival| survival.event), ..layout.clone() }
    }

    /// The inputs and outputs of each layer.
    pub fn layers(&self, layout: &Layout) -> Vec<(usize, usize)> {
        let hidden = self.hidden.iter().copied();
        [self.applied_to(layout).feature_count()]
            .into_iter()
            .chain(hidden.clone())
            .zip(hidden.chain([layout.label.feature_count()]))
            .collect()
    }

    /// The layers' weights and biases, and after them a survival model's bias for each interval of time.
    pub(crate) fn parameters(&self, layout: &Layout) -> usize {
        let of_layers: usize = self.layers(layout).iter().map(|(inputs, outputs)| (inputs + 1) * outputs).sum();
        of_layers + self.survival.as_ref().map_or(0, Survival::intervals)
    }
}
