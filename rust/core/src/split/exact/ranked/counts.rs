//! Histograms with a bin for every rank, of which a node fills only a few.
//!
//! A bit set notes the bins that are filled, so that reading and emptying them costs nothing for the
//! others. Reading them in order is a pigeonhole sort of the node's rows.

use fearless_simd::Simd;

use super::bin::{Block, ROWS, RowTerms, blocks_per_bin, empty};
use super::packed::{self, PackedCounts};
use super::table::{RankTable, RankedColumn};
use super::vectors;
use crate::criterion::{RowTarget, RowTargets, TargetChannels};

/// Adding a row to a bin has to wait for the last addition to that bin, so one pass over the rows counts
/// several columns.
pub const COLUMNS_PER_PASS: usize = 4;

/// Some rows of a table, with their targets.
#[derive(Clone, Copy)]
pub struct CountedRows<'a> {
    pub table: &'a RankTable,
    pub rows: &'a [u32],
    /// By row of the table.
    pub targets: &'a [RowTarget],
    /// As in [`RowTargets`].
    pub vectors: &'a [[f64; 4]],
    pub channels: &'a TargetChannels,
}

impl<'a> CountedRows<'a> {
    #[inline(always)]
    pub fn new(
        table: &'a RankTable,
        rows: &'a [u32],
        targets: &'a RowTargets,
        channels: &'a TargetChannels,
    ) -> Self {
        Self { table, rows, targets: &targets.by_row, vectors: &targets.vectors, channels }
    }
}

/// One column's histogram in a [`RankCounts`].
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Lane {
    /// The column's place in the table.
    pub column: u32,
    pub first_bin: usize,
    /// Where its words start in [`RankCounts::filled`].
    first_word: usize,
    pub n_ranks: usize,
}

impl Lane {
    /// The lane's index, which has a bit for each of its words that is not zero; and those words, which have
    /// a bit for each bin that is filled.
    #[inline(always)]
    fn words(self, filled: &mut [u64]) -> (&mut u64, &mut [u64]) {
        filled[self.first_word..].split_first_mut().expect("a lane has an index")
    }
}

/// Histograms for a pass of any columns, and then one for each column of the table.
pub struct RankCounts {
    bins: Vec<Block>,
    /// Which bins are filled. The others are zero.
    filled: Vec<u64>,
    packed: PackedCounts,
    /// The lanes of the last addition that were packed, and the others.
    packed_lanes: Vec<Lane>,
    other_lanes: Vec<Lane>,
    max_ranks: usize,
    /// The number of bins in all the columns' own histograms.
    n_values: usize,
}

/// The words of a lane with so many ranks.
const fn n_words(n_ranks: usize) -> usize {
    1 + n_ranks.div_ceil(64)
}

impl RankCounts {
    pub fn new(table: &RankTable) -> Self {
        let (max_ranks, n_values) = (table.max_ranks(), table.n_values());
        let n_columns = table.features().len();
        let filled =
            vec![0; COLUMNS_PER_PASS * n_words(max_ranks) + 2 * n_columns + n_values / 64 + 1];
        Self {
            bins: Vec::new(),
            filled,
            packed: PackedCounts::default(),
            packed_lanes: Vec::new(),
            other_lanes: Vec::new(),
            max_ranks,
            n_values,
        }
    }

    /// The lane that a column has for one pass, in which it is the `index`th.
    #[inline(always)]
    pub fn shared_lane(&self, index: usize, column: RankedColumn) -> Lane {
        Lane {
            column: column.index,
            first_bin: index * self.max_ranks,
            first_word: index * n_words(self.max_ranks),
            n_ranks: column.n_ranks.into(),
        }
    }

    /// The lane that a column has to itself, which can be kept from node to node.
    #[inline(always)]
    pub fn own_lane(&self, column: RankedColumn) -> Lane {
        let mut lane = self.shared_lane(COLUMNS_PER_PASS, column);
        lane.first_bin += column.first_value as usize;
        lane.first_word += 2 * lane.column as usize + column.first_value as usize / 64;
        lane
    }

