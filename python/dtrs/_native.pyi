"""The Rust core. Bad input raises ValueError; long calls release the GIL and obey Ctrl-C."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import (
    Any,
    Generic,
    Literal,
    NamedTuple,
    NotRequired,
    Protocol,
    TypeAlias,
    TypedDict,
    TypeVar,
    final,
    type_check_only,
)

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "TUNING",
    "Bootstrap",
    "Condition",
    "Counts",
    "DecisionRule",
    "Ensemble",
    "Loss",
    "RowReader",
    "Shard",
    "Test",
    "Tree",
    "build_tree",
    "check_table_size",
    "check_targets",
    "check_weights",
    "common_codes",
    "count_codes",
    "doubtful_texts",
    "encode_strings",
    "expected_value",
    "factorize",
    "factorize_objects",
    "finish_subtrees",
    "fit_adaboost",
    "fit_boosting",
    "fit_distributed_boosting",
    "fit_distributed_trees",
    "fit_forest",
    "fit_multiway",
    "fit_tree",
    "grow_leaves",
    "grow_multiway_leaves",
    "merge_answers",
    "move_thresholds",
    "multiway_split_report",
    "optimize_tree",
    "permutation_importances",
    "pruned_below",
    "recode_trees",
    "record_strands",
    "recount",
    "run_adaboost",
    "scan_tested_columns",
    "shap_values",
    "shrink_tree",
    "split_report",
    "take",
    "tested_values",
    "weighted_medians",
    "weights_at",
    "with_counts_of",
    "with_forced_split",
    "with_leaves",
    "with_subtrees",
    "with_summed_counts",
    "without_encodings",
]

# Canonical CSR: data, column indices, row offsets and the number of columns.
_Sparse: TypeAlias = tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.int64], int]

# A matrix, a list of columns or a sparse matrix. Dense arrays are borrowed: any strides or
# alignment, native byte order, and float32, float64, bool or any integer type. NaN is missing.
# Integers are read as doubles, so the caller refuses those that a double cannot hold.
# A categorical column holds level codes 0, 1, 2, ... and NaN.
_Features: TypeAlias = NDArray[Any] | list[NDArray[Any]] | _Sparse

@type_check_only
class Rows(Protocol):
    """The rows to learn from. `y` and `weights` must be aligned and C-contiguous."""

    @property
    def features(self) -> _Features: ...
    @property
    def y(self) -> NDArray[np.uint32] | NDArray[np.float64]:
        """Class indices or targets, shaped (rows, outputs)."""

    @property
    def weights(self) -> NDArray[np.float64] | None:
        """Rows of weight zero are dropped."""

class Condition(NamedTuple):
    """What a row must satisfy to take a branch."""

    feature: int
    operator: Literal["any", "nothing", "<=", ">", "in", "not in"]  # For values that are present.
    threshold: float  # NaN unless the operator is "<=" or ">".
    codes: list[int]  # The levels of "in" and "not in".
    missing: Literal["excluded", "included", "blended"]  # Blended: every branch, by its weight.

@type_check_only
class SplitReport(TypedDict):
    """Each feature's best split at each node. The lists have an item for each such pair."""

    node: list[int]
    feature: list[int]
    branches: list[list[Condition]]  # Empty if the feature cannot split the node.
    impurity: list[float]
    gain: list[float]
    split_info: list[float]
    chosen: list[bool]
    test: list[Test | None]

@type_check_only
class Tuning(TypedDict, total=False):
    """Switch-over sizes, which change the speed and never the tree."""

    sorted_rows: int  # Nodes of at most this many rows leave histograms for sorted columns.
    bins: int  # Bins per histogram, 2 to 255.
    parallel_cells: int  # Work on fewer cells than this stays on one thread.
    ranked_rows: int  # The most rows in a subtree that is searched by counting ranks.
    carried_cells: int  # Larger nodes sort each column anew instead of carrying its order.
    cpu: Literal["portable", "avx2", "avx512"]  # The widest instructions to use, if present.

# Every prediction from a table reads this. Fits are given their settings among their parameters.
TUNING: ContextVar[Tuning]

def record_strands(call: Callable[[], object]) -> list[list[int]]:
    """Make a call on one thread, and time each stretch of work between a fork and a join.

    Return when each would start and end, in nanoseconds, if every task had a thread to itself.
    """

