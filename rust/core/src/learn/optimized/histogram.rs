//! Histograms of all features at once, laid out so that eight features are scanned in one vector.
//!
//! A histogram has a run of *slots* for each channel. A *lane* is a feature's bins in some order, in
//! every eighth slot, and its *cuts* send the first so many bins left. Its last bin has no slot, as
//! the node's totals imply it. That is the commoner of its two ends, so the zeros of a flag or of a
//! sparse column cost nothing.

use super::objective::Stats;
use super::subtree::{CodeSet, Split};
use super::table::{CodedFeature, Table};
use crate::binning::{bin_ranges, bin_starts};
use crate::kernel::LANES;
use crate::runtime::Runtime;

/// A row's slots are read this many at a time.
const UNROLL: usize = 4;
/// The slots that pad short rows. There are several, so that additions to them need not wait for each other.
const N_PADDING_SLOTS: usize = 16;
const ROWS_PER_TASK: usize = 1 << 14;

/// A feature's bins in the order in which they are sent left.
pub struct Lane {
    pub feature: usize,
    /// By cut, the codes that go left.
    pub cuts: Vec<CodeSet>,
    /// By code, the first cut that sends it left, or else the number of cuts.
    pub cut_of_code: [u8; 256],
    /// The slot of the first bin.
    pub first_slot: usize,
}

impl Lane {
    fn new(feature: usize, cuts: Vec<CodeSet>) -> Self {
        let first_cut = |code: usize| cuts.partition_point(|left| !left.contains(code as u8)) as u8;
        Self { feature, cut_of_code: std::array::from_fn(first_cut), cuts, first_slot: 0 }
    }

    pub fn split(&self, cut: usize) -> Split {
        Split { feature: self.feature, left: self.cuts[cut] }
    }

    pub fn slot(&self, cut: usize) -> usize {
        self.first_slot + cut * LANES
    }
}

/// A categorical feature with more than two codes. Its order depends on the node, so it has no lane,
/// but a slot for each code.
pub struct LevelSlots {
    pub feature: usize,
    pub codes: Vec<u8>,
    pub first_slot: usize,
}

/// The slots of a table's histograms, and those of each row.
pub struct Layout {
    /// The longest first. Each eight are a group, and share a range of slots.
    pub lanes: Vec<Lane>,
    pub categorical: Vec<LevelSlots>,
    /// The number of slots per channel.
    pub n_slots: usize,
    /// Each row's slots, padded to `slots_per_row`.
    row_slots: Vec<u16>,
    pub slots_per_row: usize,
}

/// The sums over some rows.
#[derive(Clone)]
pub struct Histogram {
    /// By channel and then by slot.
    pub sums: Vec<f32>,
    pub totals: Stats,
}

impl Histogram {
    /// The histogram of the rows that are in this one and not in `part`.
    pub fn minus(&self, part: &Self) -> Self {
        Self {
            sums: self.sums.iter().zip(&part.sums).map(|(all, part)| all - part).collect(),
            totals: self.totals.iter().zip(&part.totals).map(|(all, part)| all - part).collect(),
        }
    }

    fn add(&mut self, part: &Self) {
        self.sums.iter_mut().zip(&part.sums).for_each(|(sum, part)| *sum += part);
        self.totals.iter_mut().zip(&part.totals).for_each(|(sum, part)| *sum += part);
    }
}

/// Where one lane or categorical feature puts each code.
struct SlotMap {
    feature: usize,
    by_code: [u16; 256],
}

impl SlotMap {
    const NO_SLOT: u16 = u16::MAX;
}

