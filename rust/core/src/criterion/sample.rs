//! A row's target and weight, stored side by side. Unweighted rows store only the target.

use bytemuck::{Pod, Zeroable};

/// A row of a classification.
pub trait Label: Pod + Send + Sync {
    const WEIGHTED: bool;
    fn new(class: u32, weight: f64) -> Self;
    fn class(self) -> usize;
    fn weight(self) -> f64;
}

/// A row of a regression.
pub trait Target: Pod + Send + Sync {
    const WEIGHTED: bool;
    fn new(y: f64, weight: f64) -> Self;
    fn y(self) -> f64;
    fn weight(self) -> f64;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct WeightedLabel {
    class: u64,
    weight: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct WeightedTarget {
    y: f64,
    weight: f64,
}

impl Label for u32 {
    const WEIGHTED: bool = false;

    fn new(class: u32, _weight: f64) -> Self {
        class
    }

    fn class(self) -> usize {
        self as usize
    }

    fn weight(self) -> f64 {
        1.0
    }
}

impl Label for WeightedLabel {
    const WEIGHTED: bool = true;

    fn new(class: u32, weight: f64) -> Self {
        Self { class: class.into(), weight }
    }

    fn class(self) -> usize {
        self.class as usize
    }

    fn weight(self) -> f64 {
        self.weight
    }
}

impl Target for f64 {
    const WEIGHTED: bool = false;

    fn new(y: f64, _weight: f64) -> Self {
        y
    }

    fn y(self) -> f64 {
        self
    }

    fn weight(self) -> f64 {
        1.0
    }
}

impl Target for WeightedTarget {
    const WEIGHTED: bool = true;

    fn new(y: f64, weight: f64) -> Self {
        Self { y, weight }
    }

    fn y(self) -> f64 {
        self.y
    }

    fn weight(self) -> f64 {
        self.weight
    }
}
