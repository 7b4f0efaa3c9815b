//! Running out of memory, as an error.
//!
//! Rust ends the process when an allocation fails. Two things keep that from happening:
//!
//! 1. A job says what it is about to need, and is refused if the machine plainly does not have it.
//! 2. Where the address space is limited, a job holds a *reserve* of untouched memory. When an allocation
//!    fails, all reserves are given up so that it can succeed, and all jobs are told to stop. One small
//!    reserve is always held, for small jobs and for what happens between jobs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// Asking the system takes longer than working through less memory than this.
const MIN_CHECKED_BYTES: usize = 1 << 28;
const PERMANENT_RESERVE_BYTES: usize = 4 << 20;
const MAX_RESERVES: usize = 256;
// A reserve's owner is a job, numbered from one, or one of these.
const NO_JOB: usize = 0;
const PERMANENT: usize = usize::MAX;

/// Untouched memory, held only so that it can be released when an allocation fails.
struct Reserve {
    owner: usize,
    memory: Vec<u8>,
}

impl Reserve {
    const VACANT: Self = Self { owner: NO_JOB, memory: Vec::new() };
}

/// The first is the permanent one. Nothing may be allocated while this is locked, as the allocator locks it.
static RESERVES: Mutex<[Reserve; MAX_RESERVES]> = Mutex::new([Reserve::VACANT; MAX_RESERVES]);
static FAILED_ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
/// The number of failed allocations when the permanent reserve was last made.
static PERMANENT_RESERVE_MADE_AT: AtomicUsize = AtomicUsize::new(usize::MAX);
static NEXT_JOB: AtomicUsize = AtomicUsize::new(1);

fn reserves() -> MutexGuard<'static, [Reserve; MAX_RESERVES]> {
    RESERVES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An allocator that, on failure, releases the reserves and tries again. It is meant to be the global one.
pub struct RetryingAllocator<A> {
    inner: A,
}

impl<A> RetryingAllocator<A> {
    /// Wraps another allocator.
    pub const fn new(inner: A) -> Self {
        Self { inner }
    }
}

#[inline(always)]
fn with_second_try(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let memory = allocate();
    if !memory.is_null() {
        return memory;
    }
    release_reserves();
    allocate()
}

#[cold]
fn release_reserves() {
    FAILED_ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
    for reserve in reserves().iter_mut() {
        reserve.memory = Vec::new();
    }
}

