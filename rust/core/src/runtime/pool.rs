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

/// Only ever tried, never waited for: a fork may have copied the lock while it was held.
static IDLE: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

/// Lends `work` a pool of `threads` threads.
pub fn with<R>(threads: usize, work: impl FnOnce(&ThreadPool) -> R) -> Result<R> {
    let (process, threads) = (std::process::id(), threads.max(1));
    let pool = match take_idle(process, threads) {
        Some(pool) => pool,
        None => check_system_memory((threads + 1) * STACK_BYTES)
            .map(|()| ThreadPoolBuilder::new())?
            .num_threads(threads)
            .stack_size(STACK_BYTES)
            .thread_name(|index| format!("dtrs-{index}"))
            .build()
            .map_err(|error| {
                if is_address_space_limited() {
                    Error::Memory(threads * STACK_BYTES)
                } else {
                    Error::Threads(error.to_string())
                }
            })?,
    };
    let result = work(&pool);
    if let Ok(mut idle) = IDLE.try_lock() {
        if idle.len() == MAX_IDLE && idle[0].0 == process {
            idle.remove(0);
        }
        idle.push((process, pool));
    }
    Ok(result)
}

fn take_idle(process: u32, threads: usize) -> Option<ThreadPool> {
    let mut idle = IDLE.try_lock().ok()?;
    // Dropping an inherited pool would take locks that its lost threads may hold.
    idle.extract_if(.., |(owner, _)| *owner != process).for_each(std::mem::forget);
    let index = idle.iter().rposition(|(_, pool)| pool.current_num_threads() == threads)?;
    Some(idle.remove(index).1)
}
