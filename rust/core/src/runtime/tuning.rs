//! Switch-over sizes. They change the speed and never the tree; tests lower them so that small
//! inputs reach every path.

use fearless_simd::Level;

/// The sizes at which one method takes over from another.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Nodes of at most this many rows leave histograms for sorted columns. By default this
    /// depends on the criterion and on the depth that remains.
    pub sorted_rows: Option<usize>,
    /// The most rows in a subtree that is searched by counting ranks, up to 4,096.
    pub ranked_rows: usize,
    /// Bins per histogram, from 2 to 255.
    pub bins: usize,
    /// Work on fewer cells than this stays on one thread.
    pub parallel_cells: usize,
    /// Nodes of more cells than this are not presorted, which takes eight bytes a cell. They sort each
    /// column when it is searched.
    pub carried_cells: usize,
    /// The widest instructions to use where the processor has them.
    pub cpu: Cpu,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            sorted_rows: None,
            ranked_rows: 4096,
            bins: 255,
            parallel_cells: 1 << 15,
            carried_cells: 1 << 26,
            cpu: Cpu::Avx512,
        }
    }
}

impl Tuning {
    /// The same, but for a job that stays on the calling thread however large it is.
    pub fn on_this_thread(self) -> Self {
        Self { parallel_cells: usize::MAX, ..self }
    }
}

/// A limit on vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    /// 128-bit vectors, as every 64-bit processor has.
    Portable,
    /// 256-bit vectors.
    Avx2,
    /// The widest there are.
    Avx512,
}

impl Cpu {
    pub(crate) fn level(self) -> Level {
        let widest = Level::new();
        #[cfg(target_arch = "x86_64")]
        let limited = match self {
            Self::Portable => widest.as_sse4_2().map(fearless_simd::Simd::level),
            Self::Avx2 => widest.as_avx2().map(fearless_simd::Simd::level),
            Self::Avx512 => None,
        };
        #[cfg(not(target_arch = "x86_64"))]
        let limited = None;
        limited.unwrap_or(widest)
    }
}
