//! One random cut of a numeric feature.

use super::best::{Best, Cut, Missing, Pick, Spot};
use super::draw::feature_dice;
use super::judge::{Judge, Part};
use crate::criterion::{Criterion, Side};
use crate::model::{Rule, Test};

/// A feature's values, the rows that have them, and the tally of any other rows, which have zero.
pub struct Column<'a, R> {
    pub rows: R,
    pub values: &'a [f64],
    pub zeros: Option<&'a [f64]>,
}

/// Offers `best` a threshold drawn evenly from the feature's range in the node.
pub fn search<C: Criterion>(
    judge: &Judge<C>,
    side: &mut C::Side<'_>,
    samples: &[C::Sample],
    pick: Pick,
    column: &Column<impl Iterator<Item = usize> + Clone>,
    best: &mut Best,
) {
    let values = || column.values.iter().copied().chain(column.zeros.map(|_| 0.0));
    let (low, high) = extremes(values());
    let any_missing = column.values.iter().fold(false, |any, value| any | value.is_nan());
    let mut dice = feature_dice(judge.seed, pick.feature);
    let (threshold, missing) = if low < high {
        let (from, to) = match low.is_finite() && high.is_finite() {
            true => (low, high),
            false => extremes(values().filter(|value| value.is_finite())),
        };
        let share = dice.share();
        let drawn = from * (1.0 - share) + to * share;
        let sides = Missing::sides(any_missing);
        (if (low..high).contains(&drawn) { drawn } else { low }, sides[dice.below(sides.len())])
    } else if low == high && any_missing {
        (f64::INFINITY, Missing::Right)
    } else {
        return;
    };
    best.varied = true;

    let rule = Rule::Threshold(threshold);
    let test = Test::binary(pick.feature, missing == Missing::Left, rule);
    let direction = judge.context.rules.direction(pick.feature);
    let ([left, right], left_rows) = measure(judge, side, samples, column, &test, direction);
    let gain = judge.gain(left, right, left_rows, direction);
    best.offer(Cut { gain, pick, missing, left_rows, spot: Spot::Known(test.rule) });
}

/// The least and the greatest value other than NaN.
fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
        (if value < low { value } else { low }, if value > high { value } else { high })
    })
}

/// The two sides of a test, and the number of rows on the left.
fn measure<C: Criterion>(
    judge: &Judge<C>,
    side: &mut C::Side<'_>,
    samples: &[C::Sample],
    column: &Column<impl Iterator<Item = usize> + Clone>,
    test: &Test<Vec<u32>>,
    direction: i8,
) -> ([Part; 2], u32) {
    let criterion = &judge.context.criterion;
    let routed = column.rows.clone().zip(column.values.iter().map(|&value| test.goes_left(value)));
    if !C::ADDITIVE {
        let parts = [true, false].map(|wanted| {
            side.clear();
            let rows = routed.clone().filter(|&(_, left)| left == wanted);
            rows.for_each(|(row, _)| side.add(row, samples[row]));
            Part::of(side, direction)
        });
        return (parts, routed.filter(|&(_, left)| left).count() as u32);
    }
    let width = criterion.width();
    let mut tallies = vec![0.0; 2 * width];
    if let Some(zeros) = column.zeros {
        tallies[usize::from(!test.goes_left(0.0)) * width..][..width].copy_from_slice(zeros);
    }
    let tally = criterion.tallier(&judge.node.frame);
    routed.for_each(|(row, left)| tally(&mut tallies, usize::from(!left), samples[row]));
    let (left, right) = tallies.split_at(width);
    (
        [left, right].map(|tally| Part::of_tally(side, tally, direction)),
        criterion.rows_in(left) as u32,
    )
}
