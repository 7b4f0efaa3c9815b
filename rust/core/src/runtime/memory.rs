//! Running out of memory, as an error.
//!
//! Rust ends the process when an allocation fails. Two things keep that from happening:
//!
//! 1. A job says what it is about to need, and is refused if the machine plainly does not have it.
//! 2. Where the address space is limited, a job holds a *cushion* of untouched memory. When an allocation
//!    fails, all cushions are given up so that it can succeed, and all jobs are told to stop. One small
//!    cushion is always held, for small jobs and for what happens between jobs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// Asking the system takes longer than working through less memory than this.
const CHECKED_BYTES: usize = 1 << 28;
const STANDING_BYTES: usize = 4 << 20;
/// The owner of the first cushion, which is no job.
const STANDING: usize = usize::MAX;
const MAX_CUSHIONS: usize = 256;

/// With the numbers of their jobs. Nothing is allocated while this is locked.
static CUSHIONS: Mutex<[(usize, Vec<u8>); MAX_CUSHIONS]> =
    Mutex::new([const { (0, Vec::new()) }; MAX_CUSHIONS]);
static SHORTAGES: AtomicUsize = AtomicUsize::new(0);
/// The number of shortages when the standing cushion was last made.
static STOOD_AT: AtomicUsize = AtomicUsize::new(usize::MAX);
static JOBS: AtomicUsize = AtomicUsize::new(1);

fn cushions() -> MutexGuard<'static, [(usize, Vec<u8>); MAX_CUSHIONS]> {
    CUSHIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An allocator that gives up the cushions before it fails. It is to be the global one.
pub struct RetryingAllocator<A>(pub A);

#[inline(always)]
fn with_second_try(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let memory = allocate();
    if !memory.is_null() {
        return memory;
    }
    give_up_cushions();
    allocate()
}

#[cold]
fn give_up_cushions() {
    SHORTAGES.fetch_add(1, Ordering::Relaxed);
    cushions().iter_mut().for_each(|cushion| cushion.1 = Vec::new());
}

// SAFETY: every call is passed on unchanged, and is repeated only if it failed, which changes nothing.
unsafe impl<A: GlobalAlloc> GlobalAlloc for RetryingAllocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that the inner allocator needs.
        with_second_try(|| unsafe { self.0.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        with_second_try(|| unsafe { self.0.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        with_second_try(|| unsafe { self.0.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { self.0.dealloc(memory, layout) }
    }
}

fn untouched(bytes: usize) -> Option<Vec<u8>> {
    let mut memory = Vec::new();
    memory.try_reserve_exact(bytes).ok().map(|()| std::hint::black_box(memory))
}

/// Makes the standing cushion, unless it is there.
pub fn hold_memory_reserve() -> Result<()> {
    let shortages = SHORTAGES.load(Ordering::Relaxed);
    if STOOD_AT.load(Ordering::Relaxed) != shortages {
        let memory = untouched(STANDING_BYTES).ok_or(Error::Memory(STANDING_BYTES))?;
        cushions()[0] = (STANDING, memory);
        STOOD_AT.store(shortages, Ordering::Relaxed);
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
        (!memory.is_null()).then(|| System.dealloc(memory, layout)).is_some()
    }
}

/// One job's claim on memory.
pub struct Budget {
    shortages: usize,
    /// Zero until it has a cushion.
    job: AtomicUsize,
}

impl Budget {
    pub fn new() -> Result<Self> {
        hold_memory_reserve()
            .map(|()| Self { shortages: SHORTAGES.load(Ordering::Relaxed), job: 0.into() })
    }

    /// Whether an allocation has failed since the job began.
    #[inline]
    pub fn is_broken(&self) -> bool {
        SHORTAGES.load(Ordering::Relaxed) != self.shortages
    }

    /// Refuses unless `need` more bytes can be had now. Any later allocation, together with what follows
    /// it until the job next checks whether to stop, must be within `cushion`.
    pub fn check_memory(&self, need: usize, cushion: usize) -> Result<()> {
        if need >= CHECKED_BYTES && need as u64 > available_bytes() {
            return Err(Error::Memory(need));
        }
        if !is_address_space_limited() {
            return Ok(());
        }
        let refusal = || Error::Memory(need.saturating_add(cushion));
        let reserve = |bytes: usize| untouched(bytes).ok_or_else(refusal);
        let fresh = JOBS.fetch_add(1, Ordering::Relaxed);
        let job = self
            .job
            .compare_exchange(0, fresh, Ordering::Relaxed, Ordering::Relaxed)
            .map_or_else(|own| own, |_| fresh);
        let held = cushions().iter().filter(|own| own.0 == job).map(|own| own.1.capacity()).max();
        if held < Some(cushion) {
            let (memory, mut all) = (reserve(cushion)?, cushions());
            let slot =
                [job, 0].into_iter().find_map(|owner| all.iter().position(|own| own.0 == owner));
            slot.into_iter().zip([memory]).for_each(|(slot, memory)| all[slot] = (job, memory));
        }
        reserve(need)?;
        if self.is_broken() { Err(refusal()) } else { Ok(()) }
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        if let job @ 1.. = *self.job.get_mut() {
            cushions().iter_mut().filter(|own| own.0 == job).for_each(|own| *own = (0, Vec::new()));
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
        let (allocator, layout) = (RetryingAllocator(System), Layout::new::<[u8; 4]>());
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
            assert_eq!(system_has(bytes), untouched(bytes).is_some(), "{bytes} bytes");
        }
    }
}
