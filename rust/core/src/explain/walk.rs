//! One walk over a tree, for a block of rows and some points of the integral.
//!
//! Every row visits every node, so the rows are the lanes of vectors. A branch finds a row in one
//! of three states. It *stays* if it has taken every branch on this feature so far, and it *departs*
//! at the first that it does not take. After that, or if the row is blended, knowing the feature
//! changes nothing. What a branch does in each state is the same for all rows.

use std::ops::Range;

use super::PreparedTerm;
use super::quadrature::Point;
use crate::model::{Rule, Test};

/// Points are taken this many at a time, which bounds the memory for each level of a deep tree.
pub const MAX_POINTS: usize = 16;
/// In place of a branch, for a row that takes all of them.
const BLENDED: u32 = u32::MAX;
/// In place of a start, for a score that has no sums.
const ABSENT: usize = usize::MAX;

/// A node on the current path, and the branch into it.
struct Frame<const ROWS: usize> {
    node: usize,
    /// The children that are yet to be visited.
    children: Range<usize>,
    /// The branch that each row takes from the node.
    routes: [u32; ROWS],
    /// One for the rows in that state at the branch, and else zero.
    stays: [f64; ROWS],
    departs: [f64; ROWS],
    /// The product of the shares of the branches on this branch's feature.
    cover: f64,
    /// By point: one over the chance that a row which stays passes all of those branches.
    inverse: [f64; MAX_POINTS],
    /// By point: what the feature gains, per unit of value below, from a row in that state.
    staying_gain: [f64; MAX_POINTS],
    departing_gain: [f64; MAX_POINTS],
    /// By point: each row's chance of reaching the node.
    reach: Vec<[f64; ROWS]>,
    /// The scores that the leaves below have added to. Deep nodes hold few of a tree's classes.
    scores: Vec<usize>,
    /// For each of `scores` and each point: the sum of those leaves' values times their reach.
    sums: Vec<[f64; ROWS]>,
    /// By score: where it starts in `sums`.
    starts: Vec<usize>,
}

impl<const ROWS: usize> Frame<ROWS> {
    /// The root's frame: no feature has been tested yet.
    fn new(n_scores: usize) -> Self {
        Self {
            node: 0,
            children: 0..0,
            routes: [0; ROWS],
            stays: [1.0; ROWS],
            departs: [0.0; ROWS],
            cover: 1.0,
            inverse: [1.0; MAX_POINTS],
            staying_gain: [0.0; MAX_POINTS],
            departing_gain: [0.0; MAX_POINTS],
            reach: vec![[1.0; ROWS]; MAX_POINTS],
            scores: Vec::new(),
            sums: Vec::new(),
            starts: vec![ABSENT; n_scores],
        }
    }

    /// Becomes the frame of a child of `parent`. `previous` is the frame of the nearest branch above
    /// on the same feature, or else the root's.
    #[inline(always)]
    fn enter(&mut self, parent: &Self, previous: &Self, branch: u32, share: f64, points: &[Point]) {
        let only = |holds: bool, value: f64| if holds { value } else { 0.0 };
        let stays: [f64; ROWS] = lanes(|r| only(parent.routes[r] == branch, previous.stays[r]));
        let departs: [f64; ROWS] =
            lanes(|r| only(parent.routes[r] != BLENDED, previous.stays[r]) - stays[r]);
        let others: [f64; ROWS] = lanes(|r| (1.0 - stays[r] - departs[r]) * share);
        self.stays = stays;
        self.departs = departs;
        self.cover = previous.cover * share;

        for (k, &Point { at, weight }) in (0..MAX_POINTS).zip(points) {
            let (unknown, before) = (1.0 - at, previous.inverse[k]);
            let passes = self.cover * unknown + at;
            self.inverse[k] = 1.0 / passes;
            self.staying_gain[k] =
                weight * before * (previous.cover - self.cover) * self.inverse[k];
            self.departing_gain[k] = -weight * before / unknown;
            let (staying, departing) = (passes * before, self.cover * unknown * before);
            let above = keep_lanes_together(&parent.reach[k]);
            self.reach[k] =
                lanes(|r| above[r] * (stays[r] * staying + departs[r] * departing + others[r]));
        }
    }

    /// What the branch's feature gains from sums below it, given by point.
    #[inline(always)]
    fn gain(&self, sums: &[[f64; ROWS]]) -> [f64; ROWS] {
        let (mut staying, mut departing) = ([0.0; ROWS], [0.0; ROWS]);
        for (k, sums) in (0..MAX_POINTS).zip(sums) {
            let sums = keep_lanes_together(sums);
            add(&mut staying, self.staying_gain[k], sums);
            add(&mut departing, self.departing_gain[k], sums);
        }
        lanes(|r| self.stays[r] * staying[r] + self.departs[r] * departing[r])
    }

    /// Adds `factor` times `more`, which is by point, to the sums of a score.
    #[inline(always)]
    fn add_sums(&mut self, score: usize, factor: f64, more: &[[f64; ROWS]]) {
        if self.starts[score] == ABSENT {
            self.starts[score] = self.sums.len();
            self.scores.push(score);
            self.sums.resize(self.sums.len() + more.len(), [0.0; ROWS]);
        }
        for (sums, more) in self.sums[self.starts[score]..].iter_mut().zip(more) {
            add(sums, factor, keep_lanes_together(more));
        }
    }

