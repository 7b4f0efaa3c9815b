"""What native category splits do to cross-validated accuracy, R2 and Brier score."""

from typing import NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import RepeatedKFold, cross_validate

from benchmarks import libraries, tables
from benchmarks.report import Row, at_least
from benchmarks.run import Group

NAMES_AND_IDS = ["Name", "Ticket", "Cabin"]


class Scores(NamedTuple):
    """Accuracy or R2, and the Brier score, which is NaN for regression."""

    score: float
    brier: float


def brier_score(model, X, y):
    """Halved, so that it runs from 0 to 1 and is the usual score of two classes."""
    is_class = y[:, np.newaxis] == model.classes_
    is_unknown = ~is_class.any(axis=1)  # A rare class may be absent from a training fold.
    return np.mean(((model.predict_proba(X) - is_class) ** 2).sum(axis=1) + is_unknown) / 2


def fold_scores(model, X, y, folds):
    def scorer(fitted, X, y):
        brier = brier_score(fitted, X, y) if is_classifier(fitted) else np.nan
        return {"score": fitted.score(X, y), "brier": brier}

    results = cross_validate(model, X, y, cv=folds, scoring=scorer, error_score="raise")
    return Scores(results["test_score"].mean(), results["test_brier"].mean())


def cross_validated(kind, X, y, **params):
    # Small tables are shuffled several times, as one shuffle's noise exceeds the differences.
    folds = RepeatedKFold(n_splits=5, n_repeats=4 if len(y) < 5_000 else 1, random_state=0)
    return fold_scores(libraries.dtrs(kind, **params), X, y, folds)


def native_and_ordinal_scores(max_rows, **params):
    """Yield the name and the two `Scores` of each table that has strings."""
    for name in tables.SMALL + tables.LARGE:
        table, y, kind = tables.load(name, max_rows)
        if tables.string_columns(table):
            inputs = table, tables.as_numbers(table, np.float64)
            yield name, *(cross_validated(kind, X, y, **params) for X in inputs)


def titanic_scores():
    """Return a depth-4 tree's accuracy with the names and ids, and without them."""
    table, y = tables.raw_titanic()
    inputs = table, table.drop(columns=NAMES_AND_IDS)
    return [cross_validated("Classifier", X, y, max_depth=4).score for X in inputs]


def difference(against, ours, theirs, target=None):
    return Row(f"{ours:.4f}", against, f"{theirs:.4f}", ours - theirs, target)


def native_against_ordinal(results, score_target, brier_target=None):
    """Yield the rows of each table's name and two `Scores`, and then of their means."""
    pairs = []
    for name, native, ordinal in results:
        pairs.append((native, ordinal))
        yield difference(name, native.score, ordinal.score)
        if not np.isnan(native.brier):
            yield difference(f"{name}, Brier", native.brier, ordinal.brier)
    native, ordinal = (Scores(*means) for means in np.nanmean(pairs, axis=0))
    yield difference("mean", native.score, ordinal.score, score_target)
    yield difference("mean, Brier", native.brier, ordinal.brier, brier_target)


def categories(**params):
    def case(run):
        results = native_and_ordinal_scores(max(500, int(100_000 * run.scale)), **params)
        return native_against_ordinal(results, at_least(0.005))

    return case


def titanic(run):
    yield difference("without the three", *titanic_scores(), at_least(-0.02))


GROUPS = {
    "accuracy": Group(
        "Five-fold scores on at most 100,000 rows: native categories against ordinal codes, and"
        " Titanic with Name, Ticket and Cabin against without. The result is the difference."
        " A lower Brier score is better.",
        {
            "categories-depth6": categories(max_depth=6),
            "categories-leaf20": categories(min_samples_leaf=20),
            "categories-full": categories(),
            "titanic-names": titanic,
        },
    )
}
