//! Sharing steps that take only microseconds, as those of a round of boosting do.
//!
//! Waking a thread takes longer than such a step. So threads that wait do not go to sleep at once: they
//! spin and look for work, as OpenMP's do. They soon give way to other threads, and then nap, which keeps
//! them harmless where cores are oversubscribed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Runtime;

/// A thread without work holds on to its core for this long.
const MAX_SPIN: Duration = Duration::from_micros(30);
/// It then offers the core to other threads, and after this long it naps between looks.
const MAX_YIELDING: Duration = Duration::from_millis(1);
const MAX_NAP: Duration = Duration::from_micros(500);
/// Between threads that are awake, a step is worth sharing at this fraction of the usual size.
const BRIEF_FRACTION: usize = 4;

/// Adds one to a counter when it is dropped, so that a panic leaves no thread waiting.
pub struct CountOnDrop<'a>(pub &'a AtomicUsize);

impl Drop for CountOnDrop<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::Release);
    }
}

/// Runs the pool's jobs until `is_done`.
pub fn help_until(is_done: impl Fn() -> bool) {
    let mut idle_since = Instant::now();
    while !is_done() {
        if rayon::yield_now() == Some(rayon::Yield::Executed) {
            idle_since = Instant::now();
            continue;
        }
        match idle_since.elapsed() {
            idle if idle < MAX_SPIN => std::hint::spin_loop(),
            idle if idle < MAX_YIELDING => std::thread::yield_now(),
            idle => std::thread::sleep(MAX_NAP.min(idle / 8)),
        }
    }
}

impl Runtime {
    /// Keeps the other threads looking for work while `steps` runs. They must have no work at the start.
    pub(crate) fn with_threads_awake<R>(&self, steps: impl FnOnce() -> R) -> R {
        if self.threads() == 1 {
            return steps();
        }
        let (leader, threads) = (rayon::current_thread_index(), rayon::current_num_threads());
        let (n_awake, n_finished) = (AtomicUsize::new(0), AtomicUsize::new(0));
        rayon::in_place_scope(|scope| {
            scope.spawn_broadcast(|_, thread| {
                n_awake.fetch_add(1, Ordering::Release);
                if Some(thread.index()) != leader {
                    help_until(|| n_finished.load(Ordering::Acquire) > 0);
                }
            });
            // A thread that started to look for work in the middle of a step would never finish that step.
            help_until(|| n_awake.load(Ordering::Acquire) == threads);
            let _finished = CountOnDrop(&n_finished);
            steps()
        })
    }

    /// [`Self::map`] for a brief step.
    pub(crate) fn map_brief<T: Send, R: Send>(
        &self,
        cells: usize,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        work: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let work: &(dyn Fn(T) -> R + Sync) = &work;
        let items = items.into_iter();
        let is_large = self.is_large(cells.saturating_mul(BRIEF_FRACTION));
        if !is_large || items.len() < 2 || self.threads() == 1 {
            return items.map(work).collect();
        }
        let tasks: Vec<_> =
            items.map(|item| Mutex::new(Task { item: Some(item), result: None })).collect();
        let region = self.parallel_region();
        self.offer_to_all(tasks.len(), &|index| {
            // A task that is locked is another thread's.
            if let Ok(mut task) = tasks[index].try_lock()
                && let Some(item) = task.item.take()
            {
                task.result = Some(region.fork().run(|| work(item)));
            }
        });
        drop(region);
        let result = |task: Mutex<Task<T, R>>| {
            let task = task.into_inner().unwrap_or_else(PoisonError::into_inner);
            task.result.expect("some thread took the task")
        };
        tasks.into_iter().map(result).collect()
    }

    /// Has every thread that is free call `try_task` with each index below `n_tasks`. A thread always starts
    /// at the same share of the indices, so step after step it finds the same rows in its cache.
    fn offer_to_all(&self, n_tasks: usize, try_task: &(dyn Fn(usize) + Sync)) {
        let threads = self.threads();
        let try_all = || {
            let first = rayon::current_thread_index().unwrap_or(0) * n_tasks / threads;
            (first..n_tasks).chain((0..first).rev()).for_each(try_task);
        };
        let (n_helpers, n_finished) = (threads.min(n_tasks) - 1, AtomicUsize::new(0));
        rayon::in_place_scope(|scope| {
            for _ in 0..n_helpers {
                scope.spawn(|_| {
                    let _finished = CountOnDrop(&n_finished);
                    try_all();
                });
            }
            try_all();
            help_until(|| n_finished.load(Ordering::Acquire) == n_helpers);
        });
    }
}

struct Task<T, R> {
    item: Option<T>,
    result: Option<R>,
}
