//! The neural network in fixed point: its layers, activations, losses and optimisers.

pub mod activation;
pub mod forward;
pub mod initial;
pub mod layers;
pub mod loss;
pub mod optimizer;
pub mod penalty;
pub mod readout;
pub mod scores;

#[cfg(test)]
mod gradient_tests;