    /// Routes the rows at an inner node, and starts its sums afresh.
    #[inline(always)]
    fn open(&mut self, prepared: &PreparedTerm, node: usize, columns: &[[f64; ROWS]]) {
        let tree = prepared.term.tree;
        let test = tree.test(&tree.nodes[node]).expect("only inner nodes are opened");
        let values = &columns[test.feature as usize];
        let branch = |test: &Test<&[u32]>, value| {
            test.route(value).branch().map_or(BLENDED, |branch| branch as u32)
        };
        self.routes = match test.rule {
            // With the rule in sight, the compiler compares whole vectors.
            Rule::Threshold(threshold) => {
                lanes(|r| branch(&Test { rule: Rule::Threshold(threshold), ..test }, values[r]))
            }
            _ => lanes(|r| branch(&test, values[r])),
        };
        (self.node, self.children) = (node, tree.nodes[node].children());
        self.scores.drain(..).for_each(|score| self.starts[score] = ABSENT);
        self.sums.clear();
    }
}

/// Like `std::array::from_fn`, but always compiled with its caller's vector instructions.
#[inline(always)]
fn lanes<T: Copy + Default, const ROWS: usize>(lane: impl Fn(usize) -> T) -> [T; ROWS] {
    let mut lanes = [T::default(); ROWS];
    #[expect(clippy::needless_range_loop, reason = "a counted loop is what gets vectorised")]
    for row in 0..ROWS {
        lanes[row] = lane(row);
    }
    lanes
}

/// Keeps the compiler from vectorising a loop over points, which takes gathers and scatters.
#[inline(always)]
fn keep_lanes_together<const ROWS: usize>(lanes: &[f64; ROWS]) -> &[f64; ROWS] {
    if ROWS > 1 {
        std::hint::black_box(());
    }
    lanes
}

#[inline(always)]
fn add<const ROWS: usize>(sums: &mut [f64; ROWS], factor: f64, terms: &[f64; ROWS]) {
    *sums = lanes(|r| sums[r] + factor * terms[r]);
}

/// The buffers of a walk, and a block's results.
pub struct Walk<const ROWS: usize> {
    n_scores: usize,
    frames: Vec<Frame<ROWS>>,
    value: Vec<f64>,
    /// The rows' values, by feature.
    pub columns: Vec<[f64; ROWS]>,
    /// By feature and score.
    pub shap_values: Vec<[f64; ROWS]>,
}

impl<const ROWS: usize> Walk<ROWS> {
    pub fn new(n_features: usize, n_scores: usize) -> Self {
        Self {
            n_scores,
            frames: vec![Frame::new(n_scores)],
            value: vec![0.0; n_scores],
            columns: vec![[0.0; ROWS]; n_features],
            shap_values: vec![[0.0; ROWS]; n_features * n_scores],
        }
    }

    /// Adds to `shap_values` the part of one tree's integrals that is at these points.
    #[inline(always)]
    pub fn add_tree(&mut self, prepared: &PreparedTerm, points: &[Point]) {
        let (term, nodes) = (&prepared.term, prepared.term.tree.nodes());
        let value = &mut self.value[..term.tree.value_width()];
        self.frames[0].open(prepared, 0, &self.columns);
        let mut depth = 0;
        loop {
            if self.frames.len() == depth + 1 {
                self.frames.push(Frame::new(self.n_scores));
            }
            let (path, below) = self.frames.split_at_mut(depth + 1);
            let Some(child) = path[depth].children.next() else {
                // All children are done: credit the branch into this node, and pass its sums up.
                let [.., parent, frame] = path else { return };
                let first = feature(prepared, parent.node) * self.n_scores;
                for (&score, sums) in frame.scores.iter().zip(frame.sums.chunks(points.len())) {
                    add(&mut self.shap_values[first + score], 1.0, &frame.gain(sums));
                    parent.add_sums(score, 1.0, sums);
                }
                depth -= 1;
                continue;
            };
            let (index, frame) = (path[depth].node, &mut below[0]);
            let (node, previous) = (&nodes[index], &path[prepared.previous_test[index] as usize]);
            let share = term.share(node, &nodes[child]);
            frame.enter(&path[depth], previous, child as u32 - node.first_child, share, points);
            if !nodes[child].is_leaf() {
                frame.open(prepared, child, &self.columns);
                depth += 1;
                continue;
            }
            let reach = &frame.reach[..points.len()];
            let (gain, first) = (frame.gain(reach), feature(prepared, index) * self.n_scores);
            prepared.write_leaf(child, value);
            for (score, &value) in term.scores.clone().zip(&*value) {
                if value != 0.0 {
                    add(&mut self.shap_values[first + score], value, &gain);
                    path[depth].add_sums(score, value, reach);
                }
            }
        }
    }
}

#[inline(always)]
fn feature(prepared: &PreparedTerm, node: usize) -> usize {
    prepared.term.tree.nodes[node].test.expect("a parent has a test").feature as usize
}
