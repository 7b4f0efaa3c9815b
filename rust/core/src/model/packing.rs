//! Making a tree's numbers short before they are written, without losing a bit.
//!
//! Integers are written in as few bytes as they need. So a number is stored as the bits in which it
//! differs from a guess, and an inner node's guess comes from its children. A float with no guess
//! is stored back to front, which turns the trailing zeros of a round number into leading ones.

use serde::{Deserialize, Serialize};

use super::{Node, Test};

/// A float with its bits reversed, for `#[serde(with = ...)]`.
pub mod reversed {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(value.to_bits().reverse_bits())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        u64::deserialize(deserializer).map(|bits| f64::from_bits(bits.reverse_bits()))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct PackedSplit {
    test: Test<u32>,
    /// How far the first child is from the end of the previous inner node's children.
    child_offset: i64,
}

#[derive(Serialize, Deserialize)]
struct PackedNode {
    /// `None` in a leaf.
    inner: Option<PackedSplit>,
    rows: u32,
    weight: u64,
    #[serde(with = "reversed")]
    impurity: f64,
}

/// Nodes and their dense values.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    nodes: Vec<PackedNode>,
    values: Vec<u64>,
}

/// A guess that is a sum over a node's children; `None` for a leaf.
fn guess(node: &Node, of_child: impl Fn(usize) -> f64) -> Option<f64> {
    node.children().map(of_child).reduce(|sum, term| sum + term).filter(|sum| !sum.is_nan())
}

fn guess_rows(nodes: &[Node], node: &Node) -> u32 {
    nodes[node.children()].iter().fold(0, |rows, child| rows.wrapping_add(child.rows))
}

fn guess_value(nodes: &[Node], values: &[f64], node: &Node, column: usize) -> Option<f64> {
    let width = values.len() / nodes.len();
    guess(node, |child| values[child * width + column] * (nodes[child].weight / node.weight))
}

/// The bits in which a float differs from its guess, as in Gorilla's XOR encoding (Pelkonen and
/// others, 2015). Applied twice with one guess, it gives the float back.
fn xor_with_guess(bits: u64, guess: Option<f64>) -> u64 {
    guess.map_or(bits.reverse_bits(), |guess| bits ^ guess.to_bits())
}

impl Packed {
    /// `values` holds equally many for each node, possibly none.
    pub fn new(nodes: &[Node], values: &[f64]) -> Self {
        let mut end = 1;
        let mut pack = |node: &Node| PackedNode {
            inner: node.test.map(|test| {
                let previous = std::mem::replace(&mut end, node.children().end as i64);
                PackedSplit { test, child_offset: i64::from(node.first_child) - previous }
            }),
            rows: node.rows ^ guess_rows(nodes, node),
            weight: xor_with_guess(node.weight.to_bits(), guess(node, |child| nodes[child].weight)),
            impurity: node.impurity,
        };
        let width = values.len() / nodes.len();
        let pack_value = |(index, value): (usize, &f64)| {
            xor_with_guess(
                value.to_bits(),
                guess_value(nodes, values, &nodes[index / width], index % width),
            )
        };
        let values = values.iter().enumerate().map(pack_value).collect();
        Self { nodes: nodes.iter().map(&mut pack).collect(), values }
    }

    /// The nodes and their values; `None` unless every node's children come after it.
    pub fn unpack(self) -> Option<(Vec<Node>, Vec<f64>)> {
        let (mut nodes, mut end) = (Vec::with_capacity(self.nodes.len()), 1i64);
        // Guesses are sums over children. Nodes that shared children could make that work quadratic.
        let mut unclaimed = self.nodes.len();
        for (index, packed) in self.nodes.iter().enumerate() {
            let mut node = Node { impurity: packed.impurity, ..Node::default() };
            if let Some(PackedSplit { test, child_offset }) = packed.inner {
                node.test = Some(test);
                node.first_child = end.checked_add(child_offset)?.try_into().ok()?;
                let children = node.children();
                if children.start <= index || children.end > self.nodes.len() {
                    return None;
                }
                unclaimed = unclaimed.checked_sub(children.len())?;
                end = children.end as i64;
            }
            nodes.push(node);
        }
        let width = self.values.len().checked_div(nodes.len())?;
        let mut values = vec![0.0; self.values.len()];
        for (index, packed) in self.nodes.iter().enumerate().rev() {
            let mut node = nodes[index];
            node.rows = packed.rows ^ guess_rows(&nodes, &node);
            node.weight = f64::from_bits(xor_with_guess(
                packed.weight,
                guess(&node, |child| nodes[child].weight),
            ));
            nodes[index] = node;
            for column in 0..width {
                let slot = index * width + column;
                let guess = guess_value(&nodes, &values, &node, column);
                values[slot] = f64::from_bits(xor_with_guess(self.values[slot], guess));
            }
        }
        Some((nodes, values))
    }
}
