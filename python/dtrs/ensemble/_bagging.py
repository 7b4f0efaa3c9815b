"""Growing a forest, and what its classifiers and regressors do differently."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from itertools import groupby
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dtrs import _native
from dtrs._estimator import Classifier, Regressor
from dtrs._estimator.regressor import vector_if_one_column
from dtrs._estimator.scores import r_squared
from dtrs._input import Schema, n_rows
from dtrs._input.costs import COSTS_RULE, Costs, costs_of
from dtrs._input.labels import warn_if_mostly_distinct
from dtrs._input.monotonic import Monotonic
from dtrs._input.targets import read_targets
from dtrs._input.training import Targets, TrainingRows, check_outputs
from dtrs._input.weights import (
    ClassWeight,
    Weights,
    balanced_weights,
    check_weights,
    read_weights,
    weigh_classes,
)
from dtrs._model import Classes, FittedModel, Scores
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
    positive,
)
from dtrs._utils.progress import progress
from dtrs._utils.threads import thread_count
from dtrs._utils.warnings import warn
from dtrs.ensemble._base import ENSEMBLE_RULES, IndexedEnsemble, tree_rules
from dtrs.ensemble._members import MAX_MEMBERS, Member, core_seeds, draw_states
from dtrs.ensemble._out_of_bag import cross_validate_heavy_rows, mean_of
from dtrs.ensemble._sampling import Sampling, bootstrap_sampling
from dtrs.ensemble._targets import read_labels
from dtrs.tree import DecisionTreeClassifier, DecisionTreeRegressor, _classifiers, _regressors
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


class BaseForest(IndexedEnsemble):
    """Trees grown independently of each other, whose values are averaged."""

    _tree: ClassVar[type[BaseCart]]
    _samplings: list[Sampling]  # One for each tree.
    estimator_params: ClassVar = ("criterion", *_TREE_PARAMETERS, "random_state")

    n_estimators: int
    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: MaxFeatures
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    bootstrap: bool
    oob_score: bool | Callable[[Any, Any], float]
    n_jobs: int | None
    random_state: RandomState
    verbose: int
    warm_start: bool
    ccp_alpha: float
    max_samples: float | None
    monotonic_cst: Monotonic
    categorical_features: CategoricalFeatures
    min_samples_category: MinSamplesCategory
    max_bins: int | None

    n_outputs_: int
    oob_score_: float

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
        if earlier and earlier.n_trees == self.n_estimators:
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
                TrainingRows(features, targets.y, None if self.bootstrap else targets.weights),
                params,
                thread_count(self.n_jobs, rows * schema.n_features * len(seeds)),
                seeds=seeds,
                ccp_alpha=float(self.ccp_alpha),
                bootstrap=sampling.bootstrap(),
                balances_classes=self._balances_samples(),
                on_tree=on_tree,
            )

        model, members = self._grow(grow, rows, schema, targets)
        out_of_bag = self._out_of_bag(model, members, features, targets, weights, sampling, grow)
        self._keep_trees(model, members, sampling)
        self.__dict__.update(out_of_bag)
        return self

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return the leaf that each row of `X` reaches in each tree, shaped (rows, trees)."""
        return self._fitted_model().leaves(X, self._caller())

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.int64]]:
        """Return a CSR matrix that marks the nodes each row visits, and each tree's first column.

        The columns of tree `i` are those from `offsets[i]` up to `offsets[i + 1]`.
        """
        model = self._fitted_model()
        features, threads = model.read(X, self._caller())
        paths = [tree.decision_path(features, threads) for tree in model.tree_views()]
        return sparse.hstack(paths, format="csr"), np.cumsum([0, *(p.shape[1] for p in paths)])

    @property
    def estimator(self) -> BaseCart:
        """An unfitted tree of the kind that the forest grows."""
        return self._tree()

    @property
    def estimator_(self) -> BaseCart:
        """An unfitted tree with the settings of the latest trees."""
        check_is_fitted(self)
        template: BaseCart = clone(self._members[-1].template)
        return template

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The rows drawn for each tree, with repeats. They are drawn anew on each use."""
        check_is_fitted(self)
        if not all(sampling.rows for sampling in self._samplings):
            raise AttributeError("The draws of trees that were grown on a cluster are not kept.")
        if any(sampling.weights_digest for sampling in self._samplings):
            raise AttributeError(
                "The draws depend on the training rows' weights, which a model file does not "
                "hold. pickle keeps them."
            )
        return list(map(Sampling.sample, self._samplings, _seeds(self._members)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @abstractmethod
    def _read_targets(
        self, y: Any, rows: int, weights: Weights, earlier: FittedModel | None
    ) -> Targets:
        pass

    @abstractmethod
    def _out_of_bag_attributes(
        self, model: FittedModel, values: Scores, y: NDArray[Any], scored: Any
    ) -> dict[str, Any]:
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
            raise ValueError(
                "Out of bag estimation only available if bootstrap=True: without it, every tree "
                "sees every row."
            )
        if (earlier := self._earlier_model()) and self.n_estimators < earlier.n_trees:
            raise ValueError(
                f"A warm start can only add trees, but n_estimators={self.n_estimators} is fewer "
                f"than the {earlier.n_trees} fitted so far."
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
    ) -> tuple[FittedModel, list[Member]]:
        """Have the trees that are lacking grown from their parameters, seeds and callback."""
        trees, members, costs = [], [], costs_of(self, targets.classes)
        if earlier := self._earlier_model():
            check_outputs(targets.n_outputs, earlier.n_outputs)
            trees, members = earlier.recoded(schema).trees, list(self._members)
        if n_lacking := self.n_estimators - len(members):
            template = clone(self._tree(**self._tree_parameters("criterion", *_TREE_PARAMETERS)))
            states = draw_states(self.random_state, n_lacking, len(members))
            with progress(self.verbose, "Growing trees", n_lacking) as advance:
                trees += grow(template._params(rows, schema, targets), core_seeds(states), advance)
            members += [Member(template, state) for state in states]
        model = FittedModel(mean_of(trees), schema, targets.classes, targets.n_outputs, costs=costs)
        return model, members

    def _out_of_bag(
        self,
        model: FittedModel,
        members: list[Member],
        features: _native._Features,
        targets: Targets,
        weights: Weights,
        sampling: Sampling,
        grow: Callable[..., list[_native.Tree]],
    ) -> dict[str, Any]:
        if not (self.oob_score and (bootstrap := sampling.bootstrap())):
            return {}
        y, seeds = targets.y, _seeds(members)
        threads = thread_count(self.n_jobs, len(y) * len(seeds))
        values = mean_of(model.trees).out_of_bag(features, bootstrap, seeds, threads)
        params = members[-1].template._params(len(y), model.schema, targets)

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
        return self._out_of_bag_attributes(model, values, y, scored)

    def _score_out_of_bag(
        self, y: NDArray[Any], predicted: NDArray[Any], default: Callable[[Any, Any], float]
    ) -> float:
        metric = self.oob_score if callable(self.oob_score) else default
        return (
            metric(vector_if_one_column(y), vector_if_one_column(predicted)) if len(y) else np.nan
        )

    def _keep_trees(self, model: FittedModel, members: list[Member], sampling: Sampling) -> None:
        earlier = self._samplings if self._earlier_model() else []
        self._samplings = earlier + [sampling] * (model.n_trees - len(earlier))
        self._forget("oob_score_", "oob_decision_function_", "oob_prediction_")
        self.n_outputs_ = model.n_outputs
        self._keep_ensemble(model, members)


class ForestClassifier(Classifier, BaseForest):
    """A forest that averages class fractions."""

    _rules: ClassVar[Rules] = {
        "criterion": DecisionTreeClassifier._rules["criterion"],
        "class_weight": (
            instance_of(dict),
            instance_of(list),
            one_of("balanced", "balanced_subsample"),
            NONE,
        ),
        "costs": COSTS_RULE,
        **_FOREST_RULES,
    }

    criterion: _classifiers.Criterion
    class_weight: ClassWeight | Literal["balanced_subsample"]
    costs: Costs

    n_classes_: Any  # An int, or a list with one per output.
    oob_decision_function_: NDArray[np.float64]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _read_targets(
        self, y: Any, rows: int, weights: Weights, earlier: FittedModel | None
    ) -> Targets:
        labels = read_labels(y, rows, earlier.classes if earlier else None)
        warn_if_mostly_distinct(labels)
        rule = self.class_weight
        if isinstance(rule, str):
            rule = None if self._balances_samples() else balanced_weights(labels, weights)
        return Targets(labels.codes, weigh_classes(weights, rule, labels), labels.classes)

    def _balances_samples(self) -> bool:
        return bool(self.class_weight == "balanced_subsample" and self.bootstrap)

    def _out_of_bag_attributes(
        self, model: FittedModel, values: Scores, y: NDArray[Any], scored: Any
    ) -> dict[str, Any]:
        predicted = model.decide(values[scored])
        padded = model.tree_views()[0].by_output(values).transpose(0, 2, 1)
        return {
            "oob_decision_function_": values if model.n_outputs == 1 else padded,
            "oob_score_": self._score_out_of_bag(y[scored].astype(np.int64), predicted, _accuracy),
        }

    def _keep_classes(self, classes: Classes) -> None:
        super()._keep_classes(classes)
        counts = [len(labels) for labels in classes]
        self.n_classes_ = counts[0] if len(classes) == 1 else counts


class ForestRegressor(Regressor, BaseForest):
    """A forest that averages targets."""

    _rules: ClassVar[Rules] = {
        "criterion": DecisionTreeRegressor._rules["criterion"],
        **_FOREST_RULES,
    }

    criterion: _regressors.Criterion

    oob_prediction_: NDArray[np.float64]

    def _read_targets(
        self, y: Any, rows: int, weights: Weights, earlier: FittedModel | None
    ) -> Targets:
        return Targets(read_targets(y, rows, poisson=self.criterion == "poisson"), weights, [])

    def _out_of_bag_attributes(
        self, model: FittedModel, values: Scores, y: NDArray[Any], scored: Any
    ) -> dict[str, Any]:
        return {
            "oob_prediction_": vector_if_one_column(values),
            "oob_score_": self._score_out_of_bag(y[scored], values[scored], _r_squared),
        }

    def _compute_partial_dependence_recursion(
        self, grid: NDArray[Any], target_features: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        """Serve `sklearn.inspection.partial_dependence`, which calls this by name."""
        return self._model.partial_dependence(grid, target_features)


def _seeds(members: list[Member]) -> list[int]:
    return core_seeds([member.random_state for member in members])


def _accuracy(y: NDArray[np.int64], predicted: NDArray[np.int64]) -> float:
    return float((y == predicted).reshape(len(y), -1).all(axis=1).mean())


def _r_squared(y: NDArray[np.float64], predicted: NDArray[np.float64]) -> float:
    return r_squared(y, predicted, None)
