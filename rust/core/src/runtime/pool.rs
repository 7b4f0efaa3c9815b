//! Thread pools, kept between calls.
//!
//! Each job has a pool to itself, so jobs started from different threads never queue behind one
//! another. A pool inherited through `fork` has no threads and would hang, so pools remember their
//! process, and rayon's global pool is never used.

use std::sync::Mutex;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::memory::{check_system_memory, is_address_space_limited};
use crate::{Error, Result};

const MAX_IDLE: usize = 4;
const STACK_BYTES: usize = 16 << 20;

struct IdlePool {
    /// The id of the process that started its threads.
    process: u32,
    pool: ThreadPool,
}

/// Oldest first. The lock is only ever tried, never waited for: a fork may have copied it while it was held.
static IDLE: Mutex<Vec<IdlePool>> = Mutex::new(Vec::new());

/// Lends `work` a pool of `threads` threads.
pub fn with<R>(threads: usize, work: impl FnOnce(&ThreadPool) -> R) -> Result<R> {
    let process = std::process::id();
    let threads = threads.max(1);
    let pool = match take_idle(process, threads) {
        Some(pool) => pool,
        None => start_pool(threads)?,
    };
    let result = work(&pool);
    if let Ok(mut idle) = IDLE.try_lock() {
        if idle.len() == MAX_IDLE && idle[0].process == process {
            idle.remove(0);
        }
        idle.push(IdlePool { process, pool });
    }
    Ok(result)
}

fn start_pool(threads: usize) -> Result<ThreadPool> {
    check_system_memory((threads + 1) * STACK_BYTES)?;
    let builder = ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        .thread_name(|index| format!("dtrs-{index}"));
    builder.build().map_err(|error| {
        if is_address_space_limited() {
            Error::Memory(threads * STACK_BYTES)
        } else {
            Error::Threads(error.to_string())
        }
    })
}

fn take_idle(process: u32, threads: usize) -> Option<ThreadPool> {
    let mut idle = IDLE.try_lock().ok()?;
    for inherited in idle.extract_if(.., |idle| idle.process != process) {
        // Dropping it would take locks that its threads, lost in the fork, may have held.
        std::mem::forget(inherited);
    }
    let index = idle.iter().rposition(|idle| idle.pool.current_num_threads() == threads)?;
    Some(idle.remove(index).pool)
}
