"""Too little memory is an exception, and never the end of the interpreter."""

import sys

import numpy as np
import pytest

import dtrs
from tests.support import run_child

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and sets RLIMIT_AS")

# Tries some work with more and more room, from none, until it succeeds.
CAPPED = """
import pickle, re, resource
from scipy import sparse
import dtrs._loading

def under_caps(work):
    refusals = 0
    for room in [0, 4, 16, 40, 64, 96, 128, 192, 256, 384, 512, 1024, 4096]:
        used = int(re.search(r"VmSize:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
        resource.setrlimit(resource.RLIMIT_AS, (used * 1024 + room * 2**20, -1))
        try:
            return work(), refusals
        except MemoryError:
            refusals += 1
        finally:
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    raise AssertionError("no room was enough")

X, y = noisy(400_000, 8)
"""


@linux_only
@pytest.mark.parametrize(
    "fit",
    [
        "dtrs.DecisionTreeRegressor().fit(X, y)",
        "dtrs.DecisionTreeRegressor(max_depth=2).fit(X, np.column_stack([y, y]))",
        "dtrs.DecisionTreeClassifier(max_depth=3).fit(sparse.csr_array(X * (X > 0)), y > 0)",
        "dtrs.C45Classifier(max_depth=3).fit(X, y > 0)",
        "dtrs.ExtraTreesRegressor(4, max_features=2, random_state=0).fit(X, y)",
        "dtrs.AdaBoostClassifier(n_estimators=2, random_state=0).fit(X, y > 0)",
        "dtrs.HistGradientBoostingClassifier(max_iter=1, random_state=0).fit(X, y.round())",
    ],
)
def test_work_under_a_cap_is_refused_or_right(fit, monkeypatch):
    # Without address space reserved in advance, every cap is felt.
    monkeypatch.setenv("MIMALLOC_ARENA_RESERVE", "0")
    run_child(
        CAPPED
        + f"""
model, refusals = under_caps(lambda: {fit})
assert refusals > 0
copy = under_caps(lambda: pickle.loads(pickle.dumps(model)))[0]
assert_array_equal(under_caps(lambda: copy.predict(X))[0], {fit}.predict(X))
"""
    )


def test_a_fit_that_no_machine_could_hold_is_refused():
    X = np.broadcast_to(np.float32(1), (1_000_000, 10_000_000))
    with pytest.raises(MemoryError, match=r"needs about \d+ MB"):
        dtrs.DecisionTreeRegressor().fit(X, np.arange(len(X)))


@linux_only
def test_too_many_levels_times_classes_are_refused():
    run_child(
        """
import resource, pytest
resource.setrlimit(resource.RLIMIT_AS, (12 * 2**30, -1))
y = np.arange(10**6) // 20
with pytest.raises(MemoryError, match=r"needs about \\d+ MB"):
    dtrs.DecisionTreeClassifier(max_depth=1, categorical_features=[0]).fit(y[:, np.newaxis], y)
"""
    )


@linux_only
def test_reading_a_tree_under_a_cap_never_panics():
    run_child("""
        import contextlib, resource
        X, y = noisy(6000, 2)
        tree = dtrs.DecisionTreeRegressor(n_jobs=1).fit(X, y)
        calls = [
            lambda: tree.to_text(3),
            lambda: tree.to_dot(3),
            lambda: tree.plot(max_depth=1),
            lambda: tree._model.tree.core.branches(),
            lambda: tree.feature_importances_,
            lambda: tree.predict_one([0.0, 0.0]),
        ]
        for call in calls:
            call()
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 30 * 2**20, resource.RLIM_INFINITY))
        held = []  # Each round leaves less room than the last.
        for _ in range(40):
            for call in calls:
                with contextlib.suppress(MemoryError):
                    held.append(call())
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        assert 0 < len(held) < 40 * len(calls)
    """)
