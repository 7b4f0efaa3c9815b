"""What ensembles have beyond a single tree: members, warm starts and rounds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dtrs._estimator import Classifier, Estimator, Regressor
from dtrs._estimator.regressor import vector_if_one_column
from dtrs._input import Schema, read_training
from dtrs._input.labels import decode_labels
from dtrs._model import FittedModel, Scores
from dtrs._storage import all_are, require
from dtrs._utils.parameters import N_JOBS, RANDOM_STATE, VERBOSE, RandomState, Rules, number
from dtrs.ensemble._members import Member, member_estimators
from dtrs.tree._cart import CART_RULES, BaseCart, CategoricalFeatures, MinSamplesCategory

if TYPE_CHECKING:
    from dtrs import _native


def tree_rules(*names: str) -> Rules:
    """Return the rules of the parameters that an ensemble passes on to its trees."""
    rules = {**CART_RULES, "ccp_alpha": (number(0.0),)}
    return {name: rules[name] for name in names}


ENSEMBLE_RULES: Rules = {
    "random_state": RANDOM_STATE,
    "verbose": VERBOSE,
    "n_jobs": N_JOBS,
    **tree_rules("categorical_features", "min_samples_category", "max_bins"),
}


class BaseEnsemble(Estimator):
    """An estimator of many trees, each of which can be had as an estimator of its own."""

    _members: list[Member]  # One for each of the model's trees.

    random_state: RandomState
    verbose: int
    categorical_features: CategoricalFeatures
    min_samples_category: MinSamplesCategory
    max_bins: int | None

    @property
    def estimators_(self) -> Any:
        """The fitted trees, made on first use."""
        return member_estimators(self._fitted_model(), self._members)

    def _earlier_model(self) -> FittedModel | None:
        """Return the model that `warm_start` adds to, if any."""
        is_warm = getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()
        return self._model if is_warm else None

    def _read_training(self, X: Any) -> tuple[_native._Features, Schema]:
        if earlier := self._earlier_model():
            fixed = earlier.features_with_fixed_levels()
            return earlier.schema.read_extending(X, type(self).__name__, self.n_jobs, fixed)
        return read_training(X, self.categorical_features, self.n_jobs)

    def _tree_parameters(self, *names: str) -> dict[str, Any]:
        """Return these parameters, and those that every ensemble passes on to its trees."""
        shared = ("categorical_features", "min_samples_category", "max_bins", "n_jobs")
        return {name: getattr(self, name) for name in (*names, *shared)}

    def _keep_ensemble(self, model: FittedModel, members: list[Member]) -> None:
        self._keep(model)
        self._members = members

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if "_model" in vars(self):
            require(
                all_are(self._members, Member)
                and all_are([member.template for member in self._members], BaseCart)
                and len(self._members) == self._model.n_trees,
                "an ensemble's members do not suit its trees",
            )


class IndexedEnsemble(BaseEnsemble):
    """An ensemble that can be indexed and iterated like its `estimators_`."""

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        yield from self.estimators_


class StagedClassifier(Classifier):
    """A classifier that is built in rounds, and can predict after each."""

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return a score per row and class; for two classes, one that favours the second."""
        return self._decision_values(self._predictor().scores(X, self._caller()))

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `decision_function(X)` after each round."""
        for scores in self._predictor().staged_scores(X, self._caller()):
            yield self._decision_values(scores)

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield `predict(X)` after each round."""
        predictor = self._predictor()
        for scores in predictor.staged_scores(X, self._caller()):
            yield decode_labels(predictor.decide(scores), predictor.classes)

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `predict_proba(X)` after each round."""
        predictor = self._predictor()
        yield from map(predictor.link, predictor.staged_scores(X, self._caller()))

    def _decision_values(self, scores: Scores) -> NDArray[np.float64]:
        return vector_if_one_column(scores)


class StagedRegressor(Regressor):
    """A regressor that is built in rounds, and can predict after each."""

    def staged_predict(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `predict(X)` after each round."""
        predictor = self._predictor()
        for scores in predictor.staged_scores(X, self._caller()):
            yield vector_if_one_column(predictor.link(scores))
