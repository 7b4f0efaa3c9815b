//! The list of a node's rows.

use crate::split::sweep::RowsRef;

/// Rows in increasing order of id, each with its sample: its target and weight.
pub struct Rows<S> {
    pub ids: Vec<u32>,
    pub samples: Vec<S>,
}

impl<S> Default for Rows<S> {
    fn default() -> Self {
        Self { ids: Vec::new(), samples: Vec::new() }
    }
}

impl<S: bytemuck::Pod> Rows<S> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.ids.len()
    }

    pub(super) fn as_ref(&self) -> RowsRef<'_, S> {
        RowsRef { ids: &self.ids, samples: &self.samples }
    }

    /// A sample for each of the table's `n_rows` rows, which is zero for those that are not here.
    pub(super) fn samples_by_id(&self, n_rows: usize) -> Vec<S> {
        let mut samples = bytemuck::zeroed_vec(n_rows);
        for (&id, &sample) in self.ids.iter().zip(&self.samples) {
            samples[id as usize] = sample;
        }
        samples
    }

    /// A stable partition. Keeps the rows whose mark is one, and returns the `n_moved` whose mark is zero.
    ///
    /// Each mark keeps its lowest bit, and gains above it the amount by which its row's index falls. That
    /// is what [`crate::kernel::partition_entries`] needs to renumber the rows in sorted columns.
    #[inline]
    pub(super) fn split_off(&mut self, marks: &mut [u32], n_moved: usize) -> Self {
        // To avoid a branch, each row is written to both lists and only one of them advances. So the last
        // write may fall one past the end.
        let mut moved_rows =
            Self { ids: vec![0; n_moved + 1], samples: vec![S::zeroed(); n_moved + 1] };
        let (mut kept, mut moved) = (0, 0);
        for (row, mark) in marks.iter_mut().enumerate() {
            let (id, sample) = (self.ids[row], self.samples[row]);
            let stays = *mark as usize;
            (self.ids[kept], self.samples[kept]) = (id, sample);
            (moved_rows.ids[moved], moved_rows.samples[moved]) = (id, sample);
            let index_falls_by = std::hint::select_unpredictable(stays == 1, moved, kept);
            *mark += 2 * index_falls_by as u32;
            kept += stays;
            moved += 1 - stays;
        }
        self.truncate(kept);
        moved_rows.truncate(moved);
        moved_rows
    }

    fn truncate(&mut self, n_rows: usize) {
        self.ids.truncate(n_rows);
        self.samples.truncate(n_rows);
    }
}
