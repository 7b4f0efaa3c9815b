//! The exact best split of one node, from what the shards have said of it so far.
//!
//! A search either ends or lists what it lacks. It is then simply run again, on more evidence.

use std::collections::BTreeMap;

use crate::binning::Bins;
use crate::criterion::Criterion;
use crate::distributed::protocol::{FINER_BINS, Place};
use crate::grow::Split;
use crate::kernel::Entry;
use crate::model::{Rule, threshold_between};
use crate::split::best::{Best, Cut, Missing, Pick};
use crate::split::category;
use crate::split::draw::search_drawn;
use crate::split::histogram::bounds::{Histogram, Screen};
use crate::split::histogram::cumulative::Ladder;
use crate::split::judge::Judge;
use crate::split::sweep::{RowsRef, Segment, sweep};

pub struct Evidence<S> {
    /// By feature; empty where it is lacking.
    pub histograms: Vec<Vec<f64>>,
    pub details: BTreeMap<Place, Detail<S>>,
}

/// What is inside a place.
pub enum Detail<S> {
    /// A tally per finer bin, with its least and greatest value.
    Finer { tallies: Vec<f64>, extremes: Vec<[f64; 2]> },
    /// The rows themselves, and their order.
    Rows { values: Vec<f64>, samples: Vec<S>, entries: Vec<Entry> },
}

#[derive(Default)]
pub struct Lacks {
    /// The features whose histograms are needed, in increasing order.
    pub histograms: Vec<u32>,
    /// The places to look inside, with their numbers of rows.
    pub places: BTreeMap<Place, u32>,
}

pub fn search<C: Criterion>(
    judge: &Judge<C>,
    bins: &[Option<Bins>],
    evidence: &Evidence<C::Sample>,
) -> Result<Option<Split<Cut>>, Lacks> {
    let screen = Screen::new(judge.context.criterion.width());
    let (lacks, open) = (Lacks::default(), Vec::new());
    let mut search =
        Search { judge, bins, evidence, screen, ladder: Ladder::default(), lacks, open };
    let features: Vec<u32> = (0..bins.len() as u32).collect();
    let best = search_drawn(judge, &features, |picks, best| search.picks(picks, best));

    let open = search.open.iter().filter(|&&(ceiling, ..)| ceiling > best.floor());
    search.lacks.places.extend(open.map(|&(_, place, rows)| (place, rows)));
    // The best cut so far is likely to stay so, and its threshold is asked for in the same trip.
    let split = judge.split(best, |cut| Rule::Threshold(search.threshold(cut).unwrap_or(f64::NAN)));
    let mut lacks = search.lacks;
    lacks.histograms.sort_unstable();
    if lacks.histograms.is_empty() && lacks.places.is_empty() { Ok(split) } else { Err(lacks) }
}

struct Search<'a, C: Criterion> {
    judge: &'a Judge<'a, C>,
    bins: &'a [Option<Bins>],
    evidence: &'a Evidence<C::Sample>,
    screen: Box<Screen>,
    ladder: Ladder,
    lacks: Lacks,
    /// Places that could have held the best cut when they were met: ceiling, place and rows.
    open: Vec<(f64, Place, u32)>,
}

impl<'a, C: Criterion> Search<'a, C> {
    fn picks(&mut self, picks: &[Pick], best: &mut Best) {
        let (judge, histograms) = (self.judge, &self.evidence.histograms);
        let features = picks.iter().map(|pick| pick.feature);
        self.lacks
            .histograms
            .extend(features.filter(|&feature| histograms[feature as usize].is_empty()));
        if !self.lacks.histograms.is_empty() {
            best.varied = true;
            return;
        }
        for &pick in picks {
            if judge.context.source.is_categorical(pick.feature) {
                let histogram = &histograms[pick.feature as usize];
                category::search_histogram(
                    judge,
                    &mut judge.side(&[]),
                    pick,
                    (histogram, None),
                    best,
                );
                continue;
            }
            let histogram = self.histogram(pick.feature);
            match histogram.only_bin(judge) {
                None => best.varied = true,
                Some(bin) if bin == self.bins_of(pick.feature).n_bins() => continue,
                Some(bin) if !histogram.mixed[usize::from(bin)] => continue,
                Some(_) => {
                    // Until it is known, the draw goes no further.
                    let ends =
                        [0, judge.node.rows - 1].map(|rank| self.value_at(pick.feature, rank));
                    best.varied |= ends[0].is_none() || ends[0] != ends[1];
                }
            }
            self.examine(pick, histogram, &|bin| Place::of_bin(pick.feature, bin as u8), best);
        }
    }

