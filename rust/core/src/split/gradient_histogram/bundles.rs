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
    sample: Vec<u8>,
}

impl<'a> ByteFeature<'a> {
    #[inline(always)]
    pub fn new(feature: u32, codes: &'a [u8], n_codes: usize) -> Self {
        let radix = usize::from(codes.iter().fold(0, |greatest, &code| greatest.max(code))) + 1;
        let sample: Vec<u8> =
            even_sample(codes.len(), SAMPLED_ROWS).map(|row| codes[row]).collect();
        let mut counts = [0; 256];
        sample.iter().for_each(|&code| counts[usize::from(code)] += 1);
        let commonest = (0..radix).max_by_key(|&code| counts[code]).unwrap_or(0);
        let other_share = 1.0 - f64::from(counts[commonest]) / sample.len().max(1) as f64;
        Self {
            feature,
            codes,
            radix,
            n_codes,
            commonest_code: commonest as u8,
            other_share,
            sample,
        }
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
    /// The joint codes of the sampled rows, and how many distinct ones they have.
    sample: Vec<u8>,
    n_sampled_codes: usize,
}

impl<'a> Bundle<'a> {
    fn new(feature: ByteFeature<'a>) -> Self {
        let sample = feature.sample.clone();
        let n_sampled_codes = count_pairs(&sample, &sample, feature.radix, usize::MAX);
        let codes = (0..feature.radix).map(|code| code as u8).collect();
        let joint_codes = feature.codes.into();
        Self { members: vec![Member { feature, codes }], joint_codes, sample, n_sampled_codes }
    }

    pub fn n_joint_codes(&self) -> usize {
        self.members[0].codes.len()
    }

    /// How many times as many codes the sample would have with the feature; `None` if they would not fit.
    fn growth_with(&self, feature: &ByteFeature, max_codes: usize) -> Option<f64> {
        let limit = self.n_sampled_codes + max_codes - self.n_joint_codes();
        let count = count_pairs(&self.sample, &feature.sample, self.n_joint_codes(), limit);
        (count <= limit).then(|| count as f64 / self.n_sampled_codes as f64)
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
        self.sample =
            even_sample(joint_codes.len(), SAMPLED_ROWS).map(|row| joint_codes[row]).collect();
        self.n_sampled_codes = count_pairs(&self.sample, &self.sample, old_codes.len(), usize::MAX);
        self.joint_codes = joint_codes.into();
        None
    }
}

/// The number of distinct pairs, or any number above `limit`. The `first` codes are below `radix`.
fn count_pairs(first: &[u8], second: &[u8], radix: usize, limit: usize) -> usize {
    let mut seen = vec![[0u64; 4]; radix];
    let mut count = 0;
    for (&first, &second) in first.iter().zip(second) {
        let word = &mut seen[usize::from(first)][usize::from(second / 64)];
        if *word >> (second % 64) & 1 == 0 {
            *word |= 1 << (second % 64);
            count += 1;
            if count > limit {
                break;
            }
        }
    }
    count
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