// SAFETY: every call is passed on unchanged, and is repeated only if it failed, which changes nothing.
unsafe impl<A: GlobalAlloc> GlobalAlloc for RetryingAllocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that the inner allocator needs.
        with_second_try(|| unsafe { self.inner.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        with_second_try(|| unsafe { self.inner.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        with_second_try(|| unsafe { self.inner.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { self.inner.dealloc(memory, layout) }
    }
}

fn allocate_untouched(bytes: usize) -> Option<Vec<u8>> {
    let mut memory = Vec::new();
    memory.try_reserve_exact(bytes).ok()?;
    // The compiler would otherwise remove an allocation that is never used.
    Some(std::hint::black_box(memory))
}

/// Makes the permanent memory reserve, unless it is still held.
pub fn hold_memory_reserve() -> Result<()> {
    let failed_allocations = FAILED_ALLOCATIONS.load(Ordering::Relaxed);
    if PERMANENT_RESERVE_MADE_AT.load(Ordering::Relaxed) != failed_allocations {
        let memory = allocate_untouched(PERMANENT_RESERVE_BYTES)
            .ok_or(Error::Memory(PERMANENT_RESERVE_BYTES))?;
        reserves()[0] = Reserve { owner: PERMANENT, memory };
        PERMANENT_RESERVE_MADE_AT.store(failed_allocations, Ordering::Relaxed);
    }
    Ok(())
}

/// Threads' stacks and Python's objects come from the system, which may have no room where the
/// allocator still has.
pub fn check_system_memory(bytes: usize) -> Result<()> {
    let fits = !is_address_space_limited() || system_has(bytes);
    if fits { Ok(()) } else { Err(Error::Memory(bytes)) }
}

fn system_has(bytes: usize) -> bool {
    let Ok(layout) = Layout::array::<u8>(bytes.max(1)) else { return false };
    // SAFETY: the size is not zero, and the memory is freed unused, with the layout that it has.
    unsafe {
        let memory = std::hint::black_box(System.alloc(layout));
        if memory.is_null() {
            return false;
        }
        System.dealloc(memory, layout);
    }
    true
}

/// Holds one job's reserve, and tells whether memory has run out since the job began.
pub struct MemoryGuard {
    earlier_failures: usize,
    /// [`NO_JOB`] until the job first needs a reserve.
    job: AtomicUsize,
}

impl MemoryGuard {
    pub fn new() -> Result<Self> {
        hold_memory_reserve()?;
        let earlier_failures = FAILED_ALLOCATIONS.load(Ordering::Relaxed);
        Ok(Self { earlier_failures, job: NO_JOB.into() })
    }

    /// Whether an allocation has failed since the job began.
    #[inline]
    pub fn allocation_failed(&self) -> bool {
        FAILED_ALLOCATIONS.load(Ordering::Relaxed) != self.earlier_failures
    }

    /// Refuses unless `need` more bytes can be had now. Any later allocation, together with what follows
    /// it until the job next checks whether to stop, must be within `reserve_bytes`.
    pub fn check_memory(&self, need: usize, reserve_bytes: usize) -> Result<()> {
        if need >= MIN_CHECKED_BYTES && need as u64 > available_bytes() {
            return Err(Error::Memory(need));
        }
        if !is_address_space_limited() {
            return Ok(());
        }
        let refusal = || Error::Memory(need.saturating_add(reserve_bytes));
        let job = self.job_number();
        if reserved_by(job).is_none_or(|held| held < reserve_bytes) {
            let memory = allocate_untouched(reserve_bytes).ok_or_else(refusal)?;
            let mut reserves = reserves();
            let slot_of = |owner: usize| reserves.iter().position(|reserve| reserve.owner == owner);
            if let Some(slot) = slot_of(job).or_else(|| slot_of(NO_JOB)) {
                reserves[slot] = Reserve { owner: job, memory };
            }
        }
        // A trial, which is freed at once.
        allocate_untouched(need).ok_or_else(refusal)?;
        if self.allocation_failed() { Err(refusal()) } else { Ok(()) }
    }

    /// The job's number, which the first call assigns.
    fn job_number(&self) -> usize {
        let unused = NEXT_JOB.fetch_add(1, Ordering::Relaxed);
        match self.job.compare_exchange(NO_JOB, unused, Ordering::Relaxed, Ordering::Relaxed) {
            Ok(_) => unused,
            Err(assigned) => assigned,
        }
    }
}

fn reserved_by(job: usize) -> Option<usize> {
    let reserves = reserves();
    let held = reserves.iter().filter(|reserve| reserve.owner == job);
    held.map(|reserve| reserve.memory.capacity()).max()
}

impl Drop for MemoryGuard {
    fn drop(&mut self) {
        let job = *self.job.get_mut();
        if job == NO_JOB {
            return;
        }
        for reserve in reserves().iter_mut().filter(|reserve| reserve.owner == job) {
            *reserve = Reserve::VACANT;
        }
    }
}

/// What the machine has left, or a control group if that has less. Caches count as free.
fn available_bytes() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let machine = if system.total_memory() > 0 { system.available_memory() } else { u64::MAX };
    let swap = system.free_swap();
    machine.saturating_add(swap).min(super::cgroup::available_bytes(swap))
}

#[cfg(unix)]
pub fn is_address_space_limited() -> bool {
    use rustix::process::{Resource, getrlimit};
    [Resource::As, Resource::Data].into_iter().any(|resource| getrlimit(resource).current.is_some())
}

/// Windows promises only memory that it has.
#[cfg(not(unix))]
pub fn is_address_space_limited() -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocates_as_the_inner_allocator_does() {
        let allocator = RetryingAllocator::new(System);
        let layout = Layout::new::<[u8; 4]>();
        // SAFETY: each pointer is used within the size that it was last given.
        let bytes = unsafe {
            let memory = allocator.alloc_zeroed(layout);
            memory.add(1).write(7);
            let memory = allocator.realloc(memory, layout, 4096);
            let bytes = memory.cast::<[u8; 4]>().read();
            allocator.dealloc(memory, Layout::new::<[u8; 4096]>());
            bytes
        };
        assert_eq!(bytes, [0, 7, 0, 0]);
        // SAFETY: the memory is written before it is read, and freed with its layout.
        let bytes = unsafe {
            let memory = allocator.alloc(layout).cast::<[u8; 4]>();
            memory.write([1, 2, 3, 4]);
            let bytes = memory.read();
            allocator.dealloc(memory.cast(), layout);
            bytes
        };
        assert_eq!(bytes, [1, 2, 3, 4]);
    }

    /// The safe twin is a vector, which in these tests has the system's allocator.
    #[test]
    fn the_system_has_what_a_vector_can_reserve() {
        for bytes in [0, 1, 1 << 20, isize::MAX as usize, usize::MAX] {
            assert_eq!(system_has(bytes), allocate_untouched(bytes).is_some(), "{bytes} bytes");
        }
    }
}
