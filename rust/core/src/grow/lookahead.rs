//! Best-first growth on several threads.
//!
//! The grower divides one leaf at a time, and a small leaf is too little work to share. So the other threads
//! speculate: they divide the leaves that it will probably come to, and search their children. A node's split
//! depends on that node alone, so the tree is the one that a single thread grows.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::Scope;

use super::best_first::{self, priority};
use super::{Description, Split, Splitter};
use crate::model::Tree;
use crate::runtime::{
    CountOnDrop, ForkedTask, ParallelRegion, Runtime, has_unfinished_step, help_until,
};
use crate::{Error, Result};

/// Leaves are only divided ahead if they gain this share of the [`GainCutoff`].
const CUTOFF_SHARE: f64 = 0.8;

/// A node with this many cells for each thread is not divided ahead. All threads can share its division, which
/// wastes no work and leaves each its own rows.
const SHARED_CELLS_PER_THREAD: usize = 1 << 17;

/// The least gain that made it into the latest tree, which is a good guess for the next one's.
#[derive(Default)]
pub struct GainCutoff(AtomicU64);

/// Grows best first, several leaves at a time.
/// [`Splitter::finish_leaf`] is then called for the nodes that were not divided, of which several may make up
/// one of the tree's leaves.
pub fn grow_with_lookahead<S: Splitter<Node: Send, Plan: Send> + Sync>(
    splitter: &S,
    root: S::Node,
    empty: &Tree,
    max_leaves: usize,
    cutoff: &GainCutoff,
    runtime: &Runtime,
) -> Result<Tree> {
    let region = runtime.parallel_region();
    let state = State {
        nodes: Vec::new(),
        waiting: BTreeMap::new(),
        started: Vec::new(),
        max_splits: max_leaves.saturating_sub(1),
        min_priority: priority(CUTOFF_SHARE * f64::from_bits(cutoff.0.load(Ordering::Relaxed))),
        least_gain: f64::INFINITY,
        n_offers: 0,
        error: None,
    };
    let lookahead = Lookahead {
        splitter,
        min_shared_cells: SHARED_CELLS_PER_THREAD * runtime.threads(),
        region: &region,
        state: Mutex::new(state),
        n_finished: 0.into(),
    };
    let root = lookahead.search(root);
    lookahead.state().add(root, u64::MAX);
    let tree = rayon::in_place_scope(|scope| {
        let searched = SearchedNodes { lookahead: &lookahead, scope };
        let tree = best_first::grow(&searched, 0, empty, max_leaves, runtime);
        lookahead.state().max_splits = 0;
        tree
    });
    let State { waiting, least_gain, .. } =
        lookahead.state.into_inner().unwrap_or_else(PoisonError::into_inner);
    cutoff
        .0
        .store(if least_gain.is_finite() { least_gain.to_bits() } else { 0 }, Ordering::Relaxed);
    let undivided: Vec<_> = waiting.into_values().map(|divisible| divisible.node).collect();
    drop(region);
    undivided.iter().for_each(|node| splitter.finish_leaf(node));
    tree
}

struct Lookahead<'a, S: Splitter> {
    splitter: &'a S,
    min_shared_cells: usize,
    region: &'a ParallelRegion<'a>,
    state: Mutex<State<'a, S>>,
    /// The number of divisions that have ended, well or not.
    n_finished: AtomicUsize,
}

struct State<'a, S: Splitter> {
    /// By id. The root is the first.
    nodes: Vec<Record>,
    /// The nodes that have a split, and that no thread has started to divide.
    waiting: BTreeMap<Rank, Box<Divisible<'a, S>>>,
    /// The [`Rank::on_path`] of every node whose division has started, in increasing order.
    started: Vec<u64>,
    /// Zero once the tree is grown.
    max_splits: usize,
    /// No node with less is divided ahead of the grower.
    min_priority: u64,
    /// Of the splits that the grower has made.
    least_gain: f64,
    /// The tasks that have been offered to other threads, and not yet taken.
    n_offers: usize,
    error: Option<Error>,
}

/// What the grower asks about a node.
struct Record {
    description: Description,
    value: Vec<f64>,
    /// Until the grower takes it.
    split: Option<Split<()>>,
    rank: Rank,
    /// Set once the node is divided.
    children: Option<Range<usize>>,
}

/// The greater a node's rank, the sooner the grower divides it. Fields compare in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// The grower reaches a split only after all those above it, so this is the least priority on the way.
    on_path: u64,
    priority: u64,
    id: usize,
}

struct Divisible<'a, S: Splitter> {
    node: S::Node,
    split: Split<S::Plan>,
    division: ForkedTask<'a>,
    /// Whether it waits for the grower, as all threads can share it.
    is_shared: bool,
}

struct Searched<'a, S: Splitter> {
    description: Description,
    value: Vec<f64>,
    divisible: Option<Box<Divisible<'a, S>>>,
}

impl<'a, S: Splitter> State<'a, S> {
    /// `parent_on_path` is the [`Rank::on_path`] of the node's parent.
    fn add(&mut self, searched: Searched<'a, S>, parent_on_path: u64) {
        let Searched { description, value, divisible } = searched;
        let split = divisible.as_ref().map(|divisible| divisible.split.without_plan());
        let priority = split.as_ref().map_or(0, |split| priority(split.gain));
        let rank = Rank { on_path: priority.min(parent_on_path), priority, id: self.nodes.len() };
        self.nodes.push(Record { description, value, split, rank, children: None });
        self.waiting.extend(divisible.map(|divisible| (rank, divisible)));
    }

