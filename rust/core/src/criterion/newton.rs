//! The fall in a loss that one Newton step per side would bring: `G² / (H + l2)`, from the sums of
//! the rows' gradients and hessians.

use bytemuck::{Pod, Zeroable};

use super::screen::{max, rounding};
use super::{Ceilings, Criterion, Prefix, Side, Summary};

/// The tally is rows, hessian, gradient and padding, which one vector addition updates.
const WIDTH: usize = 4;

/// A row's derivatives of the loss, times its weight.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Derivatives {
    pub hessian: f64,
    pub gradient: f64,
}

/// A node's weight is its hessian. Its cost only gives the scale of its gains.
pub struct Newton {
    pub l2: f64,
}

impl Newton {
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
    /// The node's gradient.
    type Frame = f64;
    type Side<'a> = NewtonSide<'a>;

    const SCREENS: bool = true;
    const HAS_IMPURITY: bool = false;

    fn summarise(&self, samples: &[Derivatives]) -> Summary<f64> {
        // Four running sums of each, so that no addition waits for the one before it.
        let (mut sums, mut squares) = ([0.0; 8], [0.0; 8]);
        let mut add = |terms: &[f64]| {
            for (lane, term) in (0..8).zip(terms) {
                sums[lane] += term;
                squares[lane] += term * term;
            }
        };
        let (blocks, tail) = bytemuck::cast_slice::<_, f64>(samples).as_chunks::<8>();
        blocks.iter().for_each(|block| add(block));
        add(tail);
        let total = |lanes: [f64; 8], first: usize| lanes[first..].iter().step_by(2).sum::<f64>();
        let (weight, squares) = (max(total(sums, 0), f64::MIN_POSITIVE), total(squares, 1));
        let cost = squares * samples.len() as f64 / (weight + self.l2);
        Summary {
            rows: samples.len() as u32,
            weight,
            cost,
            pure: squares == 0.0,
            frame: total(sums, 1),
        }
    }

    fn value(&self, node: &Summary<f64>, out: &mut Vec<f64>) {
        out.push(self.step(node.frame, node.weight));
    }

    fn side(&self, node: &Summary<f64>, _samples: &[Derivatives]) -> NewtonSide<'_> {
        let half_unsplit = self.fall(node.frame, node.weight) / 2.0;
        NewtonSide { criterion: self, half_unsplit, hessian: 0.0, gradient: 0.0 }
    }

    fn orders_levels(&self) -> bool {
        true
    }

    #[inline(always)]
    fn width(&self) -> usize {
        WIDTH
    }

    #[inline(always)]
    fn tallier(&self, _gradient: &f64) -> impl Fn(&mut [f64], usize, Derivatives) {
        #[inline(always)]
        |tallies, index, sample| {
            let terms = [1.0, sample.hessian, sample.gradient, 1.0];
            let tally = &mut tallies.as_chunks_mut::<WIDTH>().0[index];
            *tally = std::array::from_fn(|i| tally[i] + terms[i]);
        }
    }

    /// Sums of derivatives say nothing of cuts inside a bin, so this suits features that are binned
    /// already.
    #[inline(always)]
    fn screen(&self, node: &Summary<f64>, prefix: &Prefix, out: &mut Ceilings) {
        let (hessians, gradients) = (prefix.channel(1), prefix.channel(2));
        let least_total = node.weight * (1.0 - rounding(node));
        let unsplit = self.fall(node.frame, node.weight);
        for j in 0..prefix.edges() {
            let right = self.fall(node.frame - gradients[j], least_total - hessians[j]);
            out.edge[j] = self.fall(gradients[j], hessians[j]) + right - unsplit;
            out.inside[j] = f64::INFINITY;
        }
    }
}

pub struct NewtonSide<'a> {
    criterion: &'a Newton,
    half_unsplit: f64,
    hessian: f64,
    gradient: f64,
}

impl Side<Derivatives> for NewtonSide<'_> {
    fn clear(&mut self) {
        (self.hessian, self.gradient) = (0.0, 0.0);
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, sample: Derivatives) {
        self.hessian += sample.hessian;
        self.gradient += sample.gradient;
    }

    fn absorb(&mut self, tally: &[f64]) {
        self.hessian += tally[1];
        self.gradient += tally[2];
    }

    fn weight(&self) -> f64 {
        self.hessian
    }

    #[inline(always)]
    fn merit(&self) -> f64 {
        self.criterion.fall(self.gradient, self.hessian) - self.half_unsplit
    }

    fn value(&self) -> f64 {
        self.criterion.step(self.gradient, self.hessian)
    }

    fn profile(&self, out: &mut Vec<f64>) {
        out.push(self.value());
    }
}
