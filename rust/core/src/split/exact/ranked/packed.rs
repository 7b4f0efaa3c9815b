//! Counting many rows whose weights are counts, with one integer addition for each value.
//!
//! A *cell* has a group's weight in its low bits, and its number of rows above those. There is a cell for
//! each rank and class. They are then unpacked into bins, which pays if they are few beside the rows.

use fearless_simd::Simd;

use super::bin::{Block, blocks_per_bin};
use super::counts::{COLUMNS_PER_PASS, CountedRows, Lane};
use crate::criterion::{COUNT_FRACTION_BITS, RowTarget};

const WEIGHT_BITS: u32 = 30;
const ROW_BITS: u32 = 52 - WEIGHT_BITS;
/// Weights are below two, so those of this many rows fit in their bits.
const MAX_ROWS: usize = 1 << (WEIGHT_BITS - COUNT_FRACTION_BITS - 1);
/// Fewer rows do not pay for setting up the passes.
pub const MIN_ROWS: usize = 48;
/// The last bit of this double stands for the least count, so adding a weight leaves it in the low bits.
const ZERO_WEIGHT: f64 = (1u64 << (52 - COUNT_FRACTION_BITS)) as f64;
const ONE_ROW: f64 = f64::from_bits(ZERO_WEIGHT.to_bits() | 1 << WEIGHT_BITS);

/// What a row adds to its cell. The double's exponent comes along, in bits that are never read.
#[inline(always)]
fn pack(weight: f64) -> u64 {
    (weight + ONE_ROW).to_bits()
}

#[inline(always)]
fn weight_of(cell: u64) -> f64 {
    f64::from_bits(ZERO_WEIGHT.to_bits() | cell & ((1 << WEIGHT_BITS) - 1)) - ZERO_WEIGHT
}

#[inline(always)]
fn rows_of(cell: u64) -> f64 {
    f64::from((cell >> WEIGHT_BITS) as u32 & ((1 << ROW_BITS) - 1))
}

/// The number of cells for each rank.
#[inline(always)]
fn cells_per_rank(rows: CountedRows) -> usize {
    (4 * (blocks_per_bin(rows.channels) - 1)).max(2)
}

/// Whether packing is the faster way to add these rows to a lane. Their weights must be counts.
#[inline(always)]
pub fn suits(lane: Lane, rows: CountedRows) -> bool {
    // Unpacking a rank costs about as much as packing saves on this many rows.
    let rows_per_rank = 2 + blocks_per_bin(rows.channels);
    (lane.n_ranks * rows_per_rank..MAX_ROWS).contains(&rows.rows.len())
}

/// The cells of a pass, which are zero between passes.
#[derive(Default)]
pub struct PackedCounts {
    /// By rank, then by lane of the pass, then by class.
    cells: Vec<u64>,
}

impl PackedCounts {
    /// Adds `rows` to the `bins` of some lanes, or with a `sign` of minus one subtracts them.
    #[inline(always)]
    pub fn add_rows<S: Simd, const ONE_CHANNEL: bool>(
        &mut self,
        simd: S,
        lanes: &[Lane],
        rows: CountedRows,
        sign: f64,
        bins: &mut [Block],
    ) {
        let width = if ONE_CHANNEL { 2 } else { cells_per_rank(rows) };
        for pass in lanes.chunks(COLUMNS_PER_PASS) {
            let max_ranks = pass.iter().fold(0, |most, lane| lane.n_ranks.max(most));
            let n_cells = max_ranks * pass.len() * width;
            if self.cells.len() < n_cells {
                self.cells.resize(n_cells, 0);
            }
            match *pass {
                [a] => count::<ONE_CHANNEL, _>([a], rows, &mut self.cells),
                [a, b] => count::<ONE_CHANNEL, _>([a, b], rows, &mut self.cells),
                [a, b, c] => count::<ONE_CHANNEL, _>([a, b, c], rows, &mut self.cells),
                [a, b, c, d] => count::<ONE_CHANNEL, _>([a, b, c, d], rows, &mut self.cells),
                _ => unreachable!("a pass has one to four columns"),
            }
            let blocks = if ONE_CHANNEL { 1 } else { 1 + width / 4 };
            for (index, lane) in pass.iter().enumerate() {
                for rank in 0..lane.n_ranks {
                    let cells = &mut self.cells[(rank * pass.len() + index) * width..][..width];
                    let bin = &mut bins[(lane.first_bin + rank) * blocks..][..blocks];
                    unpack::<S, ONE_CHANNEL>(simd, cells, sign, bin);
                }
            }
        }
    }
}

/// Out of line, where the loop has registers enough.
#[inline(never)]
fn count<const ONE_CHANNEL: bool, const LANES: usize>(
    lanes: [Lane; LANES],
    counted: CountedRows,
    cells: &mut [u64],
) {
    let width = if ONE_CHANNEL { 2 } else { cells_per_rank(counted) };
    let CountedRows { table, rows, targets, .. } = counted;
    // With equal lengths, one check of a row serves them all.
    let targets = &targets[..table.n_rows()];
    let mut ranks = [&[][..]; LANES];
    for index in 0..LANES {
        ranks[index] = table.ranks(lanes[index].column);
    }
    for &row in rows {
        let target: RowTarget = targets[row as usize];
        let class =
            if ONE_CHANNEL { usize::from(target.target.to_bits() != 0) } else { target.channel() };
        let term = pack(target.weight);
        for (index, ranks) in ranks.iter().enumerate() {
            let cell =
                &mut cells[(usize::from(ranks[row as usize]) * LANES + index) * width + class];
            *cell = cell.wrapping_add(term);
        }
    }
}

/// Moves one rank's cells into its bin.
#[inline(always)]
fn unpack<S: Simd, const ONE_CHANNEL: bool>(
    simd: S,
    cells: &mut [u64],
    sign: f64,
    bin: &mut [Block],
) {
    let (mut all, mut only_channel) = (0u64, 0.0);
    if ONE_CHANNEL {
        (all, only_channel) = (cells[0].wrapping_add(cells[1]), weight_of(cells[1]));
        cells.fill(0);
    } else {
        for (four, block) in cells.as_chunks_mut::<4>().0.iter_mut().zip(&mut bin[1..]) {
            let four = std::mem::take(four);
            all = four.into_iter().fold(all, u64::wrapping_add);
            block.add(simd, Block(four.map(weight_of)).load(simd) * sign);
        }
    }
    bin[0].add(simd, Block([weight_of(all), only_channel, rows_of(all), 0.0]).load(simd) * sign);
}