@type_check_only
class TreeParams(TypedDict):
    criterion: Literal["gini", "entropy", "squared_error", "absolute_error", "poisson"]
    n_classes: list[int]  # Per output; empty for regression.
    random_splits: bool
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    max_features: int
    max_bins: int | None
    monotonic: list[int]  # Per feature, for the target or the second class; or empty.
    categorical: list[int]  # Per feature, its number of levels or 0 if numeric; or empty.
    min_samples_category: int | None  # None is "auto". Levels are pooled node by node.
    seed: int
    tuning: Tuning

@type_check_only
class Id3Params(TypedDict):
    gini: bool
    min_samples_split: int
    min_gain: float

@type_check_only
class C45Params(TypedDict):
    min_samples_leaf: float
    confidence: float | None  # None does not prune by estimated errors.
    subtree_raising: bool
    declared_classes: int  # The number of classes, if more are declared than occur.

@type_check_only
class MultiwayParams(TypedDict):
    learner: Id3Params | C45Params
    max_depth: int | None
    n_classes: list[int]
    categorical: list[int]
    tuning: Tuning

@type_check_only
class NodeArrays(TypedDict):
    """Nodes in scikit-learn's numbering and conventions. A set test has a NaN threshold."""

    children_left: NDArray[np.int64]
    children_right: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    missing_go_to_left: NDArray[np.uint8]
    impurity: NDArray[np.float64]
    n_node_samples: NDArray[np.int64]
    weighted_n_node_samples: NDArray[np.float64]

@type_check_only
class Blend(TypedDict):
    """How a row that takes all of a node's branches is added up: `leaves`, then last to first."""

    leaves: NDArray[np.float64] | None  # For a wide node, its leaves' values times their shares.
    shares: dict[int, float]  # By child, for those that have weight and are not in `leaves`.
    heaviest: int  # The child that `apply` follows.