    /// Makes room for the shared lanes, and perhaps for the columns' own. If it has to grow for that, all
    /// lanes must be empty.
    #[inline(always)]
    pub fn reserve(&mut self, blocks_per_bin: usize, own_lanes: bool) {
        let n_bins = COLUMNS_PER_PASS * self.max_ranks + if own_lanes { self.n_values } else { 0 };
        if self.bins.len() < n_bins * blocks_per_bin {
            self.bins = bytemuck::zeroed_vec(n_bins * blocks_per_bin);
        }
    }

    /// Adds `rows` to up to four empty lanes. `ONE_CHANNEL` must be true of their channels.
    #[inline(always)]
    pub fn count<S: Simd, const ONE_CHANNEL: bool>(
        &mut self,
        simd: S,
        lanes: &[Lane],
        rows: CountedRows,
    ) {
        if !ONE_CHANNEL && rows.channels.are_outputs() {
            vectors::add_rows(simd, lanes, rows, 1.0, &mut self.bins);
            for &lane in lanes {
                self.note_filled(lane, blocks_per_bin(rows.channels), rows.table, rows.rows);
            }
            return;
        }
        let has_packed = self.add_packed::<S, ONE_CHANNEL>(simd, lanes, rows, 1.0);
        if has_packed {
            for &lane in &self.packed_lanes {
                note_filled(
                    &self.bins,
                    &mut self.filled,
                    lane,
                    blocks_per_bin(rows.channels),
                    rows.table,
                    rows.rows,
                );
            }
        }
        match *(if has_packed { &self.other_lanes } else { lanes }) {
            [] => {}
            [a] => self.count_lanes::<S, ONE_CHANNEL, _>(simd, [a], rows),
            [a, b] => self.count_lanes::<S, ONE_CHANNEL, _>(simd, [a, b], rows),
            [a, b, c] => self.count_lanes::<S, ONE_CHANNEL, _>(simd, [a, b, c], rows),
            [a, b, c, d] => self.count_lanes::<S, ONE_CHANNEL, _>(simd, [a, b, c, d], rows),
            _ => unreachable!("a pass has one to four columns"),
        }
    }

    /// If the rows can be [`packed`], adds them to the lanes that this suits, lists the others, and returns true.
    #[inline(always)]
    fn add_packed<S: Simd, const ONE_CHANNEL: bool>(
        &mut self,
        simd: S,
        lanes: &[Lane],
        rows: CountedRows,
        sign: f64,
    ) -> bool {
        if rows.rows.len() < packed::MIN_ROWS || !rows.channels.are_class_counts() {
            return false;
        }
        self.packed_lanes.clear();
        self.other_lanes.clear();
        for &lane in lanes {
            if packed::suits(lane, rows) { &mut self.packed_lanes } else { &mut self.other_lanes }
                .push(lane);
        }
        self.packed.add_rows::<S, ONE_CHANNEL>(
            simd,
            &self.packed_lanes,
            rows,
            sign,
            &mut self.bins,
        );
        true
    }

