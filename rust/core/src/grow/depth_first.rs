//! Depth-first growth, with subtrees grown in parallel.
//!
//! A task follows the largest child of each node itself, and hands other children that are large
//! enough to new tasks. Each task grows a fragment, and the fragments are grafted together at the
//! end. A fragment has at most half of its parent's rows, so fragments nest only 32 deep however
//! deep the tree is.

use std::sync::mpsc::{Receiver, channel};

use rayon::Scope;

use super::Splitter;
use super::growing_tree::GrowingTree;
use super::{Subtree, graft};
use crate::model::Tree;
use crate::runtime::{ParallelRegion, Runtime};
use crate::{Error, Result};

/// A subtree is many times the work of one pass over its root, so smaller ones are worth a task.
const SUBTREE_PASSES: usize = 8;
/// In a forest, a task must be up to this many times as large.
const MAX_TASK_SCALE: usize = 64;
const MAX_RESERVED_NODES: usize = 1 << 18;

/// The part of a tree that one task grows.
struct Fragment {
    tree: Tree,
    /// The slots that other tasks fill.
    subtrees: Vec<SpawnedSubtree>,
}

/// A subtree that another task is growing.
struct SpawnedSubtree {
    /// The node of the spawning fragment that its root will replace.
    slot: usize,
    receiver: Receiver<Result<Fragment>>,
}

struct Grower<'a, S> {
    splitter: &'a S,
    empty: &'a Tree,
    runtime: &'a Runtime,
    region: ParallelRegion<'a>,
}

pub fn grow<S: Splitter<Node: Send> + Sync>(
    splitter: &S,
    root: S::Node,
    empty: &Tree,
    runtime: &Runtime,
) -> Result<Tree> {
    let grower = Grower { splitter, empty, runtime, region: runtime.parallel_region() };
    let fragment = if runtime.in_pool {
        rayon::scope(|scope| grower.grow_fragment(root, Some(scope)))?
    } else {
        grower.grow_fragment(root, None)?
    };
    drop(grower);
    assemble(fragment, runtime)
}

/// A place in a growing tree that waits for a subtree.
pub struct Slot<'a> {
    pub growing: &'a mut GrowingTree,
    pub index: usize,
}

impl<S: Splitter<Node: Send> + Sync> Grower<'_, S> {
    fn grow_fragment<'s>(&'s self, root: S::Node, scope: Option<&Scope<'s>>) -> Result<Fragment> {
        let Self { splitter, runtime, .. } = *self;
        // Grafting copies every node, which other trees' tasks make needless.
        let task_scale = splitter.concurrent_trees().saturating_pow(2).min(MAX_TASK_SCALE);
        let mut growing = GrowingTree::new(self.empty);
        if task_scale > 1 {
            // The fragment is then most of a tree, which would be copied again and again as it grew.
            growing.reserve((2 * splitter.describe(&root).rows as usize).min(MAX_RESERVED_NODES));
        }
        let mut subtrees = Vec::new();
        let mut pending = vec![(0, root)];
        let mut children = Vec::new();
        while let Some((slot, mut node)) = pending.pop() {
            if splitter.grows_whole(&node) {
                splitter.grow_whole(node, Slot { growing: &mut growing, index: slot })?;
                continue;
            }
            let split = splitter.search(&mut node);
            runtime.check()?;
            let Some(split) = split else {
                growing.set_leaf(slot, splitter, &node);
                continue;
            };
            let first_slot = growing.set_inner(slot, splitter, node, split, &mut children)?;
            let largest = (0..children.len()).max_by_key(|&child| splitter.cells(&children[child]));
            for (index, child) in children.drain(..).enumerate() {
                let slot = first_slot + index;
                let cells = splitter.cells(&child);
                if cells == 0 {
                    growing.set_leaf(slot, splitter, &child);
                } else if let Some(scope) = scope
                    && Some(index) != largest
                    && runtime.is_large(cells * SUBTREE_PASSES / task_scale)
                {
                    subtrees
                        .push(SpawnedSubtree { slot, receiver: self.spawn_fragment(child, scope) });
                } else {
                    pending.push((slot, child));
                }
            }
        }
        Ok(Fragment { tree: growing.finish(), subtrees })
    }

    fn spawn_fragment<'s>(
        &'s self,
        root: S::Node,
        scope: &Scope<'s>,
    ) -> Receiver<Result<Fragment>> {
        let (sender, receiver) = channel();
        let task = self.region.fork();
        scope.spawn(move |scope| {
            // Cloning drops the tree's spare capacity, which the next fragment can then reuse.
            let compact = |fragment: Fragment| Fragment { tree: fragment.tree.clone(), ..fragment };
            // Sending fails only if the fit has failed already, and nobody waits for the fragment.
            let _ = sender.send(task.run(|| self.grow_fragment(root, Some(scope)).map(compact)));
        });
        receiver
    }
}

/// Grafts every fragment onto the first, in an order that does not depend on who grew them.
fn assemble(root: Fragment, runtime: &Runtime) -> Result<Tree> {
    let mut parts = Vec::new();
    // Each subtree comes with its parent, numbered as in `Subtree::parent`.
    let mut pending: Vec<_> = root.subtrees.into_iter().map(|subtree| (0, subtree)).collect();
    while let Some((parent, SpawnedSubtree { slot, receiver })) = pending.pop() {
        let Fragment { tree, subtrees } = receiver.recv().or(Err(Error::Interrupted))??;
        parts.push(Subtree { parent, slot, tree });
        pending.extend(subtrees.into_iter().map(|subtree| (parts.len(), subtree)));
    }
    graft(root.tree, parts, runtime)
}
