"""Histogram boosting with nothing to tune. `_auto` has the method."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from numpy.typing import ArrayLike

from dtrs._input.costs import COSTS_RULE, Costs
from dtrs._input.monotonic import Monotonic, monotonic_signs
from dtrs._storage import register_estimators
from dtrs._utils.parameters import (
    NONE,
    RandomState,
    Rules,
    check_parameters,
    instance_of,
    one_of,
    positive,
    store_parameters,
)
from dtrs.ensemble._auto.fitting import fit_runs
from dtrs.ensemble._auto.folds import read_groups
from dtrs.ensemble._auto.runs import Task
from dtrs.ensemble._base import StagedClassifier, StagedRegressor
from dtrs.ensemble._booster import Booster, BoosterSettings
from dtrs.ensemble._boosting import BaseBoosting, ClassLabels
from dtrs.ensemble._constraints import Interactions, interaction_groups
from dtrs.ensemble._hist_gradient_boosting import (
    REGRESSOR_LOSS_RULES,
    RegressorLoss,
    regression_objective,
)
from dtrs.ensemble._hist_gradient_boosting_base import HIST_GRADIENT_BOOSTING_RULES, check_monotonic
from dtrs.ensemble._objective import Objective
from dtrs.ensemble._stopping import check_spread
from dtrs.tree._cart import CategoricalFeatures

_SHARED = (
    "monotonic_cst",
    "interaction_cst",
    "categorical_features",
    "random_state",
    "n_jobs",
    "verbose",
)
_AUTO_BOOST_RULES: Rules = {
    "effort": (positive(100.0),),
    **{name: HIST_GRADIENT_BOOSTING_RULES[name] for name in _SHARED},
}


class BaseAutoBoost(BaseBoosting):
    """The mean of a few runs of histogram boosting, with validated settings and lengths."""

    effort: float
    monotonic_cst: Monotonic
    interaction_cst: Interactions

    runs_: list[dict[str, Any]]
    validation_loss_: float

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the settings by validation, and boost with them.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The training rows: anything that a single tree takes.
        y : array-like of shape (n_samples,)
            Class labels for a classifier; numbers for a regressor.
        sample_weight : array-like of shape (n_samples,), default=None
            Finite, non-negative weights. A row of weight zero is left out.
        X_val, y_val, sample_weight_val : like `X`, `y` and `sample_weight`, default=None
            The rows to validate on, in place of folds of `X`. They are never trained on.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group, such as a customer, are held out together, so that the model is
            chosen for new groups.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self, self._rules)
        class_weight = getattr(self, "class_weight", None)
        rows, schema, init = self._begin(X, y, sample_weight, "effort", class_weight)
        validation = self._read_validation(X_val, y_val, sample_weight_val, rows, schema, init)
        check_monotonic(self.monotonic_cst, init)
        check_spread(rows, init.objective.name, may_overflow=False)
        signs = monotonic_signs(self.monotonic_cst, schema) or []
        task = Task(
            schema, init, signs, interaction_groups(self.interaction_cst, schema), self.n_jobs
        )
        blend = fit_runs(
            task, rows, validation, read_groups(groups, rows), float(self.effort), self.verbose
        )

        settings = BoosterSettings(1.0, None, self.n_jobs, 0, self._shap_cover)
        booster = Booster(settings, init._replace(base=blend.base), schema)
        booster.trees, booster.weights, booster.members = blend.trees, blend.weights, blend.members
        self._keep_rounds(booster)
        self.validation_loss_ = blend.validation_loss
        self.runs_ = [
            {"rounds": run.best_rounds, "learning_rate": run.learning_rate, **run.setting._asdict()}
            for run in blend.runs
        ]
        return self

    @property
    def n_iter_(self) -> int:
        """The number of rounds in the model."""
        return self._rounds()

    def _validation_scores(self) -> list[float]:
        return []  # Each run has been cut at its best round already.

    def _forget_last_rounds(self, count: int) -> None:
        if count:
            self._forget("runs_", "validation_loss_")


class AutoBoostClassifier(BaseAutoBoost, StagedClassifier):
    """Gradient boosting for classes that chooses its own rate, rounds and regularisation.

    Parameters
    ----------
    loss : {"log_loss"}, default='log_loss'
        The negative log likelihood.
    effort : float, default=1.0
        Scales the rounds that may be spent, and the rows that are validated on. It counts work, not
        seconds, so the model is repeatable. At most 100.
    monotonic_cst : array-like of int of shape (n_features,), or dict by column name, default=None
        1 if the prediction must not fall as the feature rises, -1 if it must not rise, 0 if it is
        free. In classification it needs two classes, and is on the second's probability.
    interaction_cst : "pairwise", "no_interactions" or groups of indices or names, default=None
        A branch may combine only features of one group. Features in no group form one more.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns to split by sets of categories. "from_dtype" takes string, category and enum
        columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
    class_weight : dict or "balanced", default=None
        Weights by label, which multiply `sample_weight` and `sample_weight_val`. "balanced" weighs
        each class in inverse proportion to its number of rows in `y`.
    costs : dict or array-like of shape (n_classes, n_classes), default=None
        What each answer costs: `{(actual, predicted): cost}`, where an error that is not listed
        costs 1; or a row per actual class and a column per predicted one, in the order of
        `classes_`. `predict` then takes the least expected cost, and `predict_proba` stays the real
        rates. A single tree is also grown and pruned for the costs. Needs a single output.
    random_state : int, RandomState or None, default=None
        Seeds the folds and every draw. An int fixes the model.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar with the time left, on stderr.

    Attributes
    ----------
    best_iteration_ : int
        The same as `n_iter_`, since each run already ends at its best round.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    estimators_ : ndarray of DecisionTreeRegressor of shape (n_iter_, n_trees_per_iteration_)
        The trees, made on first use. The runs' rounds alternate. A tree's values are yet to be
        multiplied by its run's learning rate, and divided by the number of runs.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_features_in_ : int
        The number of columns.
    n_iter_ : int
        The number of rounds in the model, of all runs together.
    n_trees_per_iteration_ : int
        The number of classes if there are more than two, and else 1.
    runs_ : list of dict
        For each of the runs that the model averages: its rounds, learning rate and tree settings.
    validation_loss_ : float
        The mean loss of the chosen settings in their quick trials, on the rows held out. It is half
        the squared error or deviance, or the log loss. NaN if there were too few rows.

    Examples
    --------
    >>> from dtrs import AutoBoostClassifier
    >>> model = AutoBoostClassifier(random_state=0).fit([[1], [5], [9]] * 30, list("aba") * 30)
    >>> model.predict([[0], [5], [10]]).tolist()
    ['a', 'b', 'a']
    """

    _rules: ClassVar[Rules] = {
        "loss": (one_of("log_loss"),),
        "class_weight": (instance_of(dict), one_of("balanced"), NONE),
        "costs": COSTS_RULE,
        **_AUTO_BOOST_RULES,
    }

    loss: Literal["log_loss"]
    class_weight: Mapping[Any, float] | Literal["balanced"] | None
    costs: Costs

    def __init__(
        self,
        loss: Literal["log_loss"] = "log_loss",
        *,
        effort: float = 1.0,
        monotonic_cst: Monotonic = None,
        interaction_cst: Interactions = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        costs: Costs = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        store_parameters(locals())

    def _objective(self, classes: ClassLabels) -> Objective:
        return Objective(self.loss, 2 if classes is None else max(2, len(classes)))


class AutoBoostRegressor(BaseAutoBoost, StagedRegressor):
    """Gradient boosting for numbers that chooses its own rate, rounds and regularisation.

    Parameters
    ----------
    loss : str, default='squared_error'
        "squared_error", "absolute_error", "gamma", "poisson", "quantile", "huber" or "tweedie".
        "gamma" needs positive targets, and "poisson" and "tweedie" non-negative ones; these three
        predict the exponential of the trees' sum.
    effort : float, default=1.0
        Scales the rounds that may be spent, and the rows that are validated on. It counts work, not
        seconds, so the model is repeatable. At most 100.
    quantile : float, default=None
        The quantile of the target that loss="quantile" predicts. For "huber", the quantile of the
        errors' sizes beyond which they count as absolute; None is 0.9.
    power : float, default=1.5
        For loss="tweedie", the variance grows as this power of the mean: from 1, which is
        "poisson", to 2, which is "gamma".
    monotonic_cst : array-like of int of shape (n_features,), or dict by column name, default=None
        1 if the prediction must not fall as the feature rises, -1 if it must not rise, 0 if it is
        free. In classification it needs two classes, and is on the second's probability.
    interaction_cst : "pairwise", "no_interactions" or groups of indices or names, default=None
        A branch may combine only features of one group. Features in no group form one more.
    categorical_features : "from_dtype", array-like or None, default='from_dtype'
        The columns to split by sets of categories. "from_dtype" takes string, category and enum
        columns, of which ordered ones keep their order. Otherwise give names, indices or a mask.
    random_state : int, RandomState or None, default=None
        Seeds the folds and every draw. An int fixes the model.
    n_jobs : int, default=None
        Threads for fitting and predicting. None or -1 uses the available cores, within
        `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend on
        it.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar with the time left, on stderr.

    Attributes
    ----------
    best_iteration_ : int
        The same as `n_iter_`, since each run already ends at its best round.
    estimators_ : ndarray of DecisionTreeRegressor of shape (n_iter_, n_trees_per_iteration_)
        The trees, made on first use. The runs' rounds alternate. A tree's values are yet to be
        multiplied by its run's learning rate, and divided by the number of runs.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trees' impurity decrease, less what many categories gain by
        chance.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if `X` had them and all were strings.
    is_categorical_ : ndarray of bool of shape (n_features,), or None
        Which columns hold categories; None if none does.
    n_features_in_ : int
        The number of columns.
    n_iter_ : int
        The number of rounds in the model, of all runs together.
    n_trees_per_iteration_ : int
        The number of classes if there are more than two, and else 1.
    runs_ : list of dict
        For each of the runs that the model averages: its rounds, learning rate and tree settings.
    validation_loss_ : float
        The mean loss of the chosen settings in their quick trials, on the rows held out. It is half
        the squared error or deviance, or the log loss. NaN if there were too few rows.

    Examples
    --------
    >>> from dtrs import AutoBoostRegressor
    >>> model = AutoBoostRegressor(random_state=0).fit([[1], [9]] * 30, [1, 9] * 30)
    >>> model.predict([[0], [10]]).round(2).tolist()
    [1.0, 9.0]
    """

    _rules: ClassVar[Rules] = {**REGRESSOR_LOSS_RULES, **_AUTO_BOOST_RULES}

    loss: RegressorLoss
    quantile: float | None
    power: float

    def __init__(
        self,
        loss: RegressorLoss = "squared_error",
        *,
        effort: float = 1.0,
        quantile: float | None = None,
        power: float = 1.5,
        monotonic_cst: Monotonic = None,
        interaction_cst: Interactions = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        store_parameters(locals())

    def _objective(self, classes: ClassLabels) -> Objective:
        return regression_objective(self.loss, self.quantile, self.power)


register_estimators(AutoBoostClassifier, AutoBoostRegressor)
