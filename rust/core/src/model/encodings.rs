//! Turning thresholds on a numeric encoding of a categorical feature into sets of its levels.

use super::{Rule, Test, Tree};
use crate::Result;
use crate::error::ensure;

/// A number for each level of a categorical feature, such as its mean target.
#[derive(Debug)]
pub struct LevelEncoding {
    /// The categorical feature.
    pub feature: u32,
    /// By level code.
    pub levels: Vec<f64>,
    /// The number for a missing value.
    pub missing: f64,
    /// The number for a level that has no code.
    pub unseen: f64,
}

impl LevelEncoding {
    /// The test that sends the levels `reaching`, missing values and unseen levels where `threshold` sends
    /// their numbers.
    fn test(&self, threshold: f64, reaching: &[u32]) -> Test<Vec<u32>> {
        let (missing_left, unseen_left) = (self.missing <= threshold, self.unseen <= threshold);
        let is_listed = |&level: &u32| (self.levels[level as usize] <= threshold) != unseen_left;
        let listed = reaching.iter().copied().filter(is_listed).collect();
        let rule = if missing_left == unseen_left {
            Rule::Levels(listed)
        } else {
            Rule::LevelsWithMissing(listed)
        };
        Test::binary(self.feature, missing_left, rule)
    }
}

impl Tree {
    /// The same tree without its last features, which are these `encodings` of some of the others. A set
    /// lists only the levels that the tests above it let through.
    pub fn without_encodings(&self, encodings: &[LevelEncoding]) -> Result<Self> {
        let n_features = self.n_features().saturating_sub(encodings.len());
        let suits = |encoding: &LevelEncoding| {
            let same_feature = |other: &&LevelEncoding| other.feature == encoding.feature;
            let mut others = encodings.iter().filter(same_feature);
            (encoding.feature as usize) < n_features
                && others.all(|other| other.levels.len() == encoding.levels.len())
        };
        ensure!(
            self.is_binary() && encodings.iter().all(suits),
            "the encodings do not suit the tree"
        );
        // The encoding and the threshold that a node tests, if it tests an encoding.
        let encoded_test = |index: usize| {
            let Test { feature, rule: Rule::Threshold(threshold), .. } = self.nodes[index].test?
            else {
                return None;
            };
            Some((&encodings[(feature as usize).checked_sub(n_features)?], threshold))
        };

        let mut tree = Self { n_features: n_features as u32, ..self.clone() };
        let mut parents = vec![0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            parents[node.children()].fill(index);
            let Some((encoding, threshold)) = encoded_test(index) else { continue };
            let mut reaching = Vec::from_iter(0..encoding.levels.len() as u32);
            let mut child = index;
            while child != 0 {
                let parent = parents[child];
                if let Some((above, threshold)) = encoded_test(parent)
                    && above.feature == encoding.feature
                {
                    let is_left = child == self.nodes[parent].children().start;
                    reaching
                        .retain(|&level| (above.levels[level as usize] <= threshold) == is_left);
                }
                child = parent;
            }
            let test = encoding.test(threshold, &reaching);
            tree.nodes[index].test = Some(test.map_levels(|levels| tree.add_levels(levels)));
        }
        tree.validate()?;
        Ok(tree)
    }
}
