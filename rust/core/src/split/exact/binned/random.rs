//! Random cuts in a large node. Codes tell nearly every row's side, so few values are read.

use fearless_simd::dispatch;

use super::Binned;
use crate::criterion::Criterion;
use crate::split::best::{Best, Pick};
use crate::split::category;
use crate::split::exact::column::search_values;
use crate::split::judge::Judge;
use crate::split::random::{Extent, RandomCuts};
use crate::split::sweep::RowsRef;

impl<S: bytemuck::Pod + Send + Sync> Binned<'_, S> {
    pub(super) fn search_random<C: Criterion<Sample = S>>(
        &mut self,
        judge: &Judge<C>,
        picks: &[Pick],
        best: &mut Best,
    ) {
        let context = judge.context;
        let categorical: Vec<Pick> = picks
            .iter()
            .copied()
            .filter(|pick| context.source.is_categorical(pick.feature))
            .collect();
        if !categorical.is_empty() {
            self.tally_picks(judge, &categorical);
        }
        let (mut side, mut cuts) = (judge.side(&[]), RandomCuts::new(judge, self.samples));
        for &pick in picks {
            let coded = self.columns[pick.slot as usize].coded.as_ref();
            if let Some(column) = coded.filter(|_| context.source.is_categorical(pick.feature)) {
                category::search_histogram(judge, &mut side, pick, (&column.histogram, None), best);
            } else if let Some(range) = self.finite_range(judge, pick) {
                cuts.search_routed(
                    &mut side,
                    (pick, range),
                    |test| self.route(context, pick.slot, test),
                    best,
                );
            } else {
                let (rows, values) = (
                    RowsRef { ids: self.ids, samples: self.samples },
                    context.source.gather(pick.feature, self.ids),
                );
                search_values(judge, &mut side, &rows, pick, &values, best);
            }
        }
        for feature in best.constants.drain(..) {
            let slot = self.columns.partition_point(|column| column.feature < feature);
            self.columns[slot].constant = true;
        }
    }

    /// `None` unless the feature has codes and values, none of them infinite.
    fn finite_range<C: Criterion>(&self, judge: &Judge<C>, pick: Pick) -> Option<Extent> {
        let column = self.columns[pick.slot as usize].coded.as_ref()?;
        let (missing, codes) = (column.bins.n_bins(), &*column.codes);
        let [least, greatest_present, greatest] =
            dispatch!(judge.context.runtime.level, _ => extremes(codes, missing));
        (least < missing).then_some(())?;
        let low = self.extreme(judge.context, pick, least, f64::min);
        let high = self.extreme(judge.context, pick, greatest_present, f64::max);
        Some(Extent { low, high, any_missing: greatest == missing })
            .filter(|range| range.is_finite())
    }
}

/// The least code, the greatest other than `missing`, and the greatest of all.
#[inline(always)]
fn extremes(codes: &[u8], missing: u8) -> [u8; 3] {
    let (mut least, mut present, mut greatest) = (u8::MAX, 0, 0);
    for &code in codes {
        least = least.min(code);
        present = present.max(code & u8::from(code == missing).wrapping_sub(1));
        greatest = greatest.max(code);
    }
    [least, present, greatest]
}
