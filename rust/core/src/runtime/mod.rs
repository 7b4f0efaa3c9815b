//! Threads, vector instructions and interruption.
//!
//! Work is cut into pieces by its size alone and the pieces' results are combined in order, so
//! nothing that is computed depends on the number of threads.

mod brief;
mod cgroup;
mod fill;
mod memory;
mod pool;
mod timeline;
mod tuning;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use fearless_simd::Level;
use rayon::prelude::*;

use crate::{Error, Result};
pub(crate) use brief::{CountOnDrop, claim, has_unfinished_step, help_until};
use memory::MemoryGuard;
pub use memory::{RetryingAllocator, hold_memory_reserve};
use timeline::Timeline;
pub use timeline::{ForkedTask, ParallelRegion, record_strands};
pub use tuning::{Cpu, Tuning};

/// A job starts with a reserve of this many bytes for each cell, up to `BASE_RESERVE`. One of fewer than
/// `MIN_RESERVING_CELLS` cells has none. See [`memory`] for what a reserve does.
const RESERVE_PER_CELL: usize = 256;
const BASE_RESERVE: usize = 32 << 20;
const MIN_RESERVING_CELLS: usize = 1 << 12;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// What a running job may use.
pub struct Runtime {
    pub(crate) tuning: Tuning,
    pub(crate) level: Level,
    pub(crate) in_pool: bool,
    threads: usize,
    /// Set while a benchmark measures the job's parallelism.
    timeline: Option<Arc<Timeline>>,
    stop: AtomicBool,
    /// The bytes that were refused, if that is why the job is to stop.
    refused_bytes: AtomicUsize,
    memory: MemoryGuard,
}

impl Runtime {
    /// Runs a job that touches about `cells` values.
    ///
    /// A small job runs on the calling thread. A large one runs on `threads` threads while the
    /// caller polls `interrupted`.
    pub fn run<R: Send>(
        threads: usize,
        cells: usize,
        tuning: Tuning,
        mut interrupted: impl FnMut() -> bool,
        job: impl FnOnce(&Self) -> Result<R> + Send,
    ) -> Result<R> {
        let in_pool = cells >= tuning.parallel_cells;
        let runtime = &Self {
            tuning,
            level: tuning.cpu.level(),
            in_pool,
            threads: if in_pool { threads.max(1) } else { 1 },
            timeline: Timeline::current(),
            stop: false.into(),
            refused_bytes: 0.into(),
            memory: MemoryGuard::new()?,
        };

        let job = |runtime: &Self| {
            if cells >= MIN_RESERVING_CELLS {
                let reserve = cells.saturating_mul(RESERVE_PER_CELL).min(BASE_RESERVE);
                runtime.memory.check_memory(0, reserve)?;
            }
            match catch_unwind(AssertUnwindSafe(|| job(runtime))) {
                Ok(Err(refusal @ Error::Memory(_))) => Err(refusal),
                outcome => {
                    // After a stop the job's data are not to be trusted, and a panic over them means nothing.
                    runtime.check()?;
                    outcome.unwrap_or_else(|panic| resume_unwind(panic))
                }
            }
        };
        if !in_pool {
            return job(runtime);
        }
        let (sender, receiver) = channel();
        pool::with(if runtime.timeline.is_some() { 1 } else { threads }, |pool| {
            pool.in_place_scope(|scope| {
                scope.spawn(move |_| drop(sender.send(job(runtime))));
                loop {
                    match receiver.recv_timeout(POLL_INTERVAL) {
                        Err(RecvTimeoutError::Timeout) => {}
                        // Without a message the job has panicked, which the scope passes on.
                        outcome => return outcome.unwrap_or(Err(Error::Interrupted)),
                    }
                    if !runtime.stopped() && interrupted() {
                        runtime.stop.store(true, Ordering::Relaxed);
                    }
                }
            })
        })?
    }

    /// Whether the job is to stop. Whatever it returns from then on is discarded.
    pub(crate) fn stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed) || self.memory.allocation_failed()
    }

    /// The reason to stop as an error, if there is one.
    pub(crate) fn check(&self) -> Result<()> {
        if self.memory.allocation_failed() {
            return Err(Error::Memory(0));
        }
        if !self.stop.load(Ordering::Acquire) {
            return Ok(());
        }
        match self.refused_bytes.load(Ordering::Relaxed) {
            0 => Err(Error::Interrupted),
            bytes => Err(Error::Memory(bytes)),
        }
    }

    /// Refuses unless `need` more bytes can be had. `largest` is the most that is later asked for at once.
    pub fn check_memory(&self, need: usize, largest: usize) -> Result<()> {
        if need.max(largest) < BASE_RESERVE / 16 {
            return Ok(());
        }
        let reserve = largest.saturating_mul(2).saturating_add(BASE_RESERVE);
        self.memory.check_memory(need, reserve)
    }

    /// Refuses unless the system's allocator, which Python uses, has so many bytes to give.
    pub fn check_system_memory(bytes: usize) -> Result<()> {
        memory::check_system_memory(bytes)
    }

    /// [`Self::check_memory`] for a step that cannot fail: stops the job and returns false.
    pub(crate) fn check_memory_or_stop(&self, need: usize) -> bool {
        let fits = self.check_memory(need, 0).is_ok();
        if !fits {
            self.refused_bytes.store(need, Ordering::Relaxed);
            self.stop.store(true, Ordering::Release);
        }
        fits
    }

    /// Only for work whose result does not depend on how it is cut up.
    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    /// Starts a region whose tasks other threads may take.
    pub(crate) fn parallel_region(&self) -> ParallelRegion<'_> {
        ParallelRegion::new(self.timeline.as_deref())
    }

    /// Whether work on so many cells is worth sharing between threads.
    pub(crate) fn is_large(&self, cells: usize) -> bool {
        cells >= self.tuning.parallel_cells
    }

    /// Maps items that each take much memory, with only one under way per thread. Stops at an error.
    pub(crate) fn map_large<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T, IntoIter: Send + ExactSizeIterator>,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let items = items.into_iter();
        let workers = self.threads().min(items.len());
        // An error empties the queue, so that no thread starts another item.
        let queue = Mutex::new(Some(items.enumerate()));
        let lock_queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let next_item = || lock_queue().as_mut()?.next();
        let region = self.parallel_region();
        let done = self.map(usize::MAX, 0..workers, |_| {
            let mut outcomes = Vec::new();
            while let Some((index, item)) = next_item() {
                let outcome = region.fork().run(|| work(item));
                if outcome.is_err() {
                    *lock_queue() = None;
                }
                outcomes.push((index, outcome));
            }
            outcomes
        });
        let mut done: Vec<_> = done.into_iter().flatten().collect();
        done.sort_unstable_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// Maps items in order, across threads if they hold enough cells in all.
    pub fn map<T: Send, R: Send>(
        &self,
        cells: usize,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let work: &(dyn Fn(T) -> R + Sync) = &work;
        if self.in_pool && self.is_large(cells) {
            let region = self.parallel_region();
            let run = |item| region.fork().run(|| work(item));
            Vec::from_iter(items).into_par_iter().map(run).collect()
        } else {
            items.into_iter().map(work).collect()
        }
    }
}