    #[inline(always)]
    fn count_lanes<S: Simd, const ONE_CHANNEL: bool, const LANES: usize>(
        &mut self,
        simd: S,
        lanes: [Lane; LANES],
        CountedRows { table, rows, targets, channels, .. }: CountedRows,
    ) {
        let (bins, filled) = (&mut self.bins[..], &mut self.filled[..]);
        let blocks = if ONE_CHANNEL { 1 } else { blocks_per_bin(channels) };
        // With equal lengths, one check of a row serves them all.
        let targets = &targets[..table.n_rows()];
        let mut ranks = [&[][..]; LANES];
        for index in 0..LANES {
            ranks[index] = table.ranks(lanes[index].column);
        }
        // The filled bins of a lane that has only one word, which stays in a register.
        let mut bits = [0u64; LANES];
        // One row at a time is half as fast on skewed columns, as loads then overtake the stores to their bins.
        let (pairs, odd_row) = rows.as_chunks::<2>();
        for &[first, second] in pairs {
            let (first, second) = (first as usize, second as usize);
            let first_terms = RowTerms::<S, ONE_CHANNEL>::new(simd, targets[first], 1.0);
            let second_terms = RowTerms::<S, ONE_CHANNEL>::new(simd, targets[second], 1.0);
            for index in 0..LANES {
                let (first, second) =
                    (usize::from(ranks[index][first]), usize::from(ranks[index][second]));
                bits[index] |= 1 << (first % 64) | 1 << (second % 64);
                first_terms.add_to(bins, (lanes[index].first_bin + first) * blocks);
                second_terms.add_to(bins, (lanes[index].first_bin + second) * blocks);
            }
        }
        if let &[row] = odd_row {
            let terms = RowTerms::<S, ONE_CHANNEL>::new(simd, targets[row as usize], 1.0);
            for index in 0..LANES {
                let rank = usize::from(ranks[index][row as usize]);
                bits[index] |= 1 << (rank % 64);
                terms.add_to(bins, (lanes[index].first_bin + rank) * blocks);
            }
        }
        for (lane, bits) in lanes.into_iter().zip(bits) {
            if lane.n_ranks <= 64 {
                filled[lane.first_word] = 1;
                filled[lane.first_word + 1] = bits;
            } else {
                note_filled(bins, filled, lane, blocks, table, rows);
            }
        }
    }

    /// Adds `rows` to any number of lanes, or with a `sign` of minus one subtracts them. Which bins are filled
    /// is not noted.
    #[inline(always)]
    pub fn add_rows<S: Simd, const ONE_CHANNEL: bool>(
        &mut self,
        simd: S,
        lanes: &[Lane],
        counted: CountedRows,
        sign: f64,
    ) {
        if !ONE_CHANNEL && counted.channels.are_outputs() {
            return vectors::add_rows(simd, lanes, counted, sign, &mut self.bins);
        }
        let has_packed = self.add_packed::<S, ONE_CHANNEL>(simd, lanes, counted, sign);
        let lanes = if has_packed { &self.other_lanes } else { lanes };
        if lanes.is_empty() {
            return;
        }
        // Several rows at a time share the loads that describe a lane.
        let (fours, other_rows) = counted.rows.as_chunks::<4>();
        for &rows in fours {
            add_some_rows::<S, ONE_CHANNEL, 4>(simd, &mut self.bins, lanes, rows, counted, sign);
        }
        for &row in other_rows {
            add_some_rows::<S, ONE_CHANNEL, 1>(simd, &mut self.bins, lanes, [row], counted, sign);
        }
    }

    /// Notes which of a lane's bins [`Self::add_rows`] has filled with `rows`.
    #[inline(always)]
    pub fn note_filled(&mut self, lane: Lane, blocks: usize, table: &RankTable, rows: &[u32]) {
        note_filled(&self.bins, &mut self.filled, lane, blocks, table, rows);
    }

    /// Whether a bin has rows. After a subtraction, one that is noted as filled may have none.
    #[inline(always)]
    pub fn has_rows(&self, lane: Lane, rank: u16, blocks: usize) -> bool {
        self.bins[(lane.first_bin + usize::from(rank)) * blocks].0[ROWS] > 0.0
    }

    /// Whether all the rows are in one bin.
    #[inline(always)]
    pub fn is_constant(&mut self, lane: Lane) -> bool {
        let (index, words) = lane.words(&mut self.filled);
        index.is_power_of_two() & words[index.trailing_zeros() as usize].is_power_of_two()
    }

