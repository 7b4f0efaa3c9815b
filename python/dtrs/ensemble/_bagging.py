"""Growing a forest, and what its classifiers and regressors do differently."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, field
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import MultiOutputMixin, clone
from sklearn.utils import Tags

from dtrs import _native
from dtrs._input import Schema, n_rows
from dtrs._input.labels import warn_if_mostly_distinct
from dtrs._utils.parameters import (
    BOOLEAN,
    CALLABLE,
    NONE,
    RandomState,
    Rules,
    check_parameters,
    instance_of,
    integer,
    one_of,
    parameters,
    positive,
)
from dtrs._utils.progress import progress
from dtrs._estimator.scores import check_outputs, r_squared
from dtrs._input.targets import read_targets
from dtrs._utils.threads import thread_count
from dtrs._utils.warnings import warn
from dtrs._input.weights import (
    ClassWeight,
    Weights,
    balanced_weights,
    check_weights,
    read_weights,
    weigh_classes,
)
from dtrs.ensemble._base import (
    ENSEMBLE_RULES,
    EnsembleClassifier,
    EnsembleRegressor,
    MemberSequence,
    Scores,
    flattened,
    likeliest,
    tree_rules,
)
from dtrs.ensemble._members import MAX_MEMBERS, Member, Model, core_seeds, draw_states
from dtrs.ensemble._out_of_bag import cross_validate_heavy_rows
from dtrs.ensemble._targets import read_labels
from dtrs.ensemble._sampling import Sampling, bootstrap_sampling
from dtrs.tree import DecisionTreeClassifier, DecisionTreeRegressor, _classifiers, _regressors
from dtrs.tree._base import Targets
from dtrs.tree._cart import BaseCart, CategoricalFeatures, MaxFeatures, MinSamplesCategory

_TREE_PARAMETERS = (
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "ccp_alpha",
    "monotonic_cst",
)

_FOREST_RULES: Rules = {
    "n_estimators": (integer(1, MAX_MEMBERS),),
    "bootstrap": (BOOLEAN,),
    "oob_score": (BOOLEAN, CALLABLE),
    "warm_start": (BOOLEAN,),
    "max_samples": (positive(), NONE),
    **tree_rules(*_TREE_PARAMETERS),
    **ENSEMBLE_RULES,
}


@parameters
class BaseForest(MultiOutputMixin, MemberSequence):
    """Trees grown independently of each other, whose values are averaged."""

    _tree: ClassVar[type[BaseCart]]
    if TYPE_CHECKING:
        _samplings: list[Sampling] = field(init=False)
    estimator_params: ClassVar = ("criterion", *_TREE_PARAMETERS, "random_state")

    n_estimators: int = 100
    _: KW_ONLY
    criterion: str
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: MaxFeatures
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    bootstrap: bool = True
    oob_score: bool | Callable[[Any, Any], float] = False
    n_jobs: int | None = None
    random_state: RandomState = None
    verbose: int = 0
    warm_start: bool = False
    ccp_alpha: float = 0.0
    max_samples: float | None = None
    monotonic_cst: ArrayLike | None = None
    categorical_features: CategoricalFeatures = "from_dtype"
    min_samples_category: MinSamplesCategory = "auto"
    max_bins: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The training rows: anything that a single tree takes.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Class labels for a classifier; numbers for a regressor.
        sample_weight : array-like of shape (n_samples,), default=None
            Finite, non-negative weights. With `bootstrap`, rows are drawn in proportion to them.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._check_settings()
        if sparse.issparse(y):
            raise ValueError("sparse multilabel-indicator for y is not supported.")
        earlier = self._earlier_model()
        if earlier and len(earlier.members) == self.n_estimators:
            warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
            if not self.oob_score or hasattr(self, "oob_score_"):
                return self

        features, schema = self._read_training(X)
        rows = n_rows(features)
        weights = check_weights(read_weights(sample_weight, rows))
        targets = self._read_targets(y, rows, weights, earlier)
        if self.bootstrap:
            sampling = bootstrap_sampling(rows, self.max_samples, check_weights(targets.weights))
        else:
            sampling = Sampling(rows)
        if self.oob_score:
            self._check_out_of_bag(targets, sampling, self._samplings if earlier else [])

        def grow(
            params: _native.TreeParams,
            seeds: list[int],
            on_tree: Callable[[], None] | None = None,
            sampling: Sampling = sampling,
        ) -> list[_native.Tree]:
            return _native.fit_forest(
                features,
                targets.y,
                None if self.bootstrap else targets.weights,
                params,
                thread_count(self.n_jobs, rows * schema.n_features * len(seeds)),
                seeds=seeds,
                ccp_alpha=float(self.ccp_alpha),
                bootstrap=sampling.bootstrap(),
                balance_samples=self._balances_samples(),
                on_tree=on_tree,
            )

        model = self._grow(grow, rows, schema, targets)
        out_of_bag = self._out_of_bag(model, features, targets, weights, sampling, grow)
        self._keep_trees(model, sampling)
        self.__dict__.update(out_of_bag)
        return self

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return the leaf that each row of `X` reaches in each tree, shaped (rows, trees)."""
        return self._leaves(X)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.int64]]:
        """Return a CSR matrix that marks the nodes each row visits, and each tree's first column.

        The columns of tree `i` are those from `offsets[i]` up to `offsets[i + 1]`.
        """
        features, threads = self._read(X)
        paths = [tree._paths(features, threads) for tree in self._model.structures()]
        return sparse.hstack(paths, format="csr"), np.cumsum([0, *(p.shape[1] for p in paths)])

    @property
    def estimator(self) -> BaseCart:
        """An unfitted tree of the kind that the forest grows."""
        return self._tree()

    @property
    def estimator_(self) -> BaseCart:
        """An unfitted tree with the settings of the latest trees."""
        template: BaseCart = clone(self._fitted().members[-1].template)
        return template

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The rows drawn for each tree, with repeats. They are drawn anew on each use."""
        seeds = _seeds(self._fitted())
        if not all(sampling.rows for sampling in self._samplings):
            raise AttributeError("The draws of trees that were grown on a cluster are not kept.")
        return list(map(Sampling.sample, self._samplings, seeds))

    @abstractmethod
    def _read_targets(self, y: Any, rows: int, weights: Weights, earlier: Model | None) -> Targets:
        pass

    @abstractmethod
    def _judge(self, model: Model, values: Scores, y: NDArray[Any], scored: Any) -> dict[str, Any]:
        """Return the fitted attributes for out-of-bag `values`, of which some rows are `scored`."""

    def _balances_samples(self) -> bool:
        return False

    def _check_settings(self) -> None:
        check_parameters(self, self._rules)
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError(
                "`max_sample` cannot be set if `bootstrap=False`. Either switch to "
                "`bootstrap=True` or set `max_sample=None`."
            )
        if not self.bootstrap and self.oob_score:
            raise ValueError("Out of bag estimation only available if bootstrap=True")
        if (earlier := self._earlier_model()) and self.n_estimators < len(earlier.members):
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={len(earlier.members)} when warm_start=True."
            )

    def _check_out_of_bag(
        self, targets: Targets, sampling: Sampling, earlier: list[Sampling]
    ) -> None:
        if len(targets.classes) > 1 and max(map(len, targets.classes)) > 2:
            raise ValueError(
                "The type of target cannot be used to compute OOB estimates: with several "
                "outputs, each may have two classes at most."
            )
        if not all(sampling.equals(next(same)) for _, same in groupby(earlier, key=id)):
            raise ValueError(
                "oob_score with warm_start needs the rows, weights, bootstrap and max_samples of "
                "the earlier fits, since it has to know which rows the earlier trees left out."
            )

    def _grow(
        self, grow: Callable[..., list[_native.Tree]], rows: int, schema: Schema, targets: Targets
    ) -> Model:
        """Have the trees that are lacking grown from their parameters, seeds and callback."""
        earlier, outputs = self._earlier_model(), targets.y.shape[1]
        earlier = earlier and earlier.recoded(schema)
        trees, members = (earlier.core.trees, earlier.members) if earlier else ([], [])
        if earlier:
            check_outputs(outputs, earlier.n_outputs)
            if len(members) == self.n_estimators:
                return earlier
        template = clone(self._tree(**self._tree_parameters("criterion", *_TREE_PARAMETERS)))
        states = draw_states(self.random_state, self.n_estimators - len(members), len(members))
        with progress(self.verbose, "Growing trees", len(states)) as advance:
            trees += grow(template._params(rows, schema, targets), core_seeds(states), advance)
        members = members + [Member(template, state) for state in states]
        core = _native.Ensemble(trees, [1.0] * len(trees), "mean")
        return Model(core, schema, members, targets.classes, outputs)

    def _out_of_bag(
        self,
        model: Model,
        features: _native._Features,
        targets: Targets,
        weights: Weights,
        sampling: Sampling,
        grow: Callable[..., list[_native.Tree]],
    ) -> dict[str, Any]:
        if not (self.oob_score and (bootstrap := sampling.bootstrap())):
            return {}
        y, seeds = targets.y, _seeds(model)
        threads = thread_count(self.n_jobs, len(y) * len(seeds))
        values = model.core.out_of_bag(features, bootstrap, seeds, threads)
        params = model.members[-1].template._params(len(y), model.schema, targets)

        def regrow(sampling: Sampling, seeds: list[int]) -> list[_native.Tree]:
            return grow(params, seeds, sampling=sampling)

        cross_validate_heavy_rows(values, features, targets, sampling, seeds, regrow, threads)
        counted = np.ones(len(y), bool) if weights is None else weights > 0
        scored = counted & ~np.isnan(values[:, 0])
        if targets.classes and any(np.setdiff1d(y_k[counted], y_k[scored]).size for y_k in y.T):
            warn(
                "Some inputs do not have OOB scores, because every tree drew them. A whole class "
                "is among them, so oob_score_ is NaN; more trees would cover them."
            )
            scored[:] = False
        elif (counted != scored).any():
            warn(
                "Some inputs do not have OOB scores, because every tree drew them. They are left "
                "out of oob_score_; more trees would cover them."
            )
        return self._judge(model, values, y, scored)

    def _score_out_of_bag(
        self, y: NDArray[Any], predicted: NDArray[Any], default: Callable[[Any, Any], float]
    ) -> float:
        metric = self.oob_score if callable(self.oob_score) else default
        return metric(flattened(y), flattened(predicted)) if len(y) else np.nan

    def _keep_trees(self, model: Model, sampling: Sampling) -> None:
        earlier = self._samplings if self._earlier_model() else []
        self._samplings = earlier + [sampling] * (len(model.members) - len(earlier))
        self._forget("oob_score_", "oob_decision_function_", "oob_prediction_")
        self._keep(model)

    def _keep(self, model: Model) -> None:
        self.n_outputs_ = model.n_outputs
        super()._keep(model)


@parameters
class ForestClassifier(EnsembleClassifier, BaseForest):
    """A forest that averages class fractions."""

    _rules: ClassVar[Rules] = {
        "criterion": DecisionTreeClassifier._rules["criterion"],
        "class_weight": (
            instance_of(dict),
            instance_of(list),
            one_of("balanced", "balanced_subsample"),
            NONE,
        ),
        **_FOREST_RULES,
    }

    _: KW_ONLY
    criterion: _classifiers.Criterion = "gini"
    max_features: MaxFeatures = "sqrt"
    class_weight: ClassWeight | Literal["balanced_subsample"] = None

    def predict_proba(self, X: Any) -> Any:
        """Predict the mean of the trees' class probabilities, in the order of `classes_`.

        The result is shaped (rows, classes). Several outputs give a list with one for each.
        """
        fractions = self._predictions(X)
        return fractions if self.n_outputs_ == 1 else _by_output(fractions, self._model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _read_targets(self, y: Any, rows: int, weights: Weights, earlier: Model | None) -> Targets:
        labels = read_labels(y, rows, earlier.classes if earlier else None)
        warn_if_mostly_distinct(labels)
        rule = self.class_weight
        if isinstance(rule, str):
            rule = None if self._balances_samples() else balanced_weights(labels, weights)
        return Targets(labels.codes, weigh_classes(weights, rule, labels), labels.classes)

    def _balances_samples(self) -> bool:
        return bool(self.class_weight == "balanced_subsample" and self.bootstrap)

    def _choose(self, scores: Scores) -> NDArray[np.int64]:
        return _likeliest_by_output(scores, self._model)

    def _judge(self, model: Model, values: Scores, y: NDArray[Any], scored: Any) -> dict[str, Any]:
        predicted = _likeliest_by_output(values[scored], model)
        padded = model.structures()[0]._by_output(values).transpose(0, 2, 1)
        return {
            "oob_decision_function_": values if model.n_outputs == 1 else padded,
            "oob_score_": self._score_out_of_bag(y[scored].astype(np.int64), predicted, _accuracy),
        }

    def _keep(self, model: Model) -> None:
        single = model.n_outputs == 1
        self.classes_ = model.classes[0] if single else model.classes
        self.n_classes_ = model.widths[0] if single else model.widths
        super()._keep(model)


@parameters
class ForestRegressor(EnsembleRegressor, BaseForest):
    """A forest that averages targets."""

    _rules: ClassVar[Rules] = {
        "criterion": DecisionTreeRegressor._rules["criterion"],
        **_FOREST_RULES,
    }

    _: KW_ONLY
    criterion: _regressors.Criterion = "squared_error"
    max_features: MaxFeatures = 1.0

    def __post_init__(self) -> None:
        self.criterion = _regressors.current_name(self.criterion)

    def _read_targets(self, y: Any, rows: int, weights: Weights, earlier: Model | None) -> Targets:
        return Targets(read_targets(y, rows, poisson=self.criterion == "poisson"), weights, [])

    def _judge(self, model: Model, values: Scores, y: NDArray[Any], scored: Any) -> dict[str, Any]:
        return {
            "oob_prediction_": flattened(values),
            "oob_score_": self._score_out_of_bag(y[scored], values[scored], _r_squared),
        }

    def _compute_partial_dependence_recursion(
        self, grid: NDArray[Any], target_features: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        """Serve `sklearn.inspection.partial_dependence`, which calls this by name."""
        trees = self._model.structures()
        mean = np.mean([tree._partial_dependence(grid, target_features) for tree in trees], axis=0)
        return np.asarray(mean)


def _seeds(model: Model) -> list[int]:
    return core_seeds([member.random_state for member in model.members])


def _by_output(fractions: Scores, model: Model) -> list[Scores]:
    return np.hsplit(fractions, np.cumsum(model.widths)[:-1])


def _likeliest_by_output(fractions: Scores, model: Model) -> NDArray[np.int64]:
    if model.n_outputs == 1:
        return likeliest(fractions)
    return np.hstack([likeliest(part) for part in _by_output(fractions, model)])


def _accuracy(y: NDArray[np.int64], predicted: NDArray[np.int64]) -> float:
    return float((y == predicted).reshape(len(y), -1).all(axis=1).mean())


def _r_squared(y: NDArray[np.float64], predicted: NDArray[np.float64]) -> float:
    return r_squared(y, predicted, None)
