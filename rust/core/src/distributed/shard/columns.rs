//! A shard's features as codes.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::binning::{Bins, Codes, Quantiser, Source};
use crate::data::Features;
use crate::distributed::wire::SharedVec;
use crate::runtime::Runtime;
use crate::split::BinnedTable;

#[derive(Serialize, Deserialize)]
pub struct Columns {
    pub n_features: usize,
    n_levels: Vec<u32>,
    quantisers: Vec<Quantiser>,
    bytes: Arc<Codes>,
    /// The features with more levels than a byte holds.
    words: BTreeMap<u32, SharedVec<u32>>,
    /// The same codes, as boosting builds histograms from them.
    #[serde(skip)]
    binned_table: OnceLock<BinnedTable>,
}

/// A feature's codes by position. The last code is for missing values.
pub enum Column<'a> {
    Bytes(&'a Bins, &'a [u8]),
    Words { levels: usize, codes: &'a [u32] },
}

impl Column<'_> {
    pub fn n_codes(&self) -> usize {
        1 + match self {
            Self::Bytes(bins, _) => bins.n_bins().into(),
            Self::Words { levels, .. } => *levels,
        }
    }

    /// A categorical feature's levels, as the table has them.
    pub fn levels(&self) -> Vec<f64> {
        let missing = self.n_codes() as u32 - 1;
        let level = |code: u32| if code == missing { f64::NAN } else { code.into() };
        match self {
            Self::Bytes(_, codes) => codes.iter().map(|&code| level(code.into())).collect(),
            Self::Words { codes, .. } => codes.iter().copied().map(level).collect(),
        }
    }
}

impl Columns {
    pub fn new(source: Source, bins: Vec<Option<Bins>>, ids: &[u32], runtime: &Runtime) -> Self {
        let n_features = source.features.n_columns();
        let bins = (0..).zip(bins).filter_map(|(feature, bins)| Some((feature, bins?))).collect();
        let bytes = Codes::in_bins(bins, &source, ids, runtime);
        let wide = (0..n_features as u32).filter(|&feature| bytes.of(feature).is_none());
        let words = wide.map(|feature| {
            let missing = source.n_levels[feature as usize];
            let code = |level: f64| if level >= 0.0 { missing.min(level as u32) } else { missing };
            (feature, source.gather(feature, ids).into_iter().map(code).collect())
        });
        Self {
            n_features,
            words: words.collect(),
            n_levels: source.n_levels.to_vec(),
            quantisers: source.quantisers,
            bytes: bytes.into(),
            binned_table: OnceLock::new(),
        }
    }

    /// The table as the search sees it.
    pub fn source<'a>(&'a self, features: &'a Features) -> Source<'a> {
        Source { features, n_levels: &self.n_levels, quantisers: self.quantisers.clone() }
    }

    pub fn column(&self, feature: u32) -> Column<'_> {
        match self.bytes.of(feature) {
            Some((bins, codes)) => Column::Bytes(bins, codes),
            None => Column::Words {
                levels: self.n_levels[feature as usize] as usize,
                codes: &self.words[&feature],
            },
        }
    }

    pub fn numeric(&self, feature: u32) -> (&Bins, &[u8]) {
        self.bytes.of(feature).expect("numeric features have bins")
    }

    pub fn binned_table(&self, packs_hessians: bool, runtime: &Runtime) -> &BinnedTable {
        self.binned_table
            .get_or_init(|| BinnedTable::from_codes(&self.bytes, packs_hessians, runtime))
    }
}
