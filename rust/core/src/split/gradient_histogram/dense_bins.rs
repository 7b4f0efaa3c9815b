//! Up to 32 bytes of codes for each row, and their tallying.
//!
//! The processor stores about one sum a cycle, so a tally costs a cycle for each byte:
//!
//! - A row's codes lie together, so fetching it takes one cache line, which is asked for in advance.
//! - Features with few bins share a byte, as digits of one number. That byte is tallied, and each
//!   feature's histogram is summed out of the result.
//! - A row's count rides above its hessian in one double, so a cell is one 128-bit addition.

use std::ops::Range;

use fearless_simd::{f64x4, prelude::*};

use super::{Histogram, ROWS_AHEAD};
use crate::criterion::{Derivatives, Sums, plus};
use crate::kernel::prefetch;
use crate::runtime::Runtime;

/// Bytes are tallied this many at a time.
pub const GROUP: usize = 4;
pub const MAX_BYTES: usize = 32;
/// A cell's packed sum is exact up to so many rows.
const BLOCK_ROWS: usize = 1 << 13;
/// For no more rows than this, packing saves less than unpacking costs.
const UNPACKED_ROWS: usize = 256;
const TILE_ROWS: usize = 1 << 10;
/// What a row adds to count itself. Hessians are below two, so a cell's add up to half of this.
const ONE_ROW: f64 = (4 * BLOCK_ROWS) as f64;
/// No packed sum reaches this.
const PACKED_LIMIT: f64 = 2.0 * ONE_ROW * BLOCK_ROWS as f64;

/// A hessian below two, rounded to the places that a packed sum has left for it: about 1e-7.
#[inline(always)]
pub fn round_hessian(hessian: f64) -> f64 {
    let rounded = (hessian + PACKED_LIMIT / 2.0) - PACKED_LIMIT / 2.0;
    let least = PACKED_LIMIT / 2.0 * f64::EPSILON;
    if rounded > least { rounded } else { least }
}

/// A feature in a shared byte.
#[derive(Clone, Copy)]
pub struct Digit {
    pub feature: u32,
    /// The codes that occur are below this.
    pub base: usize,
    /// The length of its histogram.
    pub n_codes: usize,
}

/// A histogram of packed hessians and of gradients.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(align(64))]
struct Packed {
    cells: [[f64; 2]; 256],
    /// Keeps neighbours in different cache sets.
    _line: [f64; 8],
}

pub struct Panel {
    /// Each byte's digits, the most significant first.
    pub bytes: Vec<Vec<Digit>>,
    /// Row by row. The stride is a power of two, so that no row straddles cache lines.
    groups: Vec<[u8; GROUP]>,
    stride: usize,
}

