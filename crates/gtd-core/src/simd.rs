//! Run-time selection of a SIMD instruction set.

use core::{fmt, str::FromStr};

use fearless_simd::{Level, Simd};

/// An instruction set that this CPU is known to have.
///
/// Paths add in different orders, so results repeat bit for bit on one path and to rounding across paths.
#[derive(Clone, Copy, Debug)]
pub struct SimdPath(Kind);

#[derive(Clone, Copy, Debug)]
enum Kind {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    Portable,
}

/// A function that is compiled once for each [`SimdPath`].
pub trait SimdJob {
    /// The job's result.
    type Output;
    /// Runs the job. Mark it `#[inline(always)]`, so that it is compiled with the path's instructions.
    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

impl SimdPath {
    /// The fastest path. Without the `std` feature, only what the build's target guarantees is considered.
    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self(Kind::Portable))
    }

    /// The fastest path whose vectors hold at most `byte_count` bytes. A wider one would use only its scalar tail loop.
    pub(crate) fn select_for_size(byte_count: usize) -> Self {
        Self::available()
            .find(|path| path.get_vector_size() <= byte_count)
            .unwrap_or(Self(Kind::Portable))
    }

    /// The size of one SIMD vector in bytes.
    pub(crate) fn get_vector_size(self) -> usize {
        struct VectorSize;
        impl SimdJob for VectorSize {
            type Output = usize;
            fn run<S: Simd>(self, _: S) -> usize {
                size_of::<S::u8s>()
            }
        }
        self.run(VectorSize)
    }

    /// Every path of this CPU, fastest first. The last is always `portable`.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let x86_paths = {
            let level = Level::try_detect().unwrap_or(Level::baseline());
            [
                level.as_avx512().map(Kind::Avx512),
                level.as_avx2().map(Kind::Avx2),
            ]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let x86_paths = [None];
        x86_paths
            .into_iter()
            .flatten()
            .chain([Kind::Portable])
            .map(Self)
    }

    /// `avx512`, `avx2` or `portable`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(_) => "avx2",
            Kind::Portable => "portable",
        }
    }

    /// Runs `job` with this path's instructions.
    #[doc(hidden)]
    #[inline(always)]
    pub fn run<J: SimdJob>(self, job: J) -> J::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(simd) => run_vectorized(simd, job),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(simd) => run_vectorized(simd, job),
            Kind::Portable => run_portable(job),
        }
    }
}

#[inline(always)]
fn run_vectorized<S: Simd, J: SimdJob>(simd: S, job: J) -> J::Output {
    simd.vectorize(
        #[inline(always)]
        || job.run(simd),
    )
}

/// Not inlined, so that callers do not each contain a copy of the job.
#[inline(never)]
fn run_portable<J: SimdJob>(job: J) -> J::Output {
    // `dispatch!` would compile the job for every x86 level once more.
    cfg_select! {
        all(target_arch = "x86_64", target_feature = "sse2") => {
            run_vectorized(Level::baseline().as_sse2().expect("the target has SSE2"), job)
        }
        _ => fearless_simd::dispatch!(Level::baseline(), simd => job.run(simd)),
    }
}

impl Default for SimdPath {
    fn default() -> Self {
        Self::best()
    }
}

impl fmt::Display for SimdPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A text does not name a [`SimdPath`] that this CPU supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected avx512, avx2 or portable, and one that this CPU has")]
pub struct ParseSimdPathError;

impl FromStr for SimdPath {
    type Err = ParseSimdPathError;

    fn from_str(name: &str) -> Result<Self, ParseSimdPathError> {
        Self::available()
            .find(|path| path.name().eq_ignore_ascii_case(name))
            .ok_or(ParseSimdPathError)
    }
}
