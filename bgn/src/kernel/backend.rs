//! Which lanes the arithmetic runs on.

use std::ffi::OsStr;
use std::fmt;
use std::sync::LazyLock;

/// The instructions that the arithmetic runs on. All give the same results, bit for bit.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Backend {
    /// Eight values at a time, on AVX-512 IFMA.
    Ifma,
    /// Four values at a time, on AVX2 and FMA.
    Avx2,
    /// Two values at a time, on 64-bit ARM.
    Neon,
    /// One value at a time, on any CPU.
    Portable,
}

impl Backend {
    /// The back ends that this CPU can run, the fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Ifma, Self::Avx2, Self::Neon, Self::Portable].into_iter().filter(|backend| backend.is_available())
    }

    pub(crate) fn is_available(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Ifma => super::ifma::available(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => super::avx2::available(),
            Self::Neon => cfg!(all(target_arch = "aarch64", target_feature = "neon")),
            _ => self == Self::Portable,
        }
    }

    /// The first of `available` that a value of `BLINDPROP_KERNELS` allows.
    fn choose(available: impl IntoIterator<Item = Self>, setting: Option<&OsStr>) -> Self {
        let is_allowed = |backend: &Self| match setting.and_then(OsStr::to_str) {
            Some("portable") => *backend == Self::Portable,
            Some("no-ifma") => *backend != Self::Ifma,
            _ => true,
        };
        available.into_iter().find(is_allowed).unwrap_or(Self::Portable)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Ifma => "AVX-512 IFMA",
            Self::Avx2 => "AVX2",
            Self::Neon => "NEON",
            Self::Portable => "portable",
        })
    }
}

/// The back end in use: the fastest that the CPU has.
///
/// With `BLINDPROP_KERNELS=no-ifma` in the environment it is the fastest that needs no AVX-512, and with
/// `BLINDPROP_KERNELS=portable` it is [`Backend::Portable`].
pub fn backend() -> Backend {
    static BACKEND: LazyLock<Backend> =
        LazyLock::new(|| Backend::choose(Backend::available(), std::env::var_os("BLINDPROP_KERNELS").as_deref()));
    *BACKEND
}

/// Evaluates an expression with the type `$lanes` set to the lanes of a back end, by default the one in use.
///
/// Use it only in functions that are not generic, so that the kernels are compiled, optimised, in this crate.
macro_rules! dispatch {
    ($lanes:ident => $call:expr) => {
        $crate::kernel::dispatch!($crate::backend(), $lanes => $call)
    };
    ($backend:expr, $lanes:ident => $call:expr) => {{
        let backend: $crate::Backend = $backend;
        assert!(backend.is_available());
        match backend {
            #[cfg(target_arch = "x86_64")]
            $crate::Backend::Ifma => {
                type $lanes = $crate::kernel::ifma::Ifma;
                $call
            }
            #[cfg(target_arch = "x86_64")]
            $crate::Backend::Avx2 => {
                type $lanes = $crate::kernel::avx2::Avx2;
                $call
            }
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            $crate::Backend::Neon => {
                type $lanes = $crate::kernel::neon::Neon;
                $call
            }
            _ => {
                type $lanes = u64;
                $call
            }
        }
    }};
}
pub(crate) use dispatch;

#[cfg(test)]
mod tests {
    use super::Backend::{self, Avx2, Ifma, Neon, Portable};

    #[test]
    fn the_fastest_back_end_that_the_setting_allows_is_chosen() {
        let cpus: [(&[Backend], _); 4] = [
            (&[Ifma, Avx2, Portable], [Ifma, Avx2, Portable]),
            (&[Avx2, Portable], [Avx2, Avx2, Portable]),
            (&[Neon, Portable], [Neon, Neon, Portable]),
            (&[Portable], [Portable; 3]),
        ];
        for (cpu, expected) in cpus {
            let choose = |setting: Option<&str>| Backend::choose(cpu.to_vec(), setting.map(AsRef::as_ref));
            assert_eq!([None, Some("no-ifma"), Some("portable")].map(choose), expected);
        }
    }
}