@final
class DecisionRule:
    """Gives each output the class with the greatest score, or the first of several. Pickles.

    With `costs`, a square matrix row by row, it gives the one output the class of least expected
    cost. The scores are then probabilities, or else their logarithms over `log_scale`.
    """

    def __new__(
        cls, n_classes: list[int], costs: list[float] | None = None, log_scale: float | None = None
    ) -> DecisionRule: ...
    def __getnewargs__(self) -> tuple[Any, ...]: ...
    @property
    def margin_cut(self) -> tuple[float, float]:
        """A single score chooses the second class where `sign * score > threshold`: those two."""

    def decide(self, scores: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return class indices, shaped (rows, outputs), for C-contiguous scores.

        A row has a score per class, with the outputs end to end, or a single score that favours
        the second of two classes.
        """

@final
class Tree:
    """An immutable fitted tree. Pickles through `to_bytes`.

    A value is a row of numbers: one per output, or every output's class fractions end to end.
    """

    def __new__(cls, data: bytes, max_size: int | None = None) -> Tree:
        """Decode a tree, which may have at most `max_size` features and as many classes."""

    def suits(self, n_levels: NDArray[np.uint32], n_classes: list[int], n_outputs: int) -> bool:
        """Return whether the tree is one for such columns and targets."""

    def to_bytes(self) -> bytes: ...
    @property
    def node_count(self) -> int: ...
    @property
    def n_leaves(self) -> int: ...
    @property
    def max_depth(self) -> int: ...
    @property
    def n_features(self) -> int: ...
    @property
    def is_binary(self) -> bool:
        """Whether every row goes left or right. If not, `node_arrays` does not describe routing."""

    def branches(self) -> list[list[tuple[int, Condition]]]:
        """Return, by node, each child's number and condition."""

    def branches_of(self, node: int) -> list[tuple[int, Condition]]: ...
    def value_of(self, node: int) -> NDArray[np.float64]: ...
    def class_indices(self, nodes: NDArray[np.int64], rule: DecisionRule) -> NDArray[np.int64]:
        """Return the classes of some nodes, shaped (nodes, outputs)."""

    def blend_of(self, node: int) -> Blend: ...
    def leaf_values(self) -> tuple[NDArray[np.float64], NDArray[np.uint32], NDArray[np.uint32]]:
        """Return the numbers in the leaves' values, their nodes and positions. Zeros may lack."""

    def subtrees(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]]:
        """Return, by node, its parent (0 at the root), its subtree's leaves and its levels."""

    def node_depths(self) -> NDArray[np.int64]: ...
    def node_arrays(self) -> NodeArrays: ...
    def node_values(self) -> NDArray[np.float64]:
        """Return every node's value, shaped (nodes, width)."""

    def category_sets(self) -> dict[int, tuple[list[int], bool]]:
        """Return, by node, the level codes that a set lists, and whether they go left."""

    def impurity_decreases(self, normalized: bool = False) -> NDArray[np.float64]:
        """Return the decrease in weighted impurity by feature: in shares, or per root weight."""

    def predict_values(self, X: _Features, threads: int) -> NDArray[np.float64]:
        """Return each row's value, shaped (rows, width)."""

    def predict_classes(self, X: _Features, threads: int) -> NDArray[np.int64]:
        """Return each row's likeliest class indices, shaped (rows, outputs)."""

    def apply(self, X: _Features, threads: int) -> NDArray[np.int64]: ...
    def end_nodes(self, X: _Features, threads: int) -> NDArray[np.int64]:
        """Return each row's leaf, or the first node that blends it."""

    def decision_path(
        self, X: _Features, threads: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the CSR indices and row offsets of the nodes that each row visits."""

    def pruning_path(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the alphas, from 0 and strictly increasing, and the leaves' total impurity."""

    def path_leaves(self, alphas: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return the number of leaves that each of some increasing alphas would leave."""

    def path_errors(
        self,
        rows: Rows,
        alphas: NDArray[np.float64],
        threads: int,
        rule: DecisionRule | None = None,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the mean and the root mean square of the rows' losses, at increasing alphas.

        A loss is a squared error or a Brier score, averaged over outputs. If `rule` has costs, it
        is what the answer costs.
        """

    def path_differences(
        self,
        rows: Rows,
        alphas: NDArray[np.float64],
        reference_alpha: float,
        threads: int,
        rule: DecisionRule | None = None,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the mean and standard error of a row's loss less that at `reference_alpha`."""

    def with_means_of(self, rows: Rows, threads: int) -> Tree:
        """Return the same regression tree, in which each node predicts the mean of these rows."""

    def with_errors_on(self, rows: Rows, threads: int) -> Tree:
        """Return the same regression tree, whose impurities are its squared errors on its rows."""

    def priced(self, factors: list[float], rule: DecisionRule) -> Tree:
        """Undo the factors that each class's weights were multiplied by in growth.

        Impurities become the expected costs of the nodes' answers. Counts, if any, give the leaves'
        weights.
        """

    def pruned_like(self, other: Tree, alpha: float) -> Tree:
        """Make the cuts of `other.pruned(alpha)`. Both trees have the same splits."""

    def pruned(self, alpha: float) -> Tree: ...
    def pruned_on(self, rows: Rows, threads: int, rule: DecisionRule | None = None) -> Tree:
        """Prune by reduced error. An unknown class has an index beyond the tree's."""

@type_check_only
class LevelSet(Protocol):
    codes: list[int]  # In increasing order. All other levels go the other way.
    go_left: bool

_LevelSet = TypeVar("_LevelSet", bound=LevelSet)

@type_check_only
class Nodes(Protocol[_LevelSet]):
    """A binary tree as contiguous arrays with an item per node. Node 0 is the root."""

    left: NDArray[np.int64]  # Negative at a leaf.
    right: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]  # Values up to this go left, unless the node has a level set.
    missing_left: NDArray[np.bool]
    rows: NDArray[np.uint32]
    weight: NDArray[np.float64]  # The children's add up to their parent's.
    impurity: NDArray[np.float64]
    value: NDArray[np.float64]  # Shaped (nodes, width).
    level_sets: dict[int, _LevelSet]  # By node.

def build_tree(nodes: Nodes[Any], n_features: int, n_classes: list[int]) -> Tree:
    """Make and check a tree of the nodes that the root leads to. Regression has no classes."""

@type_check_only
class LeafCounts(TypedDict):
    rows: NDArray[np.float64]  # By node, and zero at inner nodes. So are the weights.
    weights: NDArray[np.float64]
    figures: NDArray[np.float64]  # Those that are not zero, with their nodes and positions.
    nodes: NDArray[np.uint32]
    positions: NDArray[np.uint32]

@final
class Counts:
    """A tree's training rows: as they were counted, or else as its weights and values have them.

    A node's figures are every output's weight by class, or each output's mean and then each one's
    standard deviation. Pruning keeps the counts, and an edit that adds nodes drops them.
    """

    def __new__(cls, tree: Tree) -> Counts: ...
    @property
    def are_stored(self) -> bool:
        """Whether the rows were counted."""

    def of_leaves(self) -> LeafCounts: ...
    def figures_of(self, node: int) -> NDArray[np.float64]: ...
    def figures(self) -> NDArray[np.float64]:
        """Return every node's figures, a row each."""

    def subtree_sums(self, by_node: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return, by node, the sum of some numbers over it and all below it."""

def with_counts_of(tree: Tree, rows: Rows, threads: int) -> Tree:
    """Return the same tree, holding the counts of these rows."""

def with_summed_counts(tree: Tree, parts: list[Tree]) -> Tree:
    """Return the same tree, holding the sums of the counts of some copies of it."""

def fit_tree(rows: Rows, params: TreeParams, threads: int) -> Tree: ...

@type_check_only
class SearchParams(TypedDict):
    counts_errors: bool  # Otherwise the loss is the Brier score or the squared error.
    brier_share: float  # The multiple of the Brier score that is added to the errors.
    costs: list[float]  # By actual class, then by predicted class. May be empty.
    split_price: float  # A split must gain this many times what a split of noise does.
    chance_factor: float  # A set of many levels must add this many times its gain on noise.
    effort: float
    features: list[int]  # Those that may be tested, in increasing order.

def optimize_tree(
    greedy: Tree,
    rows: Rows,
    limits: TreeParams,
    search: SearchParams,
    threads: int,
    on_step: Callable[[], object] | None,
) -> Tree | None:
    """Search within the limits that `greedy` was grown with. None if it is not beaten.

    `on_step` is called ten times as the search goes on.
    """

def shrink_tree(tree: Tree, strength: float) -> Tree:
    """Divide each step from a node's value to its child's by `1 + strength / rows`."""

def check_table_size(rows: int, columns: int) -> None:
    """Refuse a table that is too large to be fitted on one machine."""

def check_weights(weights: NDArray[np.float64]) -> None:
    """Refuse weights that are negative, not finite, or all zero."""

def check_targets(y: NDArray[np.float64], *, are_counts: bool = False) -> None:
    """Refuse targets that are not finite, and counts that are negative or all zero."""

@final
class Ensemble:
    """Trees whose values combine into a row of scores, and a link from scores to predictions.

    - "tree": the value of a single tree of weight 1, which need not be binary. It has no link.
    - "sum": `base` plus each tree's value times its weight. Trees with one number per leaf take
      the columns of `base` in turn.
    - "mean": the weighted mean of the trees' values.
    - "vote": each class's share of the weight of the trees that find it likeliest.
    - "median": the lowest value at which the weight of the trees reaches half.

    `base` is only for "sum". The link "logistic" turns one score into two probabilities. Scores
    are multiplied by `link_scale` before the link. Ensembles pickle, and share their trees.
    """

    def __new__(
        cls,
        trees: list[Tree],
        weights: list[float],
        combine: Literal["tree", "sum", "mean", "vote", "median"],
        base: list[float] = ...,
        link: Literal["identity", "exp", "logistic", "softmax"] = "identity",
        link_scale: float = 1.0,
    ) -> Ensemble: ...
    def __getnewargs__(self) -> tuple[Any, ...]: ...
    def with_trees(self, trees: list[Tree]) -> Ensemble:
        """Return an ensemble in which as many other trees combine in the same way."""

    @property
    def trees(self) -> list[Tree]: ...
    @property
    def n_trees(self) -> int: ...
    @property
    def weights(self) -> list[float]: ...
    @property
    def combine(self) -> Literal["tree", "sum", "mean", "vote", "median"]: ...
    @property
    def base_scores(self) -> list[float]: ...
    @property
    def link_function(self) -> Literal["identity", "exp", "logistic", "softmax"]: ...
    @property
    def link_scale(self) -> float: ...
    def scores(self, X: _Features, threads: int) -> NDArray[np.float64]:
        """Return the scores, shaped (rows, width)."""

    def predict(self, X: _Features, threads: int) -> NDArray[np.float64]:
        """Return the scores through the link."""

    def predict_classes(self, X: _Features, threads: int, rule: DecisionRule) -> NDArray[np.int64]:
        """Return each row's class indices, shaped (rows, outputs)."""

    def link(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Apply the link to C-contiguous scores."""

    def out_of_bag(
        self, X: _Features, bootstrap: Bootstrap, seeds: list[int], threads: int
    ) -> NDArray[np.float64]:
        """Return each training row's mean value over the trees that did not draw it, or NaN."""

    def partial_dependence(
        self, points: NDArray[np.float64], features: list[int]
    ) -> NDArray[np.float64]:
        """Return the mean scores less `base`, shaped (points, width), if the trees' values add up.

        `points` is C-contiguous, with a column for each of `features`.
        """

@type_check_only
class Importances(TypedDict):
    means: NDArray[np.float64]  # By feature.
    standard_errors: NDArray[np.float64]

def permutation_importances(
    model: Ensemble, rows: Rows, threads: int, *, n_classes: list[int], seed: int
) -> Importances:
    """Return the rise in squared error or Brier score when each feature is permuted."""

def weighted_medians(values: NDArray[np.float64], weights: list[float]) -> NDArray[np.float64]:
    """Return, as a column, each row's lowest value at which the columns' weights reach half."""

@final
class RowReader:
    """Predicts from one row of raw values: a dict with `keys`, or a list or tuple.

    Per column, `plain` says whether a number stands for itself, `codes` has the numbers of known
    labels, and `other_text` that of any other string. A value of one of `number_types` counts as a
    number. What is left, `convert` is given with its column's index. A row of another type or
    shape gives None.
    """

    def __new__(
        cls,
        keys: list[str],
        plain: list[bool],
        codes: list[dict[Any, int] | None],
        other_text: list[float | None],
        number_types: list[type],
        convert: Callable[[int, Any], float],
    ) -> RowReader: ...
    def predict(self, model: Ensemble, row: object) -> list[float] | None:
        """Return the model's scores through its link."""

    def predict_classes(self, model: Ensemble, rule: DecisionRule, row: object) -> list[int] | None:
        """Return each output's class index."""

@final
class Bootstrap:
    """Draws rows with replacement, in proportion to their weights. Pickles."""

    def __new__(cls, rows: int, draws: int, weights: NDArray[np.float64] | None) -> Bootstrap: ...
    def __getnewargs__(self) -> tuple[Any, ...]: ...
    def sample(self, seed: int) -> NDArray[np.int64]:
        """Return the rows drawn for the tree with this seed."""

def fit_forest(
    rows: Rows,
    params: TreeParams,
    threads: int,
    *,
    seeds: list[int],
    ccp_alpha: float,
    bootstrap: Bootstrap | None,
    balances_classes: bool,
    on_tree: Callable[[], object] | None,
) -> list[Tree]:
    """Grow a tree per seed, which replaces `params["seed"]`.

    A tree's weights are the rows' times its draw counts and, with `balances_classes`, times the
    factors that balance the classes among its draws. `on_tree` is called from any thread.
    """

_Estimator = TypeVar("_Estimator")

@type_check_only
class AdaBoostRounds(TypedDict, Generic[_Estimator]):
    estimators: list[_Estimator]
    weights: list[float]
    errors: list[float]

def fit_adaboost(
    rows: Rows,
    params: TreeParams,
    threads: int,
    *,
    seeds: list[int],
    ccp_alpha: float,
    learning_rate: float,
    loss: Literal["linear", "square", "exponential"],
    on_tree: Callable[[], object] | None,
) -> AdaBoostRounds[Tree]:
    """Run SAMME on classes, or AdaBoost.R2 with `loss` on numbers, for a round per seed at most."""

def run_adaboost(
    fit_round: Callable[[int, NDArray[np.float64]], tuple[_Estimator, NDArray[np.float64]]],
    n_rows: int,
    weights: NDArray[np.float64] | None,
    *,
    n_classes: int | None,
    n_rounds: int,
    learning_rate: float,
    loss: Literal["linear", "square", "exponential"],
) -> AdaBoostRounds[_Estimator]:
    """Do as `fit_adaboost` with any estimator. `n_classes` is None for regression.

    `fit_round` takes a round's index and row weights that sum to 1. It returns an estimator and
    each row's error: 1 if its class is wrong and else 0, or the size of its residual in any unit.
    """

@final
class Loss:
    """A loss of boosting. `y` holds targets or class indices; scores are (rows, n_scores).

    `parameter` is the quantile of "quantile" and "huber", the power of "tweedie", and the number of
    classes of "log_loss", which has one score for two and else one per class. Losses are per row:
    (y - score)**2 / 2, the negative log likelihood, half the deviance, and so on. `ties` makes the
    gradients of "absolute_error" and "quantile" fit for targets that repeat. It holds the score
    that rows started from, and the number of rounds so far.
    """

    def __new__(
        cls,
        name: Literal[
            "squared_error",
            "absolute_error",
            "huber",
            "quantile",
            "poisson",
            "gamma",
            "tweedie",
            "log_loss",
            "exponential",
        ],
        parameter: float = 0.0,
        ties: tuple[float, int] | None = None,
    ) -> Loss: ...
    def check(self, y: NDArray[np.float64]) -> None:
        """Refuse targets that the loss does not take."""

    def baseline(self, y: NDArray[np.float64], weights: NDArray[np.float64] | None) -> list[float]:
        """Check `y`, and return the best constant scores (for "huber", the median)."""

    def mean(
        self,
        y: NDArray[np.float64],
        scores: NDArray[np.float64],
        weights: NDArray[np.float64] | None,
    ) -> float: ...

@type_check_only
class Newton(TypedDict):
    """Splits by gradients and hessians, where classic boosting fits the gradients alone."""

    l2_regularization: float
    interactions: list[list[int]]  # The groups of features that a branch may combine; or empty.
    random_splits: NotRequired[bool]  # Whether each feature tries one random split. Not on Dask.
    smoothing_rows: NotRequired[float]  # Pulls a node's step towards its parent's. Not on Dask.

@type_check_only
class OnRound(Protocol):
    def __call__(
        self,
        trees: list[Tree],
        /,
        *,
        training: float,
        left_out_before: float,
        left_out_after: float,
    ) -> bool:
        """Take a round's tree for each score, and return True to stop. Called from any thread.

        The trees' values are yet to be multiplied by the learning rate. The mean losses are of the
        round's rows, and of those left out of it before and after; NaN unless they are measured.
        """

def fit_boosting(
    rows: Rows,
    params: TreeParams,
    threads: int,
    *,
    seeds: list[int],
    ccp_alpha: float,
    loss: Loss,
    initial_scores: NDArray[np.float64],
    learning_rate: float,
    subsample: float,
    newton: Newton | None,
    measure_losses: bool,
    on_round: OnRound,
) -> None:
    """Boost for a round per seed, from `initial_scores`: one row of them, or one per row.

    `y` is one column of targets or class indices as doubles, `params["criterion"]` is
    "squared_error" and `params["n_classes"]` is empty. `newton` needs `params["max_bins"]`.
    """

_Bytes: TypeAlias = NDArray[np.uint8]

@type_check_only
class Message(TypedDict):
    """Commands or queries, encoded for every shard."""

    data: bytes
    reads_table: bool  # Whether a shard needs its block's features for them.
    answer_bytes: int  # The most that one shard's answers about nodes take.

@type_check_only
class SubtreeBatch(TypedDict):
    """Small nodes whose rows are to be brought together on one worker."""

    nodes: list[int]  # For `Shard.moved_rows`.
    job: bytes  # For `finish_subtrees`.

@type_check_only
class MovedRows(TypedDict):
    ids: NDArray[np.uint32]  # The rows in the shard's `X`.
    node_indices: NDArray[np.uint32]  # Each one's node, as an index among those asked for.
    y: NDArray[np.float64]
    weights: NDArray[np.float64] | None

@final
class Shard:
    """A block of rows of a fit on a cluster. It never changes: commands make a new one."""

    def __new__(cls, data: bytes) -> Shard:
        """Undo pickling."""

    @staticmethod
    def from_rows(
        index: int,
        first_row: int,
        y: NDArray[np.float64],
        weights: NDArray[np.float64] | None,
        initial_scores: NDArray[np.float64],
    ) -> Shard:
        """`y` holds targets or class indices. `initial_scores` has no columns unless boosting."""

    def __sizeof__(self) -> int: ...
    def apply(self, commands: bytes, X: _Features | None, threads: int) -> Shard: ...
    def answer(self, queries: bytes, X: _Features | None, threads: int) -> _Bytes: ...
    def moved_rows(self, nodes: list[int]) -> MovedRows: ...

@type_check_only
class Cluster(Protocol):
    n_shards: int
    n_features: int
    row_bytes: int  # Of a row's features.
    message_bytes: int  # The limit on an answer, and on a batch of moved rows.

    def send(self, commands: Message | None, queries: list[Message], level: int | None) -> None:
        """Have every shard apply the commands, and then answer each message of queries."""

    def receive(self) -> list[_Bytes]:
        """Return the answers to the next message of queries in order, merged or not."""

    def finish(self, batches: list[SubtreeBatch]) -> list[_Bytes]:
        """For each batch, call `finish_subtrees` on all shards' moved rows."""

def merge_answers(answers: list[_Bytes]) -> _Bytes:
    """Merge the answers of consecutive shards."""

def finish_subtrees(
    job: bytes,
    X: _Features,
    node_indices: NDArray[np.uint32],
    y: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    threads: int,
) -> _Bytes: ...

@type_check_only
class Resampling(TypedDict):
    draws: float | None  # The mean number of rows that a tree draws. None gives it all.
    balances_classes: bool

def fit_distributed_trees(
    cluster: Cluster,
    params: TreeParams,
    *,
    seeds: list[int],
    ccp_alpha: float,
    resampling: Resampling | None,
    on_tree: Callable[[], object] | None,
) -> list[Tree]:
    """Grow a tree per seed. Only a forest has a `resampling`."""

def fit_distributed_boosting(
    cluster: Cluster,
    params: TreeParams,
    *,
    seeds: list[int],
    loss: Loss,
    learning_rate: float,
    newton: Newton,
    measure_losses: bool,
    on_round: OnRound,
) -> None:
    """Do as `fit_boosting`, from the shards' scores."""

def expected_value(model: Ensemble, by_rows: bool) -> list[float]:
    """Return the model's scores when no feature is known.

    A row is then shared among a node's children by their weights, or else `by_rows`.
    """

def shap_values(model: Ensemble, by_rows: bool, X: _Features, threads: int) -> NDArray[np.float64]:
    """Return path-dependent SHAP values, shaped (rows, features * width). "median" has none."""

def fit_multiway(rows: Rows, params: MultiwayParams, threads: int) -> Tree:
    """Grow an ID3 tree, or grow and prune a C4.5 tree."""

def split_report(
    tree: Tree, rows: Rows, params: TreeParams, node: int | None, threads: int
) -> SplitReport:
    """Return each feature's best split of the rows at each inner node, or at the given node."""

def multiway_split_report(
    tree: Tree, rows: Rows, params: MultiwayParams, node: int | None, threads: int
) -> SplitReport: ...

# Edits. Each returns a new tree. If it has lost nodes, the others are numbered anew, depth first.

@final
class Test:
    """A test that a node could make."""

    @staticmethod
    def threshold(feature: int, threshold: float, missing: int | None) -> Test:
        """`missing` is a child: 0, 1, or 2 for a third. None blends."""

    @staticmethod
    def levels(feature: int, codes: list[int], missing_left: bool) -> Test:
        """The levels, whose codes increase, go left."""

def with_leaves(tree: Tree, nodes: list[int]) -> Tree: ...
def with_forced_split(
    tree: Tree, leaf: int, test: Test, is_given: bool, n_levels: list[int]
) -> Tree:
    """Split a leaf so that no pruning undoes it. The new nodes are yet to be counted.

    `is_given` says whether the user chose the whole test, and not only its feature. A multiway
    test gets a branch for each of its feature's `n_levels`.
    """

def pruned_below(tree: Tree, nodes: list[int], alpha: float) -> Tree:
    """Make the cuts of `tree.pruned(alpha)` only at these nodes and below them."""

def with_subtrees(tree: Tree, nodes: list[int], subtrees: list[Tree]) -> Tree:
    """Put subtrees in the places of nodes that weigh as much."""

def recount(tree: Tree, rows: Rows, criterion: str, monotonic: Sequence[int], threads: int) -> Tree:
    """Give the nodes these rows' figures. One without rows predicts what its parent does."""

def grow_leaves(
    tree: Tree, leaves: list[int], rows: Rows, params: TreeParams, threads: int
) -> list[Tree]:
    """Grow a subtree for each leaf as a whole fit would. The tree must be counted on the rows."""

def grow_multiway_leaves(
    tree: Tree, leaves: list[int], rows: Rows, params: MultiwayParams, threads: int
) -> list[Tree]:
    """Do as `grow_leaves`, but with `params["max_depth"]` counted from the leaves."""

def weights_at(tree: Tree, node: int, rows: Rows, threads: int) -> NDArray[np.float64]:
    """Return each row's weight in a node: zero if it is elsewhere, and a part if it is blended."""

@type_check_only
class Leeway(TypedDict):
    """How far a node's threshold can move. A range includes its start, and may be empty."""

    node: int
    feature: int
    threshold: float
    small_moves: tuple[float, float]  # The thresholds that send few of its rows the other way.
    dividing: tuple[float, float]  # Those that leave values on both sides.
    is_given: bool  # Whether the user chose this very threshold.
    is_kept: bool  # Whether the split is forced, or leads to one that is.

def move_thresholds(
    tree: Tree, rows: Rows, choose: Callable[[Leeway], float], threads: int
) -> Tree:
    """Ask for each new threshold, from the root down. The nodes are yet to be counted again.

    A split that is moved so as to send all of its rows one way is removed, unless it is kept.
    """

def factorize(records: NDArray[np.uint8]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Number the distinct rows of a C-contiguous byte matrix in order of appearance.

    Return each row's number, and each number's first row.
    """

def factorize_objects(objects: NDArray[np.object_]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Do as `factorize` for a contiguous vector: `str` and `float` by value, others by identity."""

def encode_strings(
    columns: list[Any], threads: int
) -> list[tuple[NDArray[np.object_], NDArray[np.signedinteger], bool, bool]]:
    """Read the strings or bytes of columns that have `__arrow_c_stream__`.

    For each, return the distinct ones as `str`, in the order of their bytes; each row's index
    into them, or -1 for a null; whether there is a null; and whether all are UTF-8. Those that are
    not are decoded with "surrogateescape".
    """

def take(values: NDArray[np.unsignedinteger], codes: NDArray[np.integer]) -> NDArray[Any]:
    """Return `values[codes]`, with the last value for any code that is negative or too large.

    Both are contiguous vectors, and `codes` is not `uint64`.
    """

def tested_values(
    trees: list[Tree], features: list[int]
) -> tuple[dict[int, tuple[list[int], list[float]]], list[int]]:
    """Return the level codes and thresholds, in order, of those `features` that the trees test.

    Also return the features that have a test with a branch for each level and none for others.
    """

@type_check_only
class TestedColumns(TypedDict):
    tested: list[int]  # The features that a tree tests. The other lists are parts of this one.
    without_gaps: list[int]
    whole: list[int]  # Those whose finite values are all whole numbers.

def scan_tested_columns(tree: Tree, X: _Features, threads: int) -> TestedColumns: ...
def doubtful_texts(texts: tuple[Any, ...], markers: str) -> list[int]:
    """Return where texts are not ASCII, do not start and end visibly, or may be a marker.

    `markers` has one on each line.
    """

_Recoding: TypeAlias = tuple[Sequence[int], Sequence[int], Sequence[tuple[float, float]]]

def recode_trees(trees: list[Tree], recodings: dict[int, _Recoding]) -> list[Tree]:
    """Change features' level codes and thresholds.

    A recoding is the old codes, which increase, the new ones, and sorted (old, new) thresholds.
    """

@type_check_only
class LevelEncoding(Protocol):
    """A number for each level of a categorical feature, for missing values and for new levels."""

    @property
    def feature(self) -> int: ...
    @property
    def levels(self) -> Sequence[float]: ...
    @property
    def missing(self) -> float: ...
    @property
    def unseen(self) -> float: ...

def without_encodings(trees: list[Tree], encodings: Sequence[LevelEncoding]) -> list[Tree]:
    """Turn the thresholds on the last features, which are these encodings, into sets of levels."""

def common_codes(
    codes: NDArray[np.integer], n_levels: int, rows: NDArray[np.int64] | None
) -> list[int]:
    """Return the levels that five of some rows have, or a tenth of few rows and at least two.

    Return none if most of the rows have other levels. `codes` are as for `take`.
    """

def count_codes(codes: NDArray[np.integer], n_levels: int) -> NDArray[np.uintp]:
    """Return how often each of `range(n_levels)` is among `codes`, which are as for `take`."""
