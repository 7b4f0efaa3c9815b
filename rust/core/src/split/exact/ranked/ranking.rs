//! Finding the ranks of a column's values.

use fearless_simd::dispatch;

use super::orders::ColumnOrders;
use super::table::{Listed, RankTable};
use crate::binning::{Bins, Source};
use crate::kernel::{Entry, sort_values, with_zeros};
use crate::runtime::Runtime;
use crate::split::exact::column::{features_per_sort, is_constant, sort_features};

/// The most distinct values that a ranked column can have: what two levels of 64-bit words can index.
pub const MAX_RANKS: usize = 64 * 64;

/// Ranking by keys reads a word for every 64 that there could be, so it needs a row for every few words.
const MAX_KEYS_PER_ROW: usize = 4 * 64;

/// A feature, with its bins and the codes of some rows if it has those.
pub type UnrankedColumn<'a> = (u32, Option<(&'a Bins, &'a [u8])>);

impl RankTable {
    /// Ranks some columns in the rows `ids`, each in the fastest way.
    pub fn of_columns<'a>(
        source: &Source,
        columns: impl ExactSizeIterator<Item = UnrankedColumn<'a>>,
        ids: &[u32],
        orders: Option<&ColumnOrders>,
        runtime: &Runtime,
    ) -> Self {
        let mut table = Self::new(source, ids.len(), columns.len());
        let mut to_sort = Vec::new();
        let max_keys = MAX_KEYS_PER_ROW * ids.len();
        for (feature, coded) in columns {
            let order = orders.and_then(|orders| orders.of(feature));
            let n_levels = source.n_bins(feature).filter(|_| source.is_categorical(feature));
            if let Some((bins, codes)) = coded.filter(|(bins, _)| bins.has_few_values()) {
                table.add_codes(source, feature, bins, codes, ids, runtime);
            } else if let Some(order) = order.filter(|order| order.n_keys <= max_keys) {
                let keys: Vec<u32> = ids.iter().map(|&id| order.keys[id as usize]).collect();
                dispatch!(runtime.level, _ => table.add_keys(feature, &keys, order.n_keys, Listed::RowIds, ids));
            } else if let Some(n_levels) = n_levels.filter(|&n_levels| n_levels <= max_keys) {
                let key_of = |code: f64| {
                    if code >= 0.0 { (code as u32).min(n_levels as u32) } else { n_levels as u32 }
                };
                let keys: Vec<u32> = source.gather(feature, ids).into_iter().map(key_of).collect();
                dispatch!(runtime.level, _ => table.add_keys(feature, &keys, n_levels, Listed::LevelCodes, &keys));
            } else {
                to_sort.push(feature);
            }
        }
        table.add_by_sorting(source, &to_sort, ids, runtime);
        table
    }

    /// Adds a column from whole numbers that order its rows, of which `missing_key` is the greatest. With a bit
    /// set for each key that occurs, a row's rank is the number of bits before its own.
    #[inline(always)]
    fn add_keys(
        &mut self,
        feature: u32,
        keys: &[u32],
        missing_key: usize,
        listed: Listed,
        listed_by_row: &[u32],
    ) {
        let mut words = vec![0u64; missing_key / 64 + 1];
        for &key in keys {
            words[key as usize / 64] |= 1 << (key % 64);
        }
        let mut n_ranks = 0;
        let count_up = |word: &u64| {
            let before = n_ranks;
            n_ranks += word.count_ones();
            before
        };
        let ranks_before: Vec<u32> = words.iter().map(count_up).collect();
        if n_ranks < 2 {
            return;
        }
        self.push(feature, listed, |ranks, values| {
            let first_value = values.len();
            values.resize(first_value + n_ranks as usize, 0.0);
            let values = &mut values[first_value..];
            ranks.extend(keys.iter().zip(listed_by_row).map(|(&key, &listed)| {
                let (word, bits_before) = (key as usize / 64, (1 << (key % 64)) - 1);
                let rank = ranks_before[word] + (words[word] & bits_before).count_ones();
                values[rank as usize] = listed.into();
                rank as u16
            }));
            if words[missing_key / 64] >> (missing_key % 64) == 1 {
                values[n_ranks as usize - 1] = f64::NAN;
            }
        });
    }

    fn add_codes(
        &mut self,
        source: &Source,
        feature: u32,
        bins: &Bins,
        codes: &[u8],
        ids: &[u32],
        runtime: &Runtime,
    ) {
        let listed =
            if source.is_categorical(feature) { Listed::LevelCodes } else { Listed::Numbers };
        let (least, greatest) = dispatch!(runtime.level, _ => {
            codes.iter().fold((u8::MAX, 0), |(least, greatest), &code| (least.min(code), greatest.max(code)))
        });
        let value_of =
            |code: u8| if code == bins.n_bins() { Some(f64::NAN) } else { bins.single_value(code) };
        if (least..=greatest).any(|code| value_of(code).is_none()) {
            self.add_mixed_codes(source, feature, bins, codes, ids);
        } else if least < greatest {
            self.push(feature, listed, |ranks, values| {
                ranks.extend(codes.iter().map(|&code| u16::from(code - least)));
                values.extend((least..=greatest).filter_map(value_of));
            });
        }
    }

    /// Only the rows in mixed bins are read and sorted.
    fn add_mixed_codes(
        &mut self,
        source: &Source,
        feature: u32,
        bins: &Bins,
        codes: &[u8],
        ids: &[u32],
    ) {
        let mut is_present = [false; 256];
        for &code in codes {
            is_present[usize::from(code)] = true;
        }
        let missing_code = usize::from(bins.n_bins());
        let mut is_mixed = *bins.mixed();
        is_mixed[missing_code] = false;
        let by_code = is_present.iter().zip(&is_mixed);
        let any_mixed =
            by_code.fold(false, |any, (is_present, is_mixed)| any | (is_present & is_mixed));
        let mixed_rows = if any_mixed { rows_where(codes, &is_mixed) } else { Vec::new() };
        let mixed_ids: Vec<u32> = mixed_rows.iter().map(|&row| ids[row as usize]).collect();
        let mixed_values = source.gather(feature, &mixed_ids);
        let mut sorted = vec![Entry::new(0, 0); mixed_values.len()];
        sort_values(&mixed_values, &mut sorted);

        // Merges the bins that hold one value with the sorted rows of the others.
        let mut values = Vec::with_capacity(missing_code + 1 + sorted.len());
        let mut rank_by_code = [0; 256];
        let mut mixed_ranks = vec![0; sorted.len()];
        let mut sorted = sorted.iter().peekable();
        for code in (0..=missing_code).filter(|&code| is_present[code]) {
            if !is_mixed[code] {
                rank_by_code[code] = values.len() as u16;
                let value = bins.single_value(code as u8).filter(|_| code != missing_code);
                values.push(value.unwrap_or(f64::NAN));
                continue;
            }
            let is_in_bin =
                |entry: &&Entry| usize::from(codes[mixed_rows[entry.row()] as usize]) <= code;
            let mut previous_rank = None;
            while let Some(entry) = sorted.next_if(is_in_bin) {
                if previous_rank.replace(entry.rank()) != Some(entry.rank()) {
                    values.push(mixed_values[entry.row()]);
                }
                mixed_ranks[entry.row()] = (values.len() - 1) as u16;
            }
        }
        if values.len() < 2 {
            return;
        }
        self.push(feature, Listed::Numbers, |ranks, all_values| {
            let first = ranks.len();
            ranks.extend(codes.iter().map(|&code| rank_by_code[usize::from(code)]));
            for (&row, rank) in mixed_rows.iter().zip(mixed_ranks) {
                ranks[first + row as usize] = rank;
            }
            all_values.extend(values);
        });
    }

    /// Adds a feature from the sorted column of the rows `ids`.
    pub fn add_sorted(&mut self, source: &Source, feature: u32, sorted: &[Entry], ids: &[u32]) {
        if is_constant(sorted) {
            return;
        }
        let is_categorical = source.is_categorical(feature);
        let listed = if is_categorical { Listed::LevelCodes } else { Listed::RowIds };
        self.push(feature, listed, |ranks, values| {
            let (first_rank, first_value) = (ranks.len(), values.len());
            ranks.resize(first_rank + sorted.len(), 0);
            values.resize(first_value + sorted.len(), 0.0);
            let (new_ranks, new_values) = (&mut ranks[first_rank..], &mut values[first_value..]);
            let (mut rank, mut previous) = (0, sorted[0]);
            for &entry in sorted {
                rank += usize::from(entry.rank() != previous.rank());
                new_ranks[entry.row()] = rank as u16;
                new_values[rank] =
                    if is_categorical { entry.rank() } else { ids[entry.row()] }.into();
                previous = entry;
            }
            if previous.is_missing() {
                new_values[rank] = f64::NAN;
            }
            values.truncate(first_value + rank + 1);
        });
    }

    /// Reads and sorts `features` in the rows `ids`, and adds them.
    fn add_by_sorting(
        &mut self,
        source: &Source,
        features: &[u32],
        ids: &[u32],
        runtime: &Runtime,
    ) {
        for batch in features.chunks(features_per_sort(ids.len())) {
            with_zeros(batch.len() * ids.len(), |columns| {
                sort_features(source, runtime.level, batch, ids, columns);
                for (&feature, sorted) in batch.iter().zip(columns.chunks_exact(ids.len())) {
                    self.add_sorted(source, feature, sorted, ids);
                }
            });
        }
    }
}

/// The rows whose codes are wanted.
fn rows_where(codes: &[u8], is_wanted: &[bool; 256]) -> Vec<u32> {
    let mut rows = vec![0; codes.len()];
    let mut n_found = 0;
    for (row, &code) in (0..).zip(codes) {
        rows[n_found] = row;
        n_found += usize::from(is_wanted[usize::from(code)]);
    }
    rows.truncate(n_found);
    rows
}