impl Layout {
    /// Merges each numeric feature's codes into at most `max_bins` bins.
    pub fn new(table: &Table, max_bins: usize, runtime: &Runtime) -> Self {
        let cells = table.n_rows() * table.features.len();
        let counts = runtime.map(cells, &table.features, CodedFeature::counts);
        let (mut lanes, mut categorical) = (Vec::new(), Vec::new());
        for (index, (feature, counts)) in table.features.iter().zip(&counts).enumerate() {
            let codes = Vec::from_iter((0..=255).filter(|&code| counts[usize::from(code)] > 0));
            if feature.levels.is_some() && codes.len() > 2 {
                categorical.push(LevelSlots { feature: index, codes, first_slot: 0 });
            } else {
                let orders = cut_orders(feature, counts, max_bins).into_iter();
                lanes.extend(orders.map(|cuts| Lane::new(index, cuts)));
            }
        }
        lanes.sort_by_key(|lane| std::cmp::Reverse(lane.cuts.len()));

        let (mut maps, mut n_slots) = (Vec::new(), N_PADDING_SLOTS);
        for group in lanes.chunks_mut(LANES) {
            for (position, lane) in group.iter_mut().enumerate() {
                lane.first_slot = n_slots + position;
                let by_code = lane.cut_of_code.map(usize::from).map(|cut| {
                    if cut < lane.cuts.len() { lane.slot(cut) as u16 } else { SlotMap::NO_SLOT }
                });
                maps.push(SlotMap { feature: lane.feature, by_code });
            }
            n_slots += group[0].cuts.len() * LANES;
        }
        for levels in &mut categorical {
            let mut by_code = [SlotMap::NO_SLOT; 256];
            for (slot, &code) in (n_slots..).zip(&levels.codes) {
                by_code[usize::from(code)] = slot as u16;
            }
            maps.push(SlotMap { feature: levels.feature, by_code });
            levels.first_slot = n_slots;
            n_slots += levels.codes.len();
        }
        assert!(n_slots < usize::from(SlotMap::NO_SLOT), "the table limits its number of codes");
        // An odd number of cache lines, so that the channels of one slot are in different cache sets.
        n_slots = (n_slots.div_ceil(16) | 1) * 16;
        let (row_slots, slots_per_row) = list_row_slots(table, &maps, runtime);
        Self { lanes, categorical, n_slots, row_slots, slots_per_row }
    }

    /// The number of cuts of all lanes, and of one order of each categorical feature.
    pub fn n_cuts(&self) -> usize {
        let of_lanes = self.lanes.iter().map(|lane| lane.cuts.len());
        of_lanes.chain(self.categorical.iter().map(|slots| slots.codes.len() - 1)).sum()
    }

    pub fn empty_histogram(&self, width: usize) -> Histogram {
        Histogram { sums: vec![0.0; width * self.n_slots], totals: Stats::from_elem(0.0, width) }
    }

    /// The histogram of some rows, given that of any part of them. A great many rows are shared
    /// between threads.
    pub fn sum_of_parts(
        &self,
        width: usize,
        rows: &[u32],
        runtime: &Runtime,
        of_part: &(dyn Fn(&[u32]) -> Histogram + Sync),
    ) -> Histogram {
        // A part must have enough rows to be worth its memory.
        let part_rows = ROWS_PER_TASK.max(width * self.n_slots / self.slots_per_row * 8);
        if rows.len() <= 2 * part_rows {
            return of_part(rows);
        }
        let mut whole = self.empty_histogram(width);
        runtime
            .map(usize::MAX, rows.chunks(part_rows), of_part)
            .iter()
            .for_each(|part| whole.add(part));
        whole
    }

    pub fn add_rows(&self, table: &Table, rows: &[u32], histogram: &mut Histogram) {
        let (sums, totals) = (&mut histogram.sums[..], &mut histogram.totals[..]);
        table.for_each_term(
            rows,
            #[inline(always)]
            |row, term| {
                let channel = term.channel as usize;
                totals[channel] += f64::from(term.value);
                self.add_to_slots(row, term.value, &mut sums[channel * self.n_slots..]);
            },
        );
    }

    /// Adds a value to each of a row's slots in one channel.
    #[inline(always)]
    pub fn add_to_slots(&self, row: u32, value: f32, channel: &mut [f32]) {
        let slots = &self.row_slots[row as usize * self.slots_per_row..][..self.slots_per_row];
        for slots in slots.as_chunks::<UNROLL>().0 {
            slots.iter().for_each(|&slot| channel[usize::from(slot)] += value);
        }
    }
}