impl Panel {
    pub fn new<'a>(
        bytes: Vec<Vec<Digit>>,
        n_rows: usize,
        codes_of: impl Fn(u32) -> &'a [u8] + Sync,
        runtime: &Runtime,
    ) -> Self {
        let stride = bytes.len().div_ceil(GROUP).next_power_of_two();
        let mut groups = vec![[0; GROUP]; n_rows * stride];
        let tasks = (0..).step_by(TILE_ROWS).zip(groups.chunks_mut(TILE_ROWS * stride));
        runtime.map(n_rows * bytes.len(), tasks, |(start, rows)| {
            for (index, digits) in bytes.iter().enumerate() {
                let mut joint = [0u8; TILE_ROWS];
                for digit in digits {
                    for (joint, code) in joint.iter_mut().zip(&codes_of(digit.feature)[start..]) {
                        *joint = joint.wrapping_mul(digit.base as u8) + code;
                    }
                }
                for (row, joint) in rows.chunks_exact_mut(stride).zip(joint) {
                    row.as_flattened_mut()[index] = joint;
                }
            }
        });
        Self { bytes, groups, stride }
    }

    /// The rows' sums, and the histogram of each feature in some bytes. Those start a group.
    #[inline(always)]
    pub fn tally<S: Simd>(
        &self,
        simd: S,
        bytes: Range<usize>,
        rows: &[u32],
        derivatives: &[Derivatives],
    ) -> (Sums, Vec<Histogram>) {
        let (sums, joints) = match rows.len() {
            ..=UNPACKED_ROWS => self.tally_unpacked(bytes.clone(), rows, derivatives),
            _ => self.tally_packed(simd, bytes.clone(), rows, derivatives),
        };
        let mut histograms = Vec::with_capacity(bytes.len());
        for (joint, digits) in joints.into_iter().zip(&self.bytes[bytes]) {
            match digits.len() {
                1 => histograms.push(joint),
                _ => sum_out(digits, joint, &mut histograms),
            }
        }
        (sums, histograms)
    }

    /// The rows' sums, and each byte's histogram.
    #[inline(always)]
    fn tally_unpacked(
        &self,
        bytes: Range<usize>,
        rows: &[u32],
        derivatives: &[Derivatives],
    ) -> (Sums, Vec<Histogram>) {
        let (codes, mut sums) = (self.groups.as_flattened(), Sums::default());
        let mut terms = Vec::with_capacity(rows.len());
        for &row in rows {
            let sample = derivatives[row as usize];
            sums.take_in(sample);
            terms.push((row as usize * self.stride * GROUP, sample.tally()));
        }
        let mut joints = Vec::with_capacity(bytes.len());
        for byte in bytes {
            let mut joint: Histogram = bytemuck::zeroed_vec(joint_length(&self.bytes[byte]));
            for &(start, term) in &terms {
                let sum = &mut joint[usize::from(codes[start + byte])];
                *sum = plus(*sum, term);
            }
            joints.push(joint);
        }
        (sums, joints)
    }

    /// The same, to the last bit.
    #[inline(always)]
    fn tally_packed<S: Simd>(
        &self,
        simd: S,
        bytes: Range<usize>,
        rows: &[u32],
        derivatives: &[Derivatives],
    ) -> (Sums, Vec<Histogram>) {
        let (first_group, bytes) = (bytes.start / GROUP, &self.bytes[bytes]);
        let mut packed = bytemuck::zeroed_vec::<[Packed; GROUP]>(bytes.len().div_ceil(GROUP));
        let (mut sums, mut joints) = (Sums::default(), vec![Histogram::new(); bytes.len()]);
        let (mut rows, mut room) = (rows, BLOCK_ROWS);
        while !rows.is_empty() {
            // With a number of groups that is known, a row's additions are one straight run.
            let add_rows = match packed.len() {
                1 => Self::add_rows::<1>,
                2 => Self::add_rows::<2>,
                3 => Self::add_rows::<3>,
                4 => Self::add_rows::<4>,
                5 => Self::add_rows::<5>,
                6 => Self::add_rows::<6>,
                7 => Self::add_rows::<7>,
                _ => Self::add_rows::<{ MAX_BYTES / GROUP }>,
            };
            sums = sums + add_rows(self, &mut packed, first_group, (rows, room), derivatives);
            (rows, room) = (rows.get(room..).unwrap_or_default(), BLOCK_ROWS);
            for ((joint, packed), digits) in
                joints.iter_mut().zip(packed.as_flattened_mut()).zip(bytes)
            {
                let cells = &mut packed.cells[..joint_length(digits)];
                // Rows spread over many cells, so these are seldom near their limit.
                match if rows.is_empty() { BLOCK_ROWS } else { most_rows(cells) } {
                    held if held <= BLOCK_ROWS / 4 => room = room.min(BLOCK_ROWS - held),
                    _ => unpack(simd, cells, joint),
                }
            }
        }
        (sums, joints)
    }

    /// Adds the first `count` rows. On its own, so that its few variables stay in registers.
    #[inline(never)]
    fn add_rows<const GROUPS: usize>(
        &self,
        packed: &mut [[Packed; GROUP]],
        first_group: usize,
        (rows, count): (&[u32], usize),
        derivatives: &[Derivatives],
    ) -> Sums {
        let (groups, stride, mut sums) =
            (&self.groups[first_group..], self.stride, Sums::default());
        let packed = &mut packed[..GROUPS];
        for (index, &row) in rows.iter().enumerate().take(count) {
            if let Some(&coming) = rows.get(index + ROWS_AHEAD) {
                prefetch(groups, coming as usize * stride);
                prefetch(derivatives, coming as usize);
            }
            let (sample, codes) =
                (derivatives[row as usize], &groups[row as usize * stride..][..GROUPS]);
            sums.take_in(sample);
            // Adding zero to the gradient makes the pair one vector operation.
            let terms = [sample.hessian + ONE_ROW, sample.gradient + 0.0];
            for (packed, codes) in packed.iter_mut().zip(codes) {
                for (packed, &code) in packed.iter_mut().zip(codes) {
                    let cell = &mut packed.cells[usize::from(code)];
                    *cell = [cell[0] + terms[0], cell[1] + terms[1]];
                }
            }
        }
        sums
    }
}

/// The length of a byte's histogram.
#[inline(always)]
fn joint_length(digits: &[Digit]) -> usize {
    match digits {
        [only] => only.n_codes,
        _ => digits.iter().map(|digit| digit.base).product(),
    }
}

/// The number of rows in the fullest cell.
#[inline(always)]
fn most_rows(cells: &[[f64; 2]]) -> usize {
    // Positive numbers order as their bits do, whose maximum vectorises.
    let most = cells.iter().fold(0, |most, cell| most.max(cell[0].to_bits() as i64));
    (f64::from_bits(most as u64) / ONE_ROW) as usize
}

/// Moves packed sums to a histogram, which may be empty.
#[inline(always)]
fn unpack<S: Simd>(simd: S, cells: &mut [[f64; 2]], histogram: &mut Histogram) {
    let vector = |lanes: [f64; 4]| f64x4::from_slice(simd, &lanes);
    let (of_rows, of_packed) = (vector([1.0, -ONE_ROW, 0.0, 0.0]), vector([0.0, 1.0, 1.0, 0.0]));
    histogram.resize(cells.len(), [0.0; 4]);
    for (sum, cell) in histogram.iter_mut().zip(cells) {
        let [both, gradient] = std::mem::take(cell);
        let rows = (f64x4::splat(simd, both) * (1.0 / ONE_ROW)).floor();
        let tally = rows * of_rows + vector([both, both, gradient, gradient]) * of_packed;
        *sum = (vector(*sum) + tally).to_array();
    }
}

/// Appends each digit's histogram. Each is summed out in turn, and leaves the joint one of the rest.
#[inline(always)]
fn sum_out(digits: &[Digit], mut joint: Histogram, histograms: &mut Vec<Histogram>) {
    for digit in digits {
        let mut histogram = vec![[0.0; 4]; digit.n_codes];
        let place = joint.len() / digit.base;
        for (sum, slice) in histogram.iter_mut().zip(joint.chunks_exact(place)) {
            *sum = slice.iter().copied().fold(*sum, plus);
        }
        let (rest, others) = joint.split_at_mut(place);
        for slice in others.chunks_exact(place) {
            rest.iter_mut().zip(slice).for_each(|(sum, term)| *sum = plus(*sum, *term));
        }
        joint.truncate(place);
        histograms.push(histogram);
    }
}
