//! Filling a large vector on every thread. One thread would take as long as some whole steps of a fit.

use std::mem::MaybeUninit;

use super::Runtime;

const TASK_BYTES: usize = 1 << 19;
/// Writing this many bytes is about as much work as a cell is.
const BYTES_PER_CELL: usize = 32;

impl Runtime {
    /// Appends `count` copies of `value`.
    pub(crate) fn append_copies<T: Copy + Send + Sync>(
        &self,
        items: &mut Vec<T>,
        value: T,
        count: usize,
    ) {
        items.reserve_exact(count);
        let tasks =
            items.spare_capacity_mut()[..count].chunks_mut(TASK_BYTES.div_ceil(size_of::<T>()));
        let cells = count * size_of::<T>() / BYTES_PER_CELL;
        self.map(cells, tasks, |task| task.fill(MaybeUninit::new(value)));
        // SAFETY: `map` returns only once it has run every task, and they wrote the first `count` spare items.
        unsafe { items.set_len(items.len() + count) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tuning;

    #[test]
    fn appends_what_resizing_does() {
        for count in [0, 1, TASK_BYTES / 4, TASK_BYTES + 3] {
            let (mut items, mut expected) = (vec![1u32, 2], vec![1, 2]);
            expected.resize(2 + count, 7);
            let job = |runtime: &Runtime| {
                runtime.append_copies(&mut items, 7, count);
                Ok(())
            };
            Runtime::run(2, 1 << 20, Tuning::default(), || false, job).unwrap();
            assert_eq!(items, expected);
        }
    }
}
