//! Large nodes, which find the exact split from histograms.
//!
//! Every value has a one-byte *code*: the number of its bin. Codes are stored by column and partitioned
//! in place, so a node is a stretch of each column and every pass over it is sequential.
//!
//! - [`builder`] builds histograms from the codes.
//! - [`search`] runs the shared [histogram search](crate::split::histogram), and reads the values in the
//!   bins that it reopens.
//! - [`random`] tries the random thresholds of extra trees instead.
//! - [`partition`] divides a node's rows between its children.

mod builder;
mod partition;
mod random;
mod ranking;
mod search;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fearless_simd::dispatch;

use super::{PresortedNode, Rows};
use crate::binning::{Bins, Codes};
use crate::criterion::{Criterion, Summary};
use crate::split::candidate::SampledFeature;
use crate::split::evaluator::SplitEvaluator;
use crate::split::histogram::{Histogram, LastBuild, Subtraction};
use crate::split::{Siblings, TreeContext};

pub struct BinnedNode<'a, S> {
    ids: &'a mut [u32],
    samples: &'a mut [S],
    /// By slot, in increasing order of feature.
    columns: Vec<NodeColumn<'a>>,
    last_build: LastBuild,
    /// The number of values that the search has had to read and sort.
    reopened_cells: AtomicUsize,
}

/// One feature in one node.
struct NodeColumn<'a> {
    feature: u32,
    /// `None` for a categorical feature with more levels than a byte holds.
    coded: Option<CodedColumn<'a>>,
    /// Set once the feature is seen to have one value in the node. The children then drop it.
    is_constant: bool,
}

struct CodedColumn<'a> {
    bins: Arc<Bins>,
    /// By row of the node. A missing value's code is the number of bins.
    codes: &'a mut [u8],
    /// The histogram: the stats of each code. Empty until it is built.
    bin_stats: Vec<f64>,
}

impl CodedColumn<'_> {
    /// The number of bins, and one for missing values.
    fn n_codes(&self) -> usize {
        usize::from(self.bins.n_bins()) + 1
    }

    fn histogram<'h, C>(&'h self, criterion: &'h C) -> Histogram<'h, C> {
        Histogram { criterion, bin_stats: &self.bin_stats, mixed: self.bins.mixed() }
    }
}

impl<'a, S: bytemuck::Pod + Send + Sync> BinnedNode<'a, S> {
    /// The root, whose rows have these codes.
    pub fn new<C: Criterion<Sample = S>>(
        context: &TreeContext<C>,
        summary: &Summary<C::NodeStats>,
        rows: &'a mut Rows<S>,
        codes: &'a mut Codes,
    ) -> Self {
        let features = 0..context.source.features.n_columns() as u32;
        let mut columns: Vec<_> = features
            .map(|feature| NodeColumn { feature, coded: None, is_constant: false })
            .collect();
        for (feature, bins, codes) in codes.columns() {
            columns[feature as usize].coded =
                Some(CodedColumn { bins, codes, bin_stats: Vec::new() });
        }
        let mut root = Self {
            ids: &mut rows.ids,
            samples: &mut rows.samples,
            columns,
            last_build: LastBuild::default(),
            reopened_cells: AtomicUsize::new(0),
        };
        if !context.builds_on_demand() {
            root.build_all_histograms(context, summary);
        }
        root
    }

    pub fn ids(&self) -> &[u32] {
        self.ids
    }

    pub fn n_columns(&self) -> usize {
        self.columns.len()
    }

    pub fn reopened_cells(&self) -> usize {
        self.reopened_cells.load(Ordering::Relaxed)
    }

    pub(super) fn to_presorted(&self) -> PresortedNode<S> {
        let rows = Rows { ids: self.ids.to_vec(), samples: self.samples.to_vec() };
        PresortedNode::new(rows, self.columns.iter().map(|column| column.feature).collect())
    }

    fn coded_column(&self, slot: u32) -> Option<&CodedColumn<'a>> {
        self.columns[slot as usize].coded.as_ref()
    }

    fn numeric_column(&self, slot: u32) -> &CodedColumn<'a> {
        self.coded_column(slot).expect("numeric features have codes")
    }

    /// The ids of the rows at some indices in the node.
    fn ids_of(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|&row| self.ids[row as usize]).collect()
    }

    /// Gives histograms to the children that will stay binned. The larger comes holding its parent's.
    pub(super) fn update_histograms<C: Criterion<Sample = S>>(
        context: &TreeContext<C>,
        parent: &Summary<C::NodeStats>,
        children: &mut Siblings<Self>,
        summaries: Siblings<&Summary<C::NodeStats>>,
        stays_binned: Siblings<bool>,
    ) {
        let Siblings { larger, smaller } = children;
        if context.builds_on_demand() {
            // Each child will build the histograms of the few features that it samples.
            coded_columns(&mut larger.columns).for_each(|column| column.bin_stats = Vec::new());
            return;
        }
        if stays_binned.larger
            && let Some(subtraction) =
                Subtraction::if_precise(context, larger.last_build, parent, summaries)
        {
            smaller.build_all_histograms(context, summaries.smaller);
            let pairs = coded_columns(&mut larger.columns).zip(coded_columns(&mut smaller.columns));
            for (larger, smaller) in pairs {
                dispatch!(context.runtime.level, _ => {
                    subtraction.apply(&mut larger.bin_stats, &smaller.bin_stats)
                });
            }
            return;
        }
        if stays_binned.smaller {
            smaller.build_all_histograms(context, summaries.smaller);
        }
        if stays_binned.larger {
            larger.build_all_histograms(context, summaries.larger);
        }
    }

    fn build_all_histograms<C: Criterion<Sample = S>>(
        &mut self,
        context: &TreeContext<C>,
        summary: &Summary<C::NodeStats>,
    ) {
        self.last_build = LastBuild::at(summary);
        let mut columns: Vec<_> = coded_columns(&mut self.columns).collect();
        builder::build_histograms(context, &summary.stats, self.samples, &mut columns);
    }

    fn build_histograms_of<C: Criterion<Sample = S>>(
        &mut self,
        evaluator: &SplitEvaluator<C>,
        features: &[SampledFeature],
    ) {
        let mut by_slot: Vec<_> =
            self.columns.iter_mut().map(|column| column.coded.as_mut()).collect();
        let mut columns: Vec<_> =
            features.iter().filter_map(|sampled| by_slot[sampled.slot as usize].take()).collect();
        builder::build_histograms(
            evaluator.context,
            &evaluator.node.stats,
            self.samples,
            &mut columns,
        );
    }
}

fn coded_columns<'c, 'a>(
    columns: &'c mut [NodeColumn<'a>],
) -> impl Iterator<Item = &'c mut CodedColumn<'a>> {
    columns.iter_mut().filter_map(|column| column.coded.as_mut())
}
