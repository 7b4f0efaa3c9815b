//! A table's bin codes, a byte per cell. A tree partitions its codes in place as it grows, so an
//! ensemble bins the table once and lends each tree a copy.

use std::sync::{Arc, Mutex, PoisonError};

use super::encode::{binning_sample, choose_bins, encode_columns};
use super::{Bins, Source};
use crate::kernel::{Mask, partition};
use crate::runtime::Runtime;

/// The codes of some rows, column by column, for every feature that a byte can hold.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Codes {
    columns: Vec<(u32, Arc<Bins>)>,
    #[serde(with = "crate::data::raw_bytes")]
    bytes: Vec<u8>,
    /// A column starts every `stride` bytes, and the first `rows` of them are in use.
    stride: usize,
    rows: usize,
}

impl Codes {
    /// Chooses bins from a sample of the rows `ids`, and encodes those rows.
    pub fn new(source: &Source, ids: &[u32], runtime: &Runtime) -> Self {
        let sample: Vec<u32> = binning_sample(ids.len()).map(|position| ids[position]).collect();
        let features = 0..source.features.n_columns() as u32;
        let bins = runtime.map(ids.len() * features.len(), features, |feature| {
            choose_bins(source, feature, &sample, runtime.tuning.bins).map(|bins| (feature, bins))
        });
        Self::in_bins(bins.into_iter().flatten().collect(), source, ids, runtime)
    }

    /// Encodes the features that are given bins, which are in increasing order.
    pub fn in_bins(
        mut bins: Vec<(u32, Bins)>,
        source: &Source,
        ids: &[u32],
        runtime: &Runtime,
    ) -> Self {
        let mut bytes = Vec::new();
        runtime.append_copies(&mut bytes, 0, bins.len() * ids.len());
        encode_columns(source, ids, &mut bins, bytes.chunks_mut(ids.len().max(1)), runtime);
        let columns = bins.into_iter().map(|(feature, bins)| (feature, bins.into())).collect();
        Self { columns, bytes, stride: ids.len(), rows: ids.len() }
    }

    pub fn n_rows(&self) -> usize {
        self.rows
    }

    pub fn n_columns(&self) -> usize {
        self.columns.len()
    }

    pub fn n_few_valued_columns(&self) -> usize {
        self.columns.iter().filter(|(_, bins)| bins.has_few_values()).count()
    }

    /// A feature's bins and codes, if it has them.
    pub fn of(&self, feature: u32) -> Option<(&Bins, &[u8])> {
        let index = self.columns.binary_search_by_key(&feature, |&(feature, _)| feature).ok()?;
        let (_, bins) = &self.columns[index];
        let (codes, _) = self.column(index);
        Some((bins, codes))
    }

    /// The codes and the number of bins of the column at an index.
    pub fn column(&self, index: usize) -> (&[u8], usize) {
        let (_, bins) = &self.columns[index];
        (&self.bytes[index * self.stride..][..self.rows], bins.n_bins().into())
    }

    /// Each feature with its bins and its codes.
    pub fn columns(&mut self) -> impl Iterator<Item = (u32, Arc<Bins>, &mut [u8])> {
        let (rows, codes) = (self.rows, self.bytes.chunks_mut(self.stride));
        let columns = self.columns.iter().cloned().zip(codes);
        columns.map(move |((feature, bins), codes)| (feature, bins, &mut codes[..rows]))
    }
}

/// Codes made once, of which each tree takes a copy to partition.
pub struct SharedCodes {
    ids: Vec<u32>,
    codes: Codes,
    /// Copies that trees have finished with. Their memory is already mapped.
    spare: Mutex<Vec<Codes>>,
}

impl SharedCodes {
    pub fn new(source: &Source, ids: &[u32], runtime: &Runtime) -> Self {
        Self { ids: ids.to_vec(), codes: Codes::new(source, ids, runtime), spare: Mutex::default() }
    }

    pub fn codes(&self) -> &Codes {
        &self.codes
    }

    /// A copy of the codes of the rows `ids`, which are in increasing order.
    pub fn lend(&self, ids: &[u32], runtime: &Runtime) -> Codes {
        let Codes { columns, bytes, stride, .. } = &self.codes;
        let spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let fresh =
            || Codes { columns: columns.clone(), bytes: vec![0; bytes.len()], ..self.codes };
        let mut copy = Codes { rows: ids.len(), ..spare.unwrap_or_else(fresh) };
        let wanted = (ids.len() < *stride).then(|| {
            if self.ids.last() == Some(&(*stride as u32 - 1)) {
                // The codes are of every row, so an id is a position.
                return Mask::of_rows(*stride, ids);
            }
            let mut next = 0;
            Mask::from_fn(*stride, |row| {
                let is_wanted = ids.get(next) == Some(&self.ids[row]);
                next += usize::from(is_wanted);
                is_wanted
            })
        });
        let columns = copy.bytes.chunks_mut(*stride).zip(bytes.chunks(*stride));
        runtime.map(bytes.len() / 8, columns, |(copy, codes)| {
            copy.copy_from_slice(codes);
            if let Some(wanted) = &wanted {
                partition(runtime.level, copy, wanted, stride - ids.len());
            }
        });
        copy
    }

    /// Keeps a lent copy's memory for the next tree.
    pub fn take_back(&self, codes: Codes) {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner).push(codes);
    }
}
