//! Measuring how much of a job can run in parallel, on a machine with any number of cores.
//!
//! While a timeline is recorded, jobs are cut up as usual but run on one thread. A *strand* is a stretch
//! of work without a fork or a join. Each is timed, and placed where it would run if there were a thread
//! for every task. That is the work and span analysis of Cilkview (He, Leiserson and Leiserson, 2010).

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

thread_local!(static RECORDING: RefCell<Option<Arc<Timeline>>> = const { RefCell::new(None) });

/// Calls `work`, and returns when each of its strands would run, in nanoseconds. All time outside the
/// parallel parts of the jobs that this thread starts counts as serial.
pub fn record_strands<R>(work: impl FnOnce() -> R) -> (R, Vec<Range<u64>>) {
    let clock = Clock { finished: Vec::new(), strand_start: 0, strand_started_at: Instant::now() };
    let timeline = Arc::new(Timeline(Mutex::new(clock)));
    let outer = RECORDING.replace(Some(timeline.clone()));
    let result = work();
    RECORDING.set(outer);
    timeline.continue_from(0);
    (result, std::mem::take(&mut timeline.clock().finished))
}

pub struct Timeline(Mutex<Clock>);

struct Clock {
    finished: Vec<Range<u64>>,
    /// Where on the timeline the running strand starts.
    strand_start: u64,
    /// When it really started.
    strand_started_at: Instant,
}

impl Timeline {
    /// The one that this thread is recording, if any.
    pub(super) fn current() -> Option<Arc<Self>> {
        RECORDING.with_borrow(Clone::clone)
    }

    fn clock(&self) -> MutexGuard<'_, Clock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn now(&self) -> u64 {
        let clock = self.clock();
        clock.strand_start + clock.strand_started_at.elapsed().as_nanos() as u64
    }

    /// Ends the running strand, and starts one at `start`. Returns where the first ended.
    fn continue_from(&self, start: u64) -> u64 {
        let end = self.now();
        let mut clock = self.clock();
        let strand = clock.strand_start..end;
        clock.finished.push(strand);
        clock.strand_start = start;
        clock.strand_started_at = Instant::now();
        end
    }
}

/// Tasks that may run side by side, and that are joined when this is dropped. It only tells the timeline
/// about them, so any code that hands work to other threads should go through one.
pub struct ParallelRegion<'a> {
    timeline: Option<&'a Timeline>,
    last_end: AtomicU64,
}

/// A task that could start from the moment when it was forked.
pub struct ForkedTask<'a> {
    region: &'a ParallelRegion<'a>,
    forked_at: u64,
}

impl<'a> ParallelRegion<'a> {
    pub(super) fn new(timeline: Option<&'a Timeline>) -> Self {
        Self { timeline, last_end: 0.into() }
    }

    pub fn fork(&self) -> ForkedTask<'_> {
        ForkedTask { region: self, forked_at: self.timeline.map_or(0, Timeline::now) }
    }
}

impl Drop for ParallelRegion<'_> {
    fn drop(&mut self) {
        if let Some(timeline) = self.timeline {
            timeline.continue_from(timeline.now().max(*self.last_end.get_mut()));
        }
    }
}

impl ForkedTask<'_> {
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        let timeline = self.region.timeline;
        let paused_at = timeline.map_or(0, |timeline| timeline.continue_from(self.forked_at));
        let result = work();
        if let Some(timeline) = timeline {
            self.region.last_end.fetch_max(timeline.continue_from(paused_at), Ordering::Relaxed);
        }
        result
    }
}
