//! Features that share a byte.
//!
//! Adding a row to the histograms costs the same for each of its bytes, so the bytes should be few. A *bundle*
//! numbers the combinations of its features' codes that occur in the table. Its joint histogram is built, and
//! then summed down to each feature's.
//!
//! That covers LightGBM's exclusive feature bundling (Ke et al., 2017), as one-hot columns have few
//! combinations. It also covers features with few bins, and those that nearly determine one another, like the
//! co-coding of compressed linear algebra (Elgohary et al., 2016).

use std::borrow::Cow;
use std::cmp::Reverse;

use crate::binning::even_sample;

/// A feature tries to join this many of the latest bundles.
const MAX_OPEN_BUNDLES: usize = 8;
/// It is tried on a sample first, and on all rows for this many of them.
const MAX_FULL_TRIES: usize = 2;
const SAMPLED_ROWS: usize = 2048;
/// Every node sums its joint histograms down, which only pays if each bin stands for this many rows.
const MIN_ROWS_PER_CODE: usize = 32;

/// A feature with a byte for each row.
pub struct ByteFeature<'a> {
    pub feature: u32,
    /// By row.
    pub codes: &'a [u8],
    /// Every code that occurs is below this.
    pub radix: usize,
    /// The length of its histogram.
    pub n_codes: usize,
    /// Estimated from a sample, as is the share of the rows with other codes.
    pub commonest_code: u8,
    pub other_share: f64,
    /// The sampled rows that have other codes: each one's place in the sample, and its code.
    sampled_others: Vec<(u16, u8)>,
}

/// The codes of some evenly spaced rows.
struct Sample {
    codes: Vec<u8>,
    /// By code.
    counts: [u16; 256],
    n_distinct: usize,
}

impl Sample {
    #[inline(always)]
    fn of(all_codes: &[u8]) -> Self {
        let rows = even_sample(all_codes.len(), SAMPLED_ROWS);
        let codes: Vec<u8> = rows.map(|row| all_codes[row]).collect();
        let mut counts = [0; 256];
        codes.iter().for_each(|&code| counts[usize::from(code)] += 1);
        Self { codes, counts, n_distinct: counts.iter().filter(|&&count| count > 0).count() }
    }

    /// The number of distinct pairs of a code and a feature's, or any number above `limit`.
    ///
    /// It reads only the rows without the feature's commonest code, of which a one-hot column has few.
    fn count_pairs(&self, feature: &ByteFeature, limit: usize) -> usize {
        let mut seen = [[0u64; 4]; 256];
        let mut counts_with_commonest = self.counts;
        let (mut with_commonest, mut with_others) = (self.n_distinct, 0);
        for &(place, other) in &feature.sampled_others {
            let code = usize::from(self.codes[usize::from(place)]);
            counts_with_commonest[code] -= 1;
            with_commonest -= usize::from(counts_with_commonest[code] == 0);
            let word = &mut seen[code][usize::from(other / 64)];
            with_others += usize::from(*word >> (other % 64) & 1 == 0);
            *word |= 1 << (other % 64);
            if with_others > limit {
                break;
            }
        }
        with_commonest + with_others
    }
}

impl<'a> ByteFeature<'a> {
    #[inline(always)]
    pub fn new(feature: u32, codes: &'a [u8], n_codes: usize) -> Self {
        let radix = usize::from(codes.iter().fold(0, |greatest, &code| greatest.max(code))) + 1;
        let sample = Sample::of(codes);
        let commonest_code = (0..radix).max_by_key(|&code| sample.counts[code]).unwrap_or(0) as u8;
        let commonest_count = f64::from(sample.counts[usize::from(commonest_code)]);
        let other_share = 1.0 - commonest_count / sample.codes.len().max(1) as f64;
        let sampled_others =
            (0..).zip(sample.codes).filter(|&(_, code)| code != commonest_code).collect();
        Self { feature, codes, radix, n_codes, commonest_code, other_share, sampled_others }
    }
}

pub struct Member<'a> {
    pub feature: ByteFeature<'a>,
    /// By joint code.
    pub codes: Vec<u8>,
}

pub struct Bundle<'a> {
    pub members: Vec<Member<'a>>,
    /// By row. A lone member's codes are the joint codes.
    pub joint_codes: Cow<'a, [u8]>,
    /// Of the joint codes.
    sample: Sample,
}

impl<'a> Bundle<'a> {
    fn new(feature: ByteFeature<'a>) -> Self {
        let sample = Sample::of(feature.codes);
        let codes = (0..feature.radix).map(|code| code as u8).collect();
        let joint_codes = feature.codes.into();
        Self { members: vec![Member { feature, codes }], joint_codes, sample }
    }

    pub fn n_joint_codes(&self) -> usize {
        self.members[0].codes.len()
    }

    /// How many times as many codes the sample would have with the feature; `None` if they would not fit.
    fn growth_with(&self, feature: &ByteFeature, max_codes: usize) -> Option<f64> {
        let limit = self.sample.n_distinct + max_codes - self.n_joint_codes();
        let count = self.sample.count_pairs(feature, limit);
        (count <= limit).then(|| count as f64 / self.sample.n_distinct as f64)
    }

    /// Adds the feature, or gives it back if there would be more than `max_codes` joint codes.
    fn try_add(&mut self, feature: ByteFeature<'a>, max_codes: usize) -> Option<ByteFeature<'a>> {
        const UNSEEN: u16 = u16::MAX;
        let mut code_of_pair = vec![UNSEEN; 256 * feature.radix];
        // By new joint code, the old one and the feature's code.
        let (mut old_codes, mut feature_codes) = (Vec::new(), Vec::new());
        let mut joint_codes = vec![0; feature.codes.len()];
        for ((new, &old), &code) in
            joint_codes.iter_mut().zip(self.joint_codes.iter()).zip(feature.codes)
        {
            let joint = &mut code_of_pair[256 * usize::from(code) + usize::from(old)];
            if *joint == UNSEEN {
                if old_codes.len() == max_codes {
                    return Some(feature);
                }
                *joint = old_codes.len() as u16;
                old_codes.push(usize::from(old));
                feature_codes.push(code);
            }
            *new = *joint as u8;
        }
        for member in &mut self.members {
            member.codes = old_codes.iter().map(|&old| member.codes[old]).collect();
        }
        self.members.push(Member { feature, codes: feature_codes });
        self.sample = Sample::of(&joint_codes);
        self.joint_codes = joint_codes.into();
        None
    }
}

/// Takes the features with the most codes first, and adds each to the bundle that it enlarges the least.
pub fn bundle_features(mut features: Vec<ByteFeature<'_>>, n_rows: usize) -> Vec<Bundle<'_>> {
    let max_codes = (n_rows / MIN_ROWS_PER_CODE).clamp(32, 256);
    features.sort_by_key(|feature| Reverse(feature.radix));
    let mut bundles = Vec::<Bundle>::new();
    for feature in features {
        let latest = bundles.iter().enumerate().rev().take(MAX_OPEN_BUNDLES);
        let mut choices: Vec<(f64, usize)> = latest
            .filter(|(_, bundle)| bundle.n_joint_codes() < max_codes && n_rows > 0)
            .filter_map(|(index, bundle)| Some((bundle.growth_with(&feature, max_codes)?, index)))
            .collect();
        choices.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let mut tries = choices.into_iter().take(MAX_FULL_TRIES);
        let refused = tries
            .try_fold(feature, |feature, (_, index)| bundles[index].try_add(feature, max_codes));
        bundles.extend(refused.map(Bundle::new));
    }
    bundles
}
