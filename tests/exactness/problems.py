"""Small learning problems for Hypothesis to draw, rich in what trees get wrong.

Hypothesis picks the size, the parameters and a kind for each column, and NumPy fills them in
from a seed: drawing cell by cell would give mostly constant tables.
"""

import os
from dataclasses import asdict, dataclass

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import dtrs
from dtrs._utils.tuning import tuned
from tests.reference.criteria import CLASSIFICATION, COSTS
from tests.reference.growing import Grower, Rules

CRITERIA = list(COSTS)
CPU_LEVELS = ["portable", "avx2", "avx512"]
LARGEST = np.finfo(np.float64).max

ORDINARY_COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "few values": lambda rng, n: rng.integers(-2, 3, n),
    "some ties": lambda rng, n: rng.integers(0, n // 2 + 2, n) / 4,
    "mostly zero": lambda rng, n: rng.integers(-9, 9, n) * (rng.random(n) < 0.3),
    "sorted": lambda rng, n: np.arange(n),
    "constant": lambda rng, n: np.ones(n),
}
COLUMNS = ORDINARY_COLUMNS | {
    "decimals": lambda rng, n: rng.normal(size=n).round(1),
    "any magnitude": lambda rng, n: rng.normal(size=n) * 10 ** rng.uniform(-300, 300, n),
    "timestamps": lambda rng, n: 1.75e9 + rng.integers(0, n, n),
    "adjacent doubles": lambda rng, n: 0.3 + rng.integers(-4, 5, n) * np.spacing(0.3),
    "infinities": lambda rng, n: np.where(rng.random(n) < 0.3, np.inf, 1) * rng.normal(size=n),
    "extremes": lambda rng, n: (
        rng.choice([0, 5e-324, 1e-323, LARGEST, np.inf], n) * rng.choice([-1, 1], n)
    ),
}

# Sums of these are exact, or never coincide, so rounding decides no comparison between them.
ORDINARY_WEIGHTS = {
    "none": lambda rng, n: np.ones(n),
    "counts": lambda rng, n: rng.integers(0, 4, n),
    "eighths": lambda rng, n: rng.integers(1, 17, n) / 8,
    "fractions": lambda rng, n: rng.random(n) * (rng.random(n) < 0.9),
}
EXTREME_WEIGHTS = {
    "1e-30 to 1e30": lambda rng, n: 10 ** rng.uniform(-30, 30, n),
    "1e-6 to 1e6": lambda rng, n: 10 ** rng.uniform(-6, 6, n),
    "a few heavy": lambda rng, n: rng.random(n) * np.where(rng.random(n) < 0.05, 1e18, 1),
    "all tiny": lambda rng, n: rng.random(n) * 1e-30,
    "all huge": lambda rng, n: rng.random(n) * 1e30,
}
ALL_WEIGHTS = ORDINARY_WEIGHTS | EXTREME_WEIGHTS

# Each turns a score of order one into a regression target.
ORDINARY_TARGETS = {
    "whole": np.round,
    "fine": lambda score: np.round(score * 2**16) / 2**16,
}
EXTREME_TARGETS = {
    "tenths": lambda score: np.round(score) / 10,
    "offset": lambda score: 2.0**34 + np.round(score * 8) / 8,
    "tiny": lambda score: score * 1e-60,
    "huge": lambda score: score * 1e60,
    "heavy tail": lambda score: np.exp(5 * score),
}

STOPPING_RULES = {
    "max_depth": st.integers(1, 5),
    "min_samples_split": st.integers(2, 12) | st.sampled_from([0.1, 0.25, 1.0]),
    "min_samples_leaf": st.integers(1, 8) | st.sampled_from([0.05, 0.125, 0.3]),
    "min_weight_fraction_leaf": st.sampled_from([0.0371, 0.125, 0.25, 0.5]),
    "min_impurity_decrease": st.sampled_from([0.00137, 0.0137, 0.137]),
}

tunings = st.fixed_dictionaries(
    {
        "sorted_rows": st.sampled_from([0, 2, 8, 256]),
        "ranked_rows": st.sampled_from([4096, 0, 6, 30]),
        "bins": st.sampled_from([4, 2, 3, 8, 16, 255]),
        "parallel_cells": st.sampled_from([0, 10**9]),
        "carried_cells": st.sampled_from([0, 40, 10**9]),
        "cpu": st.sampled_from(CPU_LEVELS),
    }
)
seeds = st.integers(0, 2**32 - 1)


def examples(count):
    return settings(
        max_examples=count * int(os.environ.get("DTRS_EXAMPLES_FACTOR", "1")),
        derandomize=True,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
    )