/// The cuts of each of a feature's lanes. It has two if missing values may join either end of its values.
fn cut_orders(feature: &CodedFeature, counts: &[usize; 256], max_bins: usize) -> Vec<Vec<CodeSet>> {
    let missing_code = usize::from(feature.missing_code);
    let present = (0..missing_code).filter(|&code| counts[code] > 0);
    let frequencies = Vec::from_iter(present.map(|code| (code as f64, counts[code])));
    if frequencies.is_empty() {
        return Vec::new();
    }
    // Every code of the table has about an equal say, so bins stay narrow at a feature's ends.
    let evened: Vec<_> = frequencies.iter().map(|&(code, count)| (code, count.isqrt())).collect();
    let starts = bin_starts(&evened, max_bins, |share| share);
    // A code that no row has joins the bin before it.
    let first_code = |index: usize| match frequencies.get(index) {
        _ if index == 0 => 0,
        Some(&(code, _)) => code as usize,
        None => missing_code,
    };
    let ranges = bin_ranges(&starts, frequencies.len());
    let mut bins: Vec<_> =
        ranges.map(|range| first_code(range.start)..first_code(range.end)).collect();
    let rows_in = |bin: &std::ops::Range<usize>| counts[bin.clone()].iter().sum::<usize>();
    if rows_in(&bins[0]) > rows_in(&bins[bins.len() - 1]) {
        bins.reverse();
    }
    let bins = bins.into_iter().map(|codes| codes.map(|code| code as u8).collect::<CodeSet>());
    let mut cuts: Vec<CodeSet> = Vec::with_capacity(bins.len());
    bins.for_each(|bin| cuts.push(cuts.last().map_or(bin, |&before| before | bin)));
    cuts.pop();

    let mut orders = Vec::new();
    if counts[missing_code] > 0 {
        let missing = CodeSet::from_iter([feature.missing_code]);
        orders.push([missing].into_iter().chain(cuts.iter().map(|&cut| cut | missing)).collect());
    }
    orders.extend((!cuts.is_empty()).then_some(cuts));
    orders
}

/// Every row's slots, and their number per row. Rows are padded to the longest, as a loop of varying
/// length would be mispredicted.
fn list_row_slots(table: &Table, maps: &[SlotMap], runtime: &Runtime) -> (Vec<u16>, usize) {
    /// Few enough that their slots stay in the cache while each feature adds to them.
    const TILE_ROWS: usize = 512;
    let (n_rows, cells) = (table.n_rows(), table.n_rows() * maps.len());
    let tile_codes = |map: &SlotMap, start: usize| {
        &table.features[map.feature].codes[start..n_rows.min(start + TILE_ROWS)]
    };
    let longest = runtime.map(cells, (0..n_rows).step_by(TILE_ROWS), |start| {
        let mut lengths = [0u16; TILE_ROWS];
        for map in maps {
            for (length, &code) in lengths.iter_mut().zip(tile_codes(map, start)) {
                *length += u16::from(map.by_code[usize::from(code)] != SlotMap::NO_SLOT);
            }
        }
        lengths.into_iter().max().unwrap_or(0)
    });
    let longest = usize::from(longest.into_iter().max().unwrap_or(0));
    let slots_per_row = longest.max(1).next_multiple_of(UNROLL);
    let mut row_slots = vec![0; n_rows * slots_per_row];
    let tiles = (0..).step_by(TILE_ROWS).zip(row_slots.chunks_mut(TILE_ROWS * slots_per_row));
    runtime.map(cells, tiles, |(start, tile)| {
        // Each row has room for one more, so that a code without a slot can be written and not kept.
        let stride = slots_per_row + 1;
        let mut listed = vec![SlotMap::NO_SLOT; TILE_ROWS * stride];
        let mut ends: [usize; TILE_ROWS] = std::array::from_fn(|row| row * stride);
        for map in maps {
            for (end, &code) in ends.iter_mut().zip(tile_codes(map, start)) {
                let slot = map.by_code[usize::from(code)];
                listed[*end] = slot;
                *end += usize::from(slot != SlotMap::NO_SLOT);
            }
        }
        for (slots, listed) in tile.chunks_exact_mut(slots_per_row).zip(listed.chunks_exact(stride))
        {
            for (position, (slot, &listed)) in slots.iter_mut().zip(listed).enumerate() {
                let padding = (position % N_PADDING_SLOTS) as u16;
                *slot = if listed == SlotMap::NO_SLOT { padding } else { listed };
            }
        }
    });
    (row_slots, slots_per_row)
}