    /// The first waiting node that is not shared, unless it gains little or those before it use up the tree's splits.
    fn most_promising(&self) -> Option<Rank> {
        let mut in_order = self.waiting.iter().rev().enumerate();
        let (n_passed, (&rank, _)) = in_order.find(|(_, (_, waiting))| !waiting.is_shared)?;
        let n_later = self.started.partition_point(|&on_path| on_path < rank.on_path);
        let has_room = self.started.len() - n_later + n_passed < self.max_splits;
        (has_room && rank.on_path >= self.min_priority).then_some(rank)
    }

    /// Hands out a waiting node to divide.
    fn start(&mut self, rank: Rank) -> Box<Divisible<'a, S>> {
        let index = self.started.partition_point(|&on_path| on_path < rank.on_path);
        self.started.insert(index, rank.on_path);
        self.waiting.remove(&rank).expect("the node is waiting")
    }
}

impl<'a, S: Splitter<Node: Send, Plan: Send> + Sync> Lookahead<'a, S> {
    fn state(&self) -> MutexGuard<'_, State<'a, S>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn search(&self, mut node: S::Node) -> Searched<'a, S> {
        let split = self.splitter.search(&mut node);
        let description = self.splitter.describe(&node);
        let mut value = Vec::new();
        self.splitter.value(&node, &mut value);
        if split.is_none() {
            self.splitter.finish_leaf(&node);
        }
        let is_shared = self.splitter.cells(&node) >= self.min_shared_cells;
        let divisible = split.map(|split| {
            Box::new(Divisible { node, split, is_shared, division: self.region.fork() })
        });
        Searched { description, value, divisible }
    }

    /// Divides a node that this thread has started, and searches its children. Only now are other nodes offered
    /// to other threads, so each thread keeps the best of its own children, whose data are in its cache.
    fn divide<'s>(
        &'s self,
        mut state: MutexGuard<'s, State<'a, S>>,
        rank: Rank,
        scope: &Scope<'s>,
    ) -> MutexGuard<'s, State<'a, S>> {
        let Divisible { node, split, division, .. } = *state.start(rank);
        let _finished = CountOnDrop(&self.n_finished);
        self.offer(state, scope);
        let (outcome, children) = division.run(|| {
            let mut children = Vec::new();
            let outcome = self.splitter.divide(node, &split, &mut children);
            (outcome, Vec::from_iter(children.into_iter().map(|child| self.search(child))))
        });

        let mut state = self.state();
        let first_child = state.nodes.len();
        for child in children {
            state.add(child, rank.on_path);
        }
        match outcome {
            Ok(()) => state.nodes[rank.id].children = Some(first_child..state.nodes.len()),
            Err(error) => state.error = Some(error),
        }
        state
    }

    /// Has a thread that is free come and divide nodes, if there is a promising one.
    fn offer<'s>(&'s self, mut state: MutexGuard<'s, State<'a, S>>, scope: &Scope<'s>) {
        if state.n_offers > 0 || state.most_promising().is_none() {
            return;
        }
        state.n_offers += 1;
        drop(state);
        scope.spawn(|scope| {
            let mut state = self.state();
            state.n_offers -= 1;
            while let Some(rank) = state.most_promising() {
                state = self.divide(state, rank, scope);
                if has_unfinished_step() {
                    return self.offer(state, scope);
                }
            }
        });
    }

    /// A node's children. This thread divides the node, or helps with others while another one does.
    fn children<'s>(&'s self, id: usize, gain: f64, scope: &Scope<'s>) -> Result<Range<usize>> {
        let mut state = self.state();
        state.least_gain = state.least_gain.min(gain);
        let rank = state.nodes[id].rank;
        // The guess was too high.
        if rank.on_path < state.min_priority {
            state.min_priority = priority(CUTOFF_SHARE * state.least_gain);
        }
        loop {
            if let Some(children) = &state.nodes[id].children {
                return Ok(children.clone());
            }
            if let Some(error) = state.error.take() {
                return Err(error);
            }
            let n_finished = self.n_finished.load(Ordering::Acquire);
            let is_waiting = state.waiting.contains_key(&rank);
            if let Some(next) = if is_waiting { Some(rank) } else { state.most_promising() } {
                state = self.divide(state, next, scope);
            } else if n_finished == state.started.len() {
                // Its division ended in a panic, which the scope passes on.
                return Err(Error::Interrupted);
            } else {
                drop(state);
                help_until(|| self.n_finished.load(Ordering::Acquire) > n_finished);
                state = self.state();
            }
        }
    }
}

/// The splitter that the grower sees. Its nodes are ids, and were searched when they were made.
struct SearchedNodes<'a, 's, 'scope, S: Splitter> {
    lookahead: &'s Lookahead<'a, S>,
    scope: &'scope Scope<'s>,
}

impl<S: Splitter<Node: Send, Plan: Send> + Sync> Splitter for SearchedNodes<'_, '_, '_, S> {
    type Node = usize;
    type Plan = ();

    fn describe(&self, &id: &usize) -> Description {
        self.lookahead.state().nodes[id].description
    }

    fn value(&self, &id: &usize, out: &mut Vec<f64>) {
        out.extend(&self.lookahead.state().nodes[id].value);
    }

    fn cells(&self, &id: &usize) -> usize {
        usize::from(self.lookahead.state().nodes[id].split.is_some())
    }

    fn search(&self, &mut id: &mut usize) -> Option<Split<()>> {
        self.lookahead.state().nodes[id].split.take()
    }

    fn divide(&self, id: usize, split: &Split<()>, children: &mut Vec<usize>) -> Result<()> {
        children.extend(self.lookahead.children(id, split.gain, self.scope)?);
        Ok(())
    }
}
