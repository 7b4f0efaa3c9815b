//! Sharing steps that take only microseconds, as those of a round of boosting do.
//!
//! Waking a thread takes longer than such a step. So threads that wait do not go to sleep at once: they
//! spin and look for work, as OpenMP's do. They soon give way to other threads, and then nap, which keeps
//! them harmless where cores are oversubscribed.

use std::cell::Cell;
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
const TASKS_PER_THREAD: usize = 2;

thread_local!(static HAS_UNFINISHED_STEP: Cell<bool> = const { Cell::new(false) });

/// Whether this thread only took its job while it waits for others to finish a step. It should then be brief.
pub fn has_unfinished_step() -> bool {
    HAS_UNFINISHED_STEP.get()
}

/// Adds one to a counter when it is dropped, so that a panic leaves no thread waiting.
pub struct CountOnDrop<'a>(pub &'a AtomicUsize);

impl Drop for CountOnDrop<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::Release);
    }
}

/// Clears memory that is about to be overwritten, and that other threads have read.
///
/// An ordinary store waits for its cache line to be fetched from the other cores. `memset` takes whole lines
/// without that, which between distant cores is three times as fast.
#[inline(always)]
pub fn claim<T: bytemuck::Pod>(items: &mut [T]) {
    bytemuck::fill_zeroes(items);
    std::hint::black_box(items);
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
        if !self.is_worth_sharing(cells) || items.len() < 2 {
            return items.map(work).collect();
        }
        let tasks: Vec<_> =
            items.map(|item| Mutex::new(Task { item: Some(item), result: None })).collect();
        let region = self.parallel_region();
        self.share(tasks.len(), &|index| {
            let mut task = tasks[index].lock().unwrap_or_else(PoisonError::into_inner);
            task.result = task.item.take().map(|item| region.fork().run(|| work(item)));
        });
        drop(region);
        let result = |task: Mutex<Task<T, R>>| {
            let task = task.into_inner().unwrap_or_else(PoisonError::into_inner);
            task.result.expect("some thread took the task")
        };
        tasks.into_iter().map(result).collect()
    }

    /// Takes two brief steps, side by side if the second has enough `cells`.
    pub(crate) fn join_brief<A: Send, B: Send>(
        &self,
        cells: usize,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if !self.is_worth_sharing(cells) {
            return (first(), second());
        }
        let (mut of_first, mut of_second) = (None, None);
        let steps: [Box<dyn FnOnce() + Send>; 2] =
            [Box::new(|| of_first = Some(first())), Box::new(|| of_second = Some(second()))];
        self.map_brief(cells, steps, |step| step());
        of_first.zip(of_second).expect("both steps were taken")
    }

    /// The rows in each task of a brief step whose result does not depend on how it is cut up. Handing out a
    /// task takes some time, so there are only a few for each thread. It is a multiple of `unit`.
    pub(crate) fn brief_task_rows(&self, n_rows: usize, unit: usize) -> usize {
        n_rows.div_ceil(TASKS_PER_THREAD * self.threads()).max(1).next_multiple_of(unit)
    }

    fn is_worth_sharing(&self, cells: usize) -> bool {
        self.is_large(cells.saturating_mul(BRIEF_FRACTION)) && self.threads() > 1
    }

    /// Calls `run_task` with each index below `n_tasks`, on the threads that are free. Each thread has a stripe
    /// of the indices, so step after step it finds the same rows in its cache. It then helps with the others.
    fn share(&self, n_tasks: usize, run_task: &(dyn Fn(usize) + Sync)) {
        let threads = self.threads();
        let stripe = |thread: usize| Stripe {
            next: (thread * n_tasks / threads).into(),
            end: (thread + 1) * n_tasks / threads,
        };
        let stripes: Vec<_> = (0..threads).map(stripe).collect();
        let run_all = || {
            let (before, from_own) = stripes.split_at(rayon::current_thread_index().unwrap_or(0));
            for Stripe { next, end } in from_own.iter().chain(before) {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                indices.take_while(|index| index < end).for_each(run_task);
            }
        };
        let (n_helpers, n_finished) = (threads.min(n_tasks) - 1, AtomicUsize::new(0));
        rayon::in_place_scope(|scope| {
            for _ in 0..n_helpers {
                scope.spawn(|_| {
                    let _finished = CountOnDrop(&n_finished);
                    run_all();
                });
            }
            run_all();
            let was_waiting = HAS_UNFINISHED_STEP.replace(true);
            help_until(|| n_finished.load(Ordering::Acquire) == n_helpers);
            HAS_UNFINISHED_STEP.set(was_waiting);
        });
    }
}

/// Some consecutive tasks. It has cache lines to itself, as one thread counts through it.
#[repr(align(128))]
struct Stripe {
    next: AtomicUsize,
    end: usize,
}

struct Task<T, R> {
    item: Option<T>,
    result: Option<R>,
}