@dataclass(frozen=True)
class Problem:
    X: np.ndarray
    Y: np.ndarray
    weights: np.ndarray
    rules: Rules

    def _repr_pretty_(self, printer, cycle):
        """Have Hypothesis print a failing problem in full precision, ready to paste."""
        arrays = (f"array({array.tolist()})" for array in (self.X, self.Y, self.weights))
        printer.text(f"Problem({', '.join(arrays)}, {self.rules})")

    @property
    def grower(self):
        return Grower(self.X.astype(np.float64), self.Y, self.weights, self.rules)

    @property
    def kind(self):
        return "Classifier" if self.rules.criterion in CLASSIFICATION else "Regressor"

    @property
    def y(self):
        return self.Y[:, 0] if self.Y.shape[1] == 1 else self.Y

    @property
    def sample_weight(self):
        return None if (self.weights == 1).all() else self.weights

    def estimator(self, library=dtrs, **params):
        rules = asdict(self.rules)
        if not self.rules.categorical_features:
            del rules["categorical_features"], rules["min_samples_category"]
        return getattr(library, f"DecisionTree{self.kind}")(**rules | params)

    def fit(self, tuning, **params):
        model = self.estimator(**{"n_jobs": 2} | params)
        with tuned(**tuning):
            return model.fit(self.X, self.y, sample_weight=self.sample_weight)


def one_of(kinds):
    return st.sampled_from(list(kinds)).map(kinds.get)


def class_labels(rng, score, count):
    """Return classes numbered from 0 without gaps, of uneven sizes."""
    edges = np.quantile(score, np.sort(rng.random(count - 1)))
    return np.unique(rng.permutation(count)[np.digitize(score, edges)], return_inverse=True)[1]


@st.composite
def problems(
    draw,
    criteria=CRITERIA,
    rows=(1, 70),
    features=(1, 4),
    columns=COLUMNS,
    missing_shares=(0, 0, 0, 0.1, 0.5, 0.95),
    weights=ORDINARY_WEIGHTS,
    targets=ORDINARY_TARGETS,
    classes=(2, 2, 3, 5, 20),
    outputs=(1, 1, 1, 2, 3),
    stopping_rules=STOPPING_RULES,
    levels=None,
    monotonic=False,
    **fixed_rules,
):
    """Draw a `Problem`. With `levels`, some columns are categories of that many levels."""
    rng = np.random.default_rng(draw(seeds))
    criterion = draw(st.sampled_from(criteria))
    # Hypothesis favours the low end of a range, so let the generator pick under a drawn cap.
    n = int(rng.integers(rows[0], rows[1] - draw(st.integers(0, rows[1] - rows[0])) // 2 + 1))
    width = draw(st.integers(*features))
    categorical = sorted(draw(st.sets(st.integers(0, width - 1), min_size=1))) if levels else []

    X, signal = np.empty((n, width)), np.zeros(n)
    for feature in range(width):
        if feature in categorical:
            count = draw(st.integers(*levels))
            X[:, feature] = rng.choice(count, n, p=rng.dirichlet(np.full(count, 2)))
        elif feature and rng.random() < 0.15:
            X[:, feature] = X[:, feature - 1] * rng.choice([-1, 1])  # Ties between features.
        else:
            X[:, feature] = draw(one_of(columns))(rng, n)
        X[rng.random(n) < draw(st.sampled_from(missing_shares)), feature] = np.nan
        rank = np.unique(X[:, feature], return_inverse=True)[1]
        signal += np.sin(rank / (rank.max() + 1) * rng.uniform(1, 12) + rng.uniform(0, 6))

    row_weights = draw(one_of(weights))(rng, n).astype(np.float64)
    row_weights[0] = row_weights[0] or 1.0

    strength, Y = draw(st.sampled_from([1, 0.3, 0, 10])), []
    for _ in range(1 if monotonic else draw(st.sampled_from(outputs))):
        score = (strength * signal + rng.normal(size=n)) / max(1, strength)
        if criterion in CLASSIFICATION:
            Y.append(class_labels(rng, score, 2 if monotonic else draw(st.sampled_from(classes))))
        elif criterion == "poisson":
            Y.append(np.maximum(draw(one_of(targets))(np.append(1, score[1:] + 1)), 0))
        else:
            Y.append(draw(one_of(targets))(score))

    names = rng.permutation(list(stopping_rules))[: draw(st.integers(0, 2))].tolist()
    rules = {name: draw(stopping_rules[name]) for name in names}
    rules |= {name: draw(strategy) for name, strategy in fixed_rules.items()}
    if monotonic:
        rules["monotonic_cst"] = [
            0 if feature in categorical else draw(st.sampled_from([1, -1, 0]))
            for feature in range(width)
        ]
    rules = Rules(criterion, categorical_features=categorical, **rules)
    return Problem(X, np.column_stack(Y), row_weights, rules)
