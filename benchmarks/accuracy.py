"""What native category splits do to cross-validated accuracy and R2."""

import numpy as np
from sklearn.model_selection import RepeatedKFold, cross_val_score

from benchmarks import libraries, tables
from benchmarks.report import Row, at_least
from benchmarks.run import Group

NAMES_AND_IDS = ["Name", "Ticket", "Cabin"]


def cross_validated(kind, X, y, **params):
    # Small tables are shuffled several times, as one shuffle's noise exceeds the differences.
    folds = RepeatedKFold(n_splits=5, n_repeats=4 if len(y) < 5_000 else 1, random_state=0)
    model = libraries.dtrs(kind, **params)
    return cross_val_score(model, X, y, cv=folds, error_score="raise").mean()


def native_and_ordinal_scores(max_rows, **params):
    """Yield the name and the two scores of each table that has strings."""
    for name in tables.SMALL + tables.LARGE:
        table, y, kind = tables.load(name, max_rows)
        if tables.string_columns(table):
            inputs = table, tables.as_numbers(table, np.float64)
            yield name, *(cross_validated(kind, X, y, **params) for X in inputs)


def titanic_scores():
    """Return a depth-4 tree's accuracy with the names and ids, and without them."""
    table, y = tables.raw_titanic()
    inputs = table, table.drop(columns=NAMES_AND_IDS)
    return [cross_validated("Classifier", X, y, max_depth=4) for X in inputs]


def difference(against, ours, theirs, target=None):
    return Row(f"{ours:.4f}", against, f"{theirs:.4f}", ours - theirs, target)


def categories(**params):
    def case(run):
        scores = []
        for name, *pair in native_and_ordinal_scores(max(500, int(100_000 * run.scale)), **params):
            scores.append(pair)
            yield difference(name, *pair)
        yield difference("mean", *np.mean(scores, axis=0), at_least(0))

    return case


def titanic(run):
    yield difference("without the three", *titanic_scores(), at_least(-0.02))


GROUPS = {
    "accuracy": Group(
        "Five-fold scores on at most 100,000 rows: native categories against ordinal codes, and"
        " Titanic with Name, Ticket and Cabin against without. The result is the difference.",
        {
            "categories-depth6": categories(max_depth=6),
            "categories-leaf20": categories(min_samples_leaf=20),
            "categories-full": categories(),
            "titanic-names": titanic,
        },
    )
}
