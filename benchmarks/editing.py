"""How the time of segments, pictures, the report and edits grows with a tree's rows and leaves."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import dtrs
from benchmarks import workloads
from benchmarks.measure import best_time
from benchmarks.report import Row, at_most, duration
from benchmarks.run import Group
from benchmarks.trees import scaled

ROWS, ROWS_PER_LEAF, FACTOR = 1_000_000, 100, 4


@cache
def fitted(rows):
    X, y = workloads.dense(rows)
    leaves = max(2, rows // ROWS_PER_LEAF)
    return dtrs.DecisionTreeClassifier(max_leaf_nodes=leaves).fit(X, y), X, y


def against_a_quarter(call):
    def case(run):
        rows = scaled(ROWS, run.scale)
        problems = [fitted(rows), fitted(rows // FACTOR)]
        large, small = (best_time(lambda p=problem: call(*p), 0.5) for problem in problems)
        # A tree with more leaves is deeper too, and its rows fit the caches less well.
        yield Row(duration(large), "a quarter", duration(small), large / small, at_most(2 * FACTOR))

    return case


def write_report(tree, X, y):
    with TemporaryDirectory() as folder:
        tree.report(Path(folder, "report.html"), X, y)


GROUPS = {
    "edits": Group(
        "A million rows and 10,000 leaves, against a quarter of each. The result is the ratio.",
        {
            "edit-segments": against_a_quarter(lambda tree, X, y: tree.segments(X, y)),
            "edit-plot": against_a_quarter(lambda tree, X, y: tree.plot(event=1, layout="down")),
            "edit-gains": against_a_quarter(lambda tree, X, y: tree.plot_gains(None, X, y)),
            "edit-report": against_a_quarter(write_report),
            "edit-pruned": against_a_quarter(lambda tree, X, y: tree.pruned(nodes=[3, 100])),
            "edit-regrown": against_a_quarter(lambda tree, X, y: tree.regrown(X, y, 0, 1, 0.5)),
            "edit-regrown-feature": against_a_quarter(lambda tree, X, y: tree.regrown(X, y, 0, 1)),
            "edit-rounded": against_a_quarter(lambda tree, X, y: tree.rounded(X, y)),
            "edit-refitted": against_a_quarter(lambda tree, X, y: tree.refitted(X, y)),
        },
    )
}