    fn bins_of(&self, feature: u32) -> &'a Bins {
        self.bins[feature as usize].as_ref().expect("numeric features have bins")
    }

    fn histogram(&self, feature: u32) -> Histogram<'a> {
        Histogram {
            tallies: &self.evidence.histograms[feature as usize],
            mixed: self.bins_of(feature).mixed(),
        }
    }

    /// Offers `best` the cuts at a histogram's edges, and those inside its bins as far as they are known.
    fn examine(
        &mut self,
        pick: Pick,
        histogram: Histogram,
        place_of: &dyn Fn(usize) -> Place,
        best: &mut Best,
    ) {
        let (judge, mut finer) = (self.judge, BTreeMap::new());
        for &missing in histogram.missing_sides(judge) {
            self.screen.measure(judge, histogram, missing);
            if self.screen.top <= best.floor() {
                continue;
            }
            self.screen.offer_edges(
                judge,
                &mut judge.side(&[]),
                &mut self.ladder,
                (histogram, pick, missing),
                best,
            );
            for bin in self.screen.bins.clone() {
                let ceiling = self.screen.inside(bin);
                if ceiling <= best.floor() || histogram.rows_in(judge, bin) < 2 {
                    continue;
                }
                match self.evidence.details.get(&place_of(bin)) {
                    None => self.open.push((ceiling, place_of(bin), histogram.rows_in(judge, bin))),
                    Some(Detail::Finer { tallies, extremes }) => {
                        _ = finer.insert(bin, (tallies, extremes))
                    }
                    Some(Detail::Rows { samples, entries, .. }) => {
                        // Thresholds are found by rank, so the rows need no ids.
                        let (ids, around) =
                            (vec![0; samples.len()], Some(self.ladder.around(bin, bin + 1)));
                        let segment = Segment { pick, missing, entries, around, first_cut: 1 };
                        sweep(
                            judge,
                            &mut judge.side(samples),
                            &RowsRef { ids: &ids, samples },
                            &segment,
                            best,
                        );
                    }
                }
            }
        }
        for (bin, (tallies, extremes)) in finer {
            let tallies = &self.with_surroundings(histogram.tallies, bin, tallies);
            let is_mixed = |bin: usize| {
                (1..=FINER_BINS).contains(&bin) && extremes[bin - 1][0] < extremes[bin - 1][1]
            };
            let finer = Histogram { tallies, mixed: &std::array::from_fn(is_mixed) };
            // Each step parts 253 ways a range of 64-bit keys, so this nests at most nine deep.
            self.examine(pick, finer, &|finer| place_of(bin).between(extremes[finer - 1]), best);
        }
    }

    /// A histogram of the whole node: all that is below a bin, its finer bins, all above, and the missing.
    fn with_surroundings(&self, coarse: &[f64], bin: usize, finer: &[f64]) -> Vec<f64> {
        let width = self.judge.context.criterion.width();
        let (present, absent) = coarse.split_at(coarse.len() - width);
        let sum = |tallies: &[f64]| {
            Vec::from_iter(
                (0..width)
                    .map(|channel| tallies.chunks_exact(width).map(|tally| tally[channel]).sum()),
            )
        };
        [&sum(&present[..bin * width]), finer, &sum(&present[(bin + 1) * width..]), absent].concat()
    }

    fn threshold(&mut self, cut: &Cut) -> Option<f64> {
        let feature = cut.pick.feature;
        let absent =
            self.histogram(feature).rows_in(self.judge, self.bins_of(feature).n_bins().into());
        let left = cut.left_rows - if cut.missing == Missing::Left { absent } else { 0 };
        if left + absent == self.judge.node.rows {
            return Some(f64::INFINITY);
        }
        let [low, high] = [left - 1, left].map(|rank| self.value_at(feature, rank));
        Some(threshold_between(low?, high?))
    }

    /// The value that has `rank` of the node's others below it. If that is not known, notes the lack.
    fn value_at(&mut self, feature: u32, rank: u32) -> Option<f64> {
        let (bin, mut rank, mut rows) =
            self.locate(&self.evidence.histograms[feature as usize], rank);
        if let Some(value) = self.bins_of(feature).single_value(bin as u8) {
            return Some(value);
        }
        let mut place = Place::of_bin(feature, bin as u8);
        while let Some(detail) = self.evidence.details.get(&place) {
            let (tallies, extremes) = match detail {
                Detail::Rows { values, entries, .. } => {
                    return Some(values[entries[rank as usize].row()]);
                }
                Detail::Finer { tallies, extremes } => (tallies, extremes),
            };
            let bin;
            (bin, rank, rows) = self.locate(tallies, rank);
            match extremes[bin] {
                [low, high] if rank == 0 || low == high => return Some(low),
                [_, high] if rank == rows - 1 => return Some(high),
                range => place = place.between(range),
            }
        }
        self.lacks.places.insert(place, rows);
        None
    }

    /// The bin that holds a rank, the rank within it, and its number of rows.
    fn locate(&self, tallies: &[f64], mut rank: u32) -> (usize, u32, u32) {
        let criterion = &self.judge.context.criterion;
        for (bin, tally) in tallies.chunks_exact(criterion.width()).enumerate() {
            let rows = criterion.rows_in(tally) as u32;
            if rank < rows {
                return (bin, rank, rows);
            }
            rank -= rows;
        }
        unreachable!("the tallies count every row")
    }
}