    /// The bin of the column's missing values, if it has rows.
    #[inline(always)]
    pub fn missing_bin(&self, lane: Lane, column: RankedColumn, blocks: usize) -> Option<&[Block]> {
        let first_block = (lane.first_bin + usize::from(column.missing_rank)) * blocks;
        let has_rows = column.has_missing() && self.has_rows(lane, column.missing_rank, blocks);
        has_rows.then(|| &self.bins[first_block..][..blocks])
    }

    /// Calls `visit` with the rank and the bin of each of a lane's filled bins, in order. Unless the counts
    /// are to be kept, leaves the lane empty.
    #[inline(always)]
    pub fn visit(
        &mut self,
        lane: Lane,
        blocks: usize,
        keeps: bool,
        mut visit: impl FnMut(u16, &[Block]),
    ) {
        let bins = &mut self.bins[lane.first_bin * blocks..];
        let (index, words) = lane.words(&mut self.filled);
        let kept_bits = u64::from(keeps).wrapping_neg();
        let index_bits = *index;
        *index &= kept_bits;
        for word in ones(index_bits, 0) {
            let bits = words[word];
            words[word] &= kept_bits;
            for rank in ones(bits, 64 * word) {
                let bin = if blocks == 1 {
                    std::slice::from_mut(&mut bins[rank])
                } else {
                    &mut bins[rank * blocks..][..blocks]
                };
                visit(rank as u16, bin);
                if !keeps {
                    empty(bin);
                }
            }
        }
    }
}

#[inline(always)]
fn add_some_rows<S: Simd, const ONE_CHANNEL: bool, const N: usize>(
    simd: S,
    bins: &mut [Block],
    lanes: &[Lane],
    rows: [u32; N],
    CountedRows { table, targets, channels, .. }: CountedRows,
    sign: f64,
) {
    let blocks = if ONE_CHANNEL { 1 } else { blocks_per_bin(channels) };
    let targets = &targets[..table.n_rows()];
    let mut terms = [RowTerms::<S, ONE_CHANNEL>::new(simd, targets[rows[0] as usize], sign); N];
    for index in 1..N {
        terms[index] = RowTerms::new(simd, targets[rows[index] as usize], sign);
    }
    for lane in lanes {
        let ranks = table.ranks(lane.column);
        let row_bins = rows.map(|row| (lane.first_bin + usize::from(ranks[row as usize])) * blocks);
        for (terms, bin) in terms.iter().zip(row_bins) {
            terms.add_to(bins, bin);
        }
    }
}

/// The positions of the bits that are set, counted from `first`.
#[inline(always)]
fn ones(mut bits: u64, first: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| first + bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(position)
    })
}

/// Sets the bits of a lane's filled bins, from the bins or from the `rows` in them, whichever are fewer.
#[inline(always)]
fn note_filled(
    bins: &[Block],
    filled: &mut [u64],
    lane: Lane,
    blocks: usize,
    table: &RankTable,
    rows: &[u32],
) {
    let (index, words) = lane.words(filled);
    let mut index_bits = 0;
    if lane.n_ranks <= 2 * rows.len() {
        let bins = &bins[lane.first_bin * blocks..][..lane.n_ranks * blocks];
        for (position, word) in words[..lane.n_ranks.div_ceil(64)].iter_mut().enumerate() {
            let mut bits = 0;
            for rank in (64 * position..lane.n_ranks.min(64 * position + 64)).rev() {
                bits = 2 * bits + u64::from(bins[rank * blocks].0[ROWS].to_bits() != 0);
            }
            *word = bits;
            index_bits |= u64::from(bits != 0) << position;
        }
    } else {
        let ranks = table.ranks(lane.column);
        for &row in rows {
            let rank = usize::from(ranks[row as usize]);
            words[rank / 64] |= 1 << (rank % 64);
            index_bits |= 1 << (rank / 64 % 64);
        }
    }
    *index = index_bits;
}
