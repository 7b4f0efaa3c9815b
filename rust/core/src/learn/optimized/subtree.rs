//! Trees as the search holds them: splits of codes, shared between the trees that have them.

use std::ops::BitOr;
use std::sync::Arc;

/// A set of byte codes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct CodeSet([u64; 4]);

impl CodeSet {
    #[inline]
    pub fn contains(&self, code: u8) -> bool {
        self.0[usize::from(code / 64)] >> (code % 64) & 1 == 1
    }

    /// By code, one if the set contains it and otherwise zero.
    #[inline]
    pub fn flags(&self) -> [u8; 256] {
        // Copies a byte eight times, keeps one bit of each copy, and moves that bit to its byte's lowest.
        let spread = |byte: u8| {
            let bits = u64::from(byte).wrapping_mul(0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
            (((bits + 0x7F7F_7F7F_7F7F_7F7F) >> 7) & 0x0101_0101_0101_0101).to_le_bytes()
        };
        bytemuck::cast(self.0.map(|word| word.to_le_bytes().map(spread)))
    }
}

impl FromIterator<u8> for CodeSet {
    fn from_iter<I: IntoIterator<Item = u8>>(codes: I) -> Self {
        let mut words = [0; 4];
        codes.into_iter().for_each(|code| words[usize::from(code / 64)] |= 1 << (code % 64));
        Self(words)
    }
}

impl BitOr for CodeSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

/// Sends some of a feature's codes left. They may be its low values or its high ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Split {
    /// An index into [`super::table::Table::features`].
    pub feature: usize,
    pub left: CodeSet,
}

/// A split, and what it gains on a node's rows beyond its price.
#[derive(Clone, Copy)]
pub struct ScoredSplit {
    pub split: Split,
    pub gain: f64,
}

/// The most that a subtree may have.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Budget {
    pub leaves: usize,
    pub depth: usize,
}

impl Budget {
    /// Lowers each limit to what the other allows.
    pub fn new(leaves: usize, depth: usize) -> Self {
        let depth = depth.min(leaves - 1);
        Self { leaves: leaves.min(full_leaves(depth)), depth }
    }

    /// Whether only the depth limits the subtree.
    pub fn is_full(self) -> bool {
        self.leaves == full_leaves(self.depth)
    }

    /// What is left for a child whose sibling has so many leaves.
    pub fn for_child(self, sibling_leaves: usize) -> Self {
        Self::new(self.leaves - sibling_leaves, self.depth - 1)
    }
}

fn full_leaves(depth: usize) -> usize {
    2usize.saturating_pow(depth.min(64) as u32)
}

/// A leaf, or a split with its subtrees. Gains hold only for the rows that it was made for.
#[derive(Clone, Default)]
pub struct Subtree(Option<Arc<Branch>>);

pub struct Branch {
    pub root: ScoredSplit,
    pub children: [Subtree; 2],
    total_gain: f64,
    leaves: usize,
}

impl Subtree {
    pub const LEAF: Self = Self(None);

    pub fn new(root: ScoredSplit, children: [Self; 2]) -> Self {
        let total_gain = root.gain + children[0].gain() + children[1].gain();
        let leaves = children[0].leaves() + children[1].leaves();
        Self(Some(Arc::new(Branch { root, children, total_gain, leaves })))
    }

    /// A tree of one split if there is one, and else a leaf.
    pub fn stump(root: Option<ScoredSplit>) -> Self {
        root.map_or(Self::LEAF, |root| Self::new(root, [Self::LEAF; 2]))
    }

    /// A tree whose gains are yet to be measured.
    pub fn unscored(split: Split, children: [Self; 2]) -> Self {
        Self::new(ScoredSplit { split, gain: 0.0 }, children)
    }

    pub fn branch(&self) -> Option<&Branch> {
        self.0.as_deref()
    }

    /// The sum of its splits' gains.
    pub fn gain(&self) -> f64 {
        self.branch().map_or(0.0, |branch| branch.total_gain)
    }

    pub fn leaves(&self) -> usize {
        self.branch().map_or(1, |branch| branch.leaves)
    }

    /// Whether it gains more than another, and not just by rounding.
    pub fn beats(&self, other: &Self) -> bool {
        self.gain() > other.gain() + 2e-7 * other.gain().abs()
    }

    /// The better of two trees, or this one if they tie.
    pub fn or_better(self, other: Self) -> Self {
        if other.beats(&self) { other } else { self }
    }

    /// Its splits, level by level.
    pub fn splits(&self) -> Vec<Split> {
        let mut branches = Vec::from_iter(self.branch());
        let mut next = 0;
        while let Some(&branch) = branches.get(next) {
            branches.extend(branch.children.iter().filter_map(Self::branch));
            next += 1;
        }
        branches.iter().map(|branch| branch.root.split).collect()
    }
}
