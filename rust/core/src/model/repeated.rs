//! Where a path from the root tests a feature more than once. TreeSHAP treats such tests as one.

use foldhash::{HashMap, HashMapExt};

use super::{Route, Rule, Test, Tree};

/// The repeated tests of a tree.
pub struct RepeatedFeatures {
    /// For each inner node, one more than the depth of the nearest node above it that tests the same
    /// feature; zero if there is none.
    pub previous_test: Vec<u32>,
    /// The greatest number of different features on a path.
    pub max_distinct: usize,
}

/// A test on the path to the current node.
struct AncestorTest {
    test: Test<u32>,
    previous_test: u32,
}

struct PendingNode {
    index: usize,
    depth: usize,
    /// The number of different features tested above the node.
    n_distinct: usize,
}

impl RepeatedFeatures {
    /// `None` if a test routes a value that a test above it has blended, which no learner makes.
    pub fn find(tree: &Tree) -> Option<Self> {
        let nodes = tree.nodes();
        let mut found = Self { previous_test: vec![0; nodes.len()], max_distinct: 0 };
        // By feature, one more than the depth of its last test on the current path.
        let mut last_test = HashMap::with_capacity(tree.n_features().min(nodes.len() / 2));
        let mut path: Vec<AncestorTest> = Vec::new();
        let mut pending = vec![PendingNode { index: 0, depth: 0, n_distinct: 0 }];
        while let Some(PendingNode { index, depth, mut n_distinct }) = pending.pop() {
            let Some(test) = nodes[index].test else { continue };
            for finished in path.drain(depth..).rev() {
                last_test.insert(finished.test.feature, finished.previous_test);
            }
            let previous_test = last_test.insert(test.feature, depth as u32 + 1).unwrap_or(0);
            if previous_test == 0 {
                n_distinct += 1;
            } else if !keeps_blending(&path[previous_test as usize - 1].test, &test) {
                return None;
            }
            path.push(AncestorTest { test, previous_test });
            found.previous_test[index] = previous_test;
            found.max_distinct = found.max_distinct.max(n_distinct);
            let child = |index| PendingNode { index, depth: depth + 1, n_distinct };
            pending.extend(nodes[index].children().map(child));
        }
        Some(found)
    }
}

/// Whether the lower test blends every value that the upper one does.
fn keeps_blending(upper: &Test<u32>, lower: &Test<u32>) -> bool {
    !matches!(upper.rule, Rule::Multiway { others: Route::BLEND, .. })
        && (upper.missing != Route::BLEND || lower.missing == Route::BLEND)
}
