//! Leftist max-heaps (Crane, 1972) over a tree's nodes. Any two of them merge in logarithmic time.

/// A heap, as the index of its largest item. `None` is the empty heap.
pub type Heap = Option<u32>;

#[derive(Clone, Copy, Default)]
struct Item {
    key: f64,
    left: Heap,
    right: Heap,
    /// The length of the rightmost path, which is the shortest.
    rank: u32,
}

/// The storage of many heaps. An item is in at most one of them.
pub struct Heaps {
    items: Vec<Item>,
}

impl Heaps {
    pub fn new(items: usize) -> Self {
        Self { items: vec![Item::default(); items] }
    }

    /// Adds an item whose key is at least every key in `heap`.
    pub fn push_largest(&mut self, heap: Heap, item: usize, key: f64) -> Heap {
        self.items[item] = Item { key, left: heap, right: None, rank: 1 };
        Some(item as u32)
    }

    /// What remains of a heap without its largest item.
    pub fn pop(&mut self, largest: u32) -> Heap {
        let Item { left, right, .. } = self.items[largest as usize];
        self.merge(left, right)
    }

    /// Recurses along rightmost paths only, so at most 64 deep.
    pub fn merge(&mut self, first: Heap, second: Heap) -> Heap {
        let (Some(a), Some(b)) = (first, second) else { return first.or(second) };
        let (top, other) =
            if self.items[a as usize].key >= self.items[b as usize].key { (a, b) } else { (b, a) };
        let Item { key, left, right, .. } = self.items[top as usize];
        let merged = self.merge(right, Some(other));
        let rank = |heap: Heap| heap.map_or(0, |item| self.items[item as usize].rank);
        let (left, right) =
            if rank(left) >= rank(merged) { (left, merged) } else { (merged, left) };
        self.items[top as usize] = Item { key, left, right, rank: rank(right) + 1 };
        Some(top)
    }
}
