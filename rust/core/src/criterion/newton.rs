//! The second-order gain of XGBoost (Chen and Guestrin, 2016) and LightGBM.
//!
//! With `G` and `H` the sums of a leaf's gradients and hessians, one Newton step predicts `-G / (H + l2)`.
//! The *leaf gain* is `G² / (H + l2)`, and a split gains its children's leaf gains minus the node's.

use super::bounds::{max, relative_rounding};
use super::gradients::{GRADIENT, HESSIAN, WIDTH};
use super::{
    BinBounds, Criterion, Derivatives, GradientSums, PrefixSums, Side, Summary, add_bin_stats,
};

/// Under this criterion a node's weight is its hessian, and its cost only gives the scale of its gains.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Newton {
    pub l2: f64,
    /// The hessian of a typical row.
    pub typical_hessian: f64,
}

impl Newton {
    pub fn summary(&self, rows: usize, sums: GradientSums) -> Summary<GradientSums> {
        let weight = max(sums.hessian, f64::MIN_POSITIVE);
        let cost = sums.gradient_squares * rows as f64 / (weight + self.l2);
        let pure = sums.gradient_squares == 0.0;
        Summary { rows: rows as u32, weight, cost, pure, stats: sums }
    }

    /// The node's own leaf gain.
    #[inline(always)]
    pub fn node_gain(&self, node: &Summary<GradientSums>) -> f64 {
        self.leaf_gain(node.stats.gradient, node.weight)
    }

    /// The least that the node's hessians add up to in any order.
    #[inline(always)]
    pub fn least_hessian(node: &Summary<GradientSums>) -> f64 {
        node.weight * (1.0 - relative_rounding(node))
    }

    #[inline(always)]
    pub fn leaf_value(&self, gradient: f64, hessian: f64) -> f64 {
        -gradient / max(hessian + self.l2, f64::MIN_POSITIVE)
    }

    #[inline(always)]
    fn leaf_gain(&self, gradient: f64, hessian: f64) -> f64 {
        -gradient * self.leaf_value(gradient, hessian)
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

    /// In the stored tree all rows count alike.
    fn recorded_weight(&self, node: &Summary<GradientSums>) -> f64 {
        node.rows.into()
    }

    /// An impurity whose total each split lowers by exactly its gain. Under squared error it is the
    /// variance of the residuals.
    fn recorded_impurity(&self, node: &Summary<GradientSums>) -> f64 {
        let cost = node.stats.gradient_squares / self.typical_hessian - self.node_gain(node);
        cost / f64::from(node.rows)
    }

    fn value(&self, node: &Summary<GradientSums>, out: &mut Vec<f64>) {
        out.push(self.leaf_value(node.stats.gradient, node.weight));
    }

    fn side(&self, node: &Summary<GradientSums>, _samples: &[Derivatives]) -> NewtonSide<'_> {
        NewtonSide {
            criterion: self,
            half_node_gain: self.node_gain(node) / 2.0,
            node_gradient_per_hessian: node.stats.gradient / node.weight,
            hessian: 0.0,
            gradient: 0.0,
        }
    }

    fn null_gain(&self, node: &Summary<GradientSums>) -> f64 {
        node.stats.gradient_squares / node.weight
    }

    fn bounded_channels(&self) -> std::ops::Range<usize> {
        HESSIAN..GRADIENT + 1
    }

    fn has_optimal_level_order(&self) -> bool {
        true
    }

    #[inline(always)]
    fn width(&self) -> usize {
        WIDTH
    }

    #[inline(always)]
    fn stats_accumulator(&self, _sums: &GradientSums) -> impl Fn(&mut [f64], usize, Derivatives) {
        #[inline(always)]
        |histogram, bin, sample| {
            let (bins, _) = histogram.as_chunks_mut::<WIDTH>();
            bins[bin] = add_bin_stats(bins[bin], sample.bin_stats());
        }
    }

    /// Sums of derivatives give no bound inside a bin, so this suits features that are binned already.
    #[inline(always)]
    fn bound_gains(&self, node: &Summary<GradientSums>, prefix: &PrefixSums, out: &mut BinBounds) {
        let hessians = prefix.channel(HESSIAN);
        let gradients = prefix.channel(GRADIENT);
        let node_gradient = node.stats.gradient;
        let least_node_hessian = Self::least_hessian(node);
        let node_gain = self.node_gain(node);
        for j in 0..prefix.edges() {
            let left = self.leaf_gain(gradients[j], hessians[j]);
            let right =
                self.leaf_gain(node_gradient - gradients[j], least_node_hessian - hessians[j]);
            out.edge[j] = left + right - node_gain;
            out.inside[j] = f64::INFINITY;
        }
    }
}

pub struct NewtonSide<'a> {
    criterion: &'a Newton,
    /// Half of the node's leaf gain, which each of the two sides subtracts.
    half_node_gain: f64,
    node_gradient_per_hessian: f64,
    hessian: f64,
    gradient: f64,
}

impl Side<Derivatives> for NewtonSide<'_> {
    const CLAMPS: bool = true;

    fn clear(&mut self) {
        self.hessian = 0.0;
        self.gradient = 0.0;
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, sample: Derivatives) {
        self.hessian += sample.hessian;
        self.gradient += sample.gradient;
    }

    fn add_stats(&mut self, bin_stats: &[f64]) {
        self.hessian += bin_stats[HESSIAN];
        self.gradient += bin_stats[GRADIENT];
    }

    fn weight(&self) -> f64 {
        self.hessian
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        self.criterion.leaf_gain(self.gradient, self.hessian) - self.half_node_gain
    }

    fn multiway_gain_term(&self) -> f64 {
        let excess = self.gradient - self.node_gradient_per_hessian * self.hessian;
        excess * excess / max(self.hessian, f64::MIN_POSITIVE)
    }

    fn value(&self) -> f64 {
        self.criterion.leaf_value(self.gradient, self.hessian)
    }

    fn append_sort_key(&self, out: &mut Vec<f64>) {
        out.push(self.value());
    }
}
