//! The fall in a loss that one Newton step per side would bring: `G² / (H + l2)`, from the sums of
//! the rows' gradients and hessians.

use bytemuck::{Pod, Zeroable};

use super::bounds::{max, rounding};
use super::{BinBounds, Criterion, PrefixSums, Side, Summary};

/// The tally is rows, hessian, gradient and padding, which one vector addition updates.
const WIDTH: usize = 4;

/// A row's derivatives of the loss, times its weight.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Derivatives {
    pub hessian: f64,
    pub gradient: f64,
}

impl Derivatives {
    /// The tally of this row alone.
    #[inline(always)]
    pub fn bin_stats(self) -> [f64; WIDTH] {
        [1.0, self.hessian, self.gradient, 0.0]
    }
}

/// The sum of two tallies.
#[inline(always)]
pub fn add_bin_stats(sum: [f64; WIDTH], term: [f64; WIDTH]) -> [f64; WIDTH] {
    std::array::from_fn(|channel| sum[channel] + term[channel])
}

/// The derivatives of some rows, added up.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct GradientSums {
    hessian: f64,
    gradient: f64,
    /// Of the gradients.
    pub squares: f64,
}

impl GradientSums {
    #[inline(always)]
    pub fn of(samples: &[Derivatives]) -> Self {
        // Four running sums of each, so that no addition waits for the one before it.
        let (mut sums, mut squares) = ([0.0; 8], [0.0; 8]);
        let (blocks, tail) = bytemuck::cast_slice::<_, f64>(samples).as_chunks::<8>();
        let last = std::array::from_fn(|lane| tail.get(lane).copied().unwrap_or(0.0));
        for terms in blocks.iter().chain([&last]) {
            for lane in 0..8 {
                sums[lane] += terms[lane];
                squares[lane] += terms[lane] * terms[lane];
            }
        }
        let total = |lanes: [f64; 8], first: usize| lanes[first..].iter().step_by(2).sum::<f64>();
        Self { hessian: total(sums, 0), gradient: total(sums, 1), squares: total(squares, 1) }
    }

    /// Of the rows at some indices.
    pub fn of_rows(samples: &[Derivatives], rows: &[u32]) -> Self {
        let mut sums = Self::default();
        rows.iter().for_each(|&row| sums.add_row(samples[row as usize]));
        sums
    }

    #[inline(always)]
    pub fn add_row(&mut self, Derivatives { hessian, gradient }: Derivatives) {
        *self = *self + Self { hessian, gradient, squares: gradient * gradient };
    }

    /// The tally of so many rows that have these sums.
    #[inline(always)]
    pub fn bin_stats(self, rows: usize) -> [f64; WIDTH] {
        [rows as f64, self.hessian, self.gradient, 0.0]
    }

    #[inline(always)]
    fn plus(self, other: Self, sign: f64) -> Self {
        Self {
            hessian: self.hessian + sign * other.hessian,
            gradient: self.gradient + sign * other.gradient,
            squares: self.squares + sign * other.squares,
        }
    }
}

impl std::ops::Add for GradientSums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.plus(other, 1.0)
    }
}

impl std::ops::Sub for GradientSums {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.plus(other, -1.0)
    }
}

/// A node's weight is its hessian. Its cost only gives the scale of its gains.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Newton {
    pub l2: f64,
    /// The hessian of a typical row.
    pub typical_hessian: f64,
}

impl Newton {
    pub fn summary(&self, rows: usize, sums: GradientSums) -> Summary<GradientSums> {
        let weight = max(sums.hessian, f64::MIN_POSITIVE);
        let cost = sums.squares * rows as f64 / (weight + self.l2);
        Summary { rows: rows as u32, weight, cost, pure: sums.squares == 0.0, stats: sums }
    }

    /// The most that a cut between a histogram's bins can gain, but for rounding; minus infinity if none
    /// leaves `min_rows` on either side. `left` goes before the bins, and `room` is as long as they.
    #[inline(always)]
    pub fn top_gain(
        &self,
        node: &Summary<GradientSums>,
        (mut left, bins): ([f64; WIDTH], &[[f64; WIDTH]]),
        min_rows: f64,
        room: &mut [[f64; WIDTH]],
    ) -> f64 {
        const LEAST_HESSIAN: f64 = 1e-30;
        // Two bins a step, as each running sum waits for the one before it.
        let ((pairs, odd), (outs, last)) = (bins.as_chunks::<2>(), room.as_chunks_mut::<2>());
        for (out, &[first, second]) in outs.iter_mut().zip(pairs) {
            *out = [add_bin_stats(left, first), add_bin_stats(left, add_bin_stats(first, second))];
            left = out[1];
        }
        last.iter_mut().zip(odd).for_each(|(out, &bin)| *out = add_bin_stats(left, bin));
        let (l2, total, max_rows) = (self.l2, node.stats.gradient, f64::from(node.rows) - min_rows);
        let least_total = node.weight * (1.0 - rounding(node)) + l2;
        // Falls are not negative, so their bits order as integers do, whose maximum vectorises.
        let mut top = -1;
        for &[rows, hessian, gradient, _] in &*room {
            let (own, other) =
                (max(hessian + l2, LEAST_HESSIAN), max(least_total - hessian, LEAST_HESSIAN));
            let rest = total - gradient;
            let fall = (gradient * gradient * other + rest * rest * own) / (own * other);
            top =
                top.max(fall.to_bits() as i64 | -i64::from((rows < min_rows) | (rows > max_rows)));
        }
        if top < 0 {
            f64::NEG_INFINITY
        } else {
            f64::from_bits(top as u64) - self.fall(total, node.weight)
        }
    }

