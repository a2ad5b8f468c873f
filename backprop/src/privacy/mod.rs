//! Differential privacy: what a noisy job lets out, and the noise that pays for each value.
//!
//! Two tables are neighbours if they differ in the cells that honest owners hold for one person. Each server adds
//! noise that is enough by itself, so the guarantee holds against one server together with all the other members.

mod accounting;
pub(crate) mod clipping;
pub(crate) mod noise;
pub(crate) mod plan;
mod sampler;
#[cfg(test)]
mod tests;

pub use accounting::{BUDGET_EPSILON, DELTA, TRAINING_EPSILON, chance_of_telling, epsilon_of, guarantee, rho_of};
pub use sampler::NoiseSeed;
