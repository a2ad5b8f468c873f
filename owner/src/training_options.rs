//! From what a user has chosen to a job's settings.

use backprop::{JobKind, Optimizer, Settings};

/// How to train. What is left open here follows from the rest.
#[derive(Clone, Debug, Default)]
pub struct TrainingOptions {
    /// By default Newton's method where it suits the model, SGD with noise, and otherwise Adam.
    pub optimizer: Option<Optimizer>,
    /// The rows in a step. The default depends on whether there is noise.
    pub batch: Option<usize>,
    /// The noise. A dry run has none by default, and a job has what is usual for its kind.
    pub epsilon: Option<f64>,
    /// The settings whose defaults depend on nothing else. Its own optimiser, batch and epsilon are not looked at.
    pub rest: Settings,
}

impl TrainingOptions {
    /// The settings of a run that holds every file, which is exact unless it is given an epsilon.
    pub fn for_dry_run(&self) -> Settings {
        self.settings(JobKind::Train, self.epsilon)
    }

    /// The settings of a job at the servers, which has noise unless it `is_exact`.
    pub fn for_job(&self, kind: JobKind, is_exact: bool) -> Settings {
        let epsilon = self.epsilon.or(kind.usual_epsilon()).filter(|_| !is_exact);
        self.settings(kind, epsilon)
    }

    fn settings(&self, kind: JobKind, epsilon: Option<f64>) -> Settings {
        let usual = epsilon.map_or_else(Settings::default, Settings::with_noise);
        let (optimizer, batch) = (self.optimizer.unwrap_or(usual.optimizer), self.batch.or(usual.batch));
        let settings = Settings { optimizer, batch, epsilon, kind, ..self.rest.clone() };
        if self.optimizer.is_none() { settings.preferring_newton() } else { settings }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_optimiser_suits_the_model_and_the_noise_unless_it_is_chosen() {
        let linear =
            TrainingOptions { rest: Settings { hidden: Vec::new(), ..Settings::default() }, ..Default::default() };
        assert_eq!(linear.for_dry_run().optimizer, Optimizer::Newton);
        assert_eq!(linear.for_job(JobKind::Train, true).optimizer, Optimizer::Newton);
        let Settings { optimizer, epsilon, batch, .. } = linear.for_job(JobKind::Train, false);
        assert_eq!((optimizer, epsilon, batch), (Optimizer::Sgd, Some(8.0), None));
        assert_eq!(
            TrainingOptions { optimizer: Some(Optimizer::Adam), ..linear }.for_dry_run().optimizer,
            Optimizer::Adam
        );
        assert_eq!(TrainingOptions::default().for_dry_run(), Settings::default());
    }
}
