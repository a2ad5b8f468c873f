//! The arithmetic of BLS12-381, in batches. Each algorithm is written once over [`lanes::Lanes`], and [`dispatch`]
//! picks the lanes once a batch.

#[cfg(target_arch = "x86_64")]
pub mod avx2;
mod backend;
pub mod codec;
pub mod combine;
pub mod constants;
pub mod curve;
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
mod doubles;
mod field;
pub mod fixed_base;
mod forms;
pub mod generators;
#[cfg(target_arch = "x86_64")]
pub mod ifma;
mod interpolation;
mod invert;
pub mod lanes;
mod limbs;
pub mod marks;
mod merged_lines;
pub mod miller;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
pub mod neon;
mod portable;
mod power_basis;
pub mod powers;
pub mod target;
#[cfg(test)]
mod tests;
pub mod tower;
pub mod trail;
mod vector_limbs;

pub(crate) use self::backend::dispatch;
pub use self::backend::{Backend, backend};
use self::lanes::MAX_LANES;

/// How many of `count` items a task takes: whole vectors, an equal share for each thread, within limits.
fn task_size(count: usize, least: usize, most: usize) -> usize {
    let tasks = count.div_ceil(most).next_multiple_of(rayon::current_num_threads()).max(1);
    count.div_ceil(tasks).next_multiple_of(MAX_LANES).max(least)
}
