//! Functions in floating point that give the same bits on every machine.

/// The logistic function.
pub fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-x))
}

/// Its derivative.
pub fn sigmoid_slope(x: f64) -> f64 {
    sigmoid(x) * (1.0 - sigmoid(x))
}

/// The risk of an event whose cumulative hazard has this logarithm.
pub fn risk_of_log_hazard(x: f64) -> f64 {
    -libm::expm1(-libm::exp(x))
}
