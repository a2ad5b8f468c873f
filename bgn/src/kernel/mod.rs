//! The arithmetic of BLS12-381, in batches. Each algorithm is written once over [`lanes::Lanes`], and [`dispatch`]
//! picks the lanes once a batch.

pub mod codec;
pub mod combine;
pub mod constants;
pub mod curve;
mod field;
pub mod fixed_base;
pub mod generators;
#[cfg(target_arch = "x86_64")]
pub mod ifma;
mod invert;
pub mod lanes;
mod limbs;
pub mod marks;
mod merged_lines;
pub mod miller;
pub mod target;
#[cfg(test)]
mod tests;
pub mod tower;
pub mod trail;
mod vector_limbs;

use std::fmt;
use std::sync::LazyLock;

use self::lanes::MAX_LANES;

/// The instructions that the arithmetic runs on. Both give the same results, bit for bit.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Backend {
    /// Eight values at a time, on AVX-512 IFMA.
    Ifma,
    /// One value at a time, on any CPU.
    Portable,
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Ifma => "AVX-512 IFMA",
            Self::Portable => "portable",
        })
    }
}

/// The back end in use: the fastest that the CPU has, unless the environment has `BLINDPROP_KERNELS=portable`.
pub fn backend() -> Backend {
    static BACKEND: LazyLock<Backend> = LazyLock::new(|| {
        let forced = std::env::var_os("BLINDPROP_KERNELS").is_some_and(|name| name == "portable");
        if has_ifma() && !forced { Backend::Ifma } else { Backend::Portable }
    });
    *BACKEND
}

/// Whether this CPU can run [`Backend::Ifma`].
pub fn has_ifma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return ifma::available();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Evaluates an expression with the type `$lanes` set to the lanes of a back end, by default the one in use.
///
/// Use it only in functions that are not generic, so that the kernels are compiled, optimised, in this crate.
macro_rules! dispatch {
    ($lanes:ident => $call:expr) => {
        $crate::kernel::dispatch!($crate::backend(), $lanes => $call)
    };
    ($backend:expr, $lanes:ident => $call:expr) => {
        match $backend {
            #[cfg(target_arch = "x86_64")]
            $crate::Backend::Ifma => {
                assert!($crate::kernel::has_ifma());
                type $lanes = $crate::kernel::ifma::Ifma;
                $call
            }
            _ => {
                type $lanes = u64;
                $call
            }
        }
    };
}
pub(crate) use dispatch;

/// How many of `count` items a task takes: whole vectors, an equal share for each thread, within limits.
fn task_size(count: usize, least: usize, most: usize) -> usize {
    let tasks = count.div_ceil(most).next_multiple_of(rayon::current_num_threads()).max(1);
    count.div_ceil(tasks).next_multiple_of(MAX_LANES).max(least)
}