    #[inline(always)]
    fn step(&self, gradient: f64, hessian: f64) -> f64 {
        -gradient / max(hessian + self.l2, f64::MIN_POSITIVE)
    }

    #[inline(always)]
    fn fall(&self, gradient: f64, hessian: f64) -> f64 {
        -gradient * self.step(gradient, hessian)
    }
}

impl Criterion for Newton {
    type Sample = Derivatives;
    type NodeStats = GradientSums;
    type Side<'a> = NewtonSide<'a>;

    const HAS_GAIN_BOUNDS: bool = true;
    const HAS_IMPURITY: bool = false;

    fn summarise(&self, samples: &[Derivatives]) -> Summary<GradientSums> {
        self.summary(samples.len(), GradientSums::of(samples))
    }

    /// Rows count alike, and the cost is one that each split lowers by its gain. Under squared error it
    /// is the residuals' squared error.
    fn recorded(&self, node: &Summary<GradientSums>) -> (f64, f64) {
        let cost =
            node.stats.squares / self.typical_hessian - self.fall(node.stats.gradient, node.weight);
        (node.rows.into(), cost / f64::from(node.rows))
    }

    fn value(&self, node: &Summary<GradientSums>, out: &mut Vec<f64>) {
        out.push(self.step(node.stats.gradient, node.weight));
    }

    fn side(&self, node: &Summary<GradientSums>, _samples: &[Derivatives]) -> NewtonSide<'_> {
        let half_unsplit = self.fall(node.stats.gradient, node.weight) / 2.0;
        let node_slope = node.stats.gradient / node.weight;
        NewtonSide { criterion: self, half_unsplit, node_slope, hessian: 0.0, gradient: 0.0 }
    }

    fn null_gain(&self, node: &Summary<GradientSums>) -> f64 {
        node.stats.squares / node.weight
    }

    fn bounded_channels(&self) -> std::ops::Range<usize> {
        1..3
    }

    fn orders_levels(&self) -> bool {
        true
    }

    #[inline(always)]
    fn width(&self) -> usize {
        WIDTH
    }

    #[inline(always)]
    fn stats_accumulator(&self, _sums: &GradientSums) -> impl Fn(&mut [f64], usize, Derivatives) {
        #[inline(always)]
        |tallies, index, sample| {
            let terms = sample.bin_stats();
            let tally = &mut tallies.as_chunks_mut::<WIDTH>().0[index];
            *tally = std::array::from_fn(|i| tally[i] + terms[i]);
        }
    }

    /// Sums of derivatives say nothing of cuts inside a bin, so this suits features that are binned
    /// already.
    #[inline(always)]
    fn bound_gains(&self, node: &Summary<GradientSums>, prefix: &PrefixSums, out: &mut BinBounds) {
        let (hessians, gradients) = (prefix.channel(1), prefix.channel(2));
        let least_total = node.weight * (1.0 - rounding(node));
        let unsplit = self.fall(node.stats.gradient, node.weight);
        for j in 0..prefix.edges() {
            let right = self.fall(node.stats.gradient - gradients[j], least_total - hessians[j]);
            out.edge[j] = self.fall(gradients[j], hessians[j]) + right - unsplit;
            out.inside[j] = f64::INFINITY;
        }
    }
}

pub struct NewtonSide<'a> {
    criterion: &'a Newton,
    half_unsplit: f64,
    /// The node's gradient over its hessian.
    node_slope: f64,
    hessian: f64,
    gradient: f64,
}

impl Side<Derivatives> for NewtonSide<'_> {
    const CLAMPS: bool = true;
    fn clear(&mut self) {
        (self.hessian, self.gradient) = (0.0, 0.0);
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, sample: Derivatives) {
        self.hessian += sample.hessian;
        self.gradient += sample.gradient;
    }

    fn add_stats(&mut self, tally: &[f64]) {
        self.hessian += tally[1];
        self.gradient += tally[2];
    }

    fn weight(&self) -> f64 {
        self.hessian
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        self.criterion.fall(self.gradient, self.hessian) - self.half_unsplit
    }

    fn separation(&self) -> f64 {
        let excess = self.gradient - self.node_slope * self.hessian;
        excess * excess / max(self.hessian, f64::MIN_POSITIVE)
    }

    fn value(&self) -> f64 {
        self.criterion.step(self.gradient, self.hessian)
    }

    fn profile(&self, out: &mut Vec<f64>) {
        out.push(self.value());
    }
}
