//! The two children of a split, told apart by size.

/// A value for each child of a split. Splitters think in sizes rather than in sides, because the larger
/// child takes over its parent's buffers and histograms, and only the smaller one's are made anew.
#[derive(Clone, Copy)]
pub struct Siblings<T> {
    /// The child with more rows, or the left one if they have equally many.
    pub larger: T,
    pub smaller: T,
}

impl<T> Siblings<T> {
    #[inline(always)]
    pub fn as_ref(&self) -> Siblings<&T> {
        Siblings { larger: &self.larger, smaller: &self.smaller }
    }

    #[inline(always)]
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Siblings<U> {
        Siblings { larger: convert(self.larger), smaller: convert(self.smaller) }
    }

    /// The left child's value, then the right child's.
    #[inline(always)]
    pub fn left_and_right(self, larger_is_left: bool) -> [T; 2] {
        if larger_is_left { [self.larger, self.smaller] } else { [self.smaller, self.larger] }
    }
}
