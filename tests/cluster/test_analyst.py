"""A tree from a cluster reads, reports and is edited as one from memory."""

import dask.dataframe as dd
import numpy as np
import pytest

import dtrs
import dtrs.dask
from tests.learners.editing import COSTS, customers


@pytest.mark.usefixtures("client", "small_messages")
def test_segments_edits_and_reports(tmp_path):
    X, score = customers(rows=3000)
    X.loc[2999, "age"] = np.nan  # Only the last block has a gap here.
    X["age"] = X["age"].astype(float)
    score = score + (X.joined > "2021") * 0.8
    y = np.where(score > 2.2, "yes", "no")
    params = {"max_depth": 4, "costs": COSTS, "class_weight": {"no": 2}}
    local = dtrs.DecisionTreeClassifier(**params).fit(X, y)
    tree = dtrs.dask.DecisionTreeClassifier(**params).fit(dd.from_pandas(X, npartitions=3), y)
    assert tree.segments()["rule"] == local.segments()["rule"]
    assert list(tree.segments()["events"]) == list(local.segments()["events"])

    tree, local = (
        model.pruned(nodes=[1]).regrown(X, y, 1, "job").rounded(X, y).refitted(X, y)
        for model in (tree, local)
    )
    assert tree.to_text() == local.to_text()
    tree.report(tmp_path / "dask.html", X, y)
    local.report(tmp_path / "local.html", X, y)
    assert (tmp_path / "dask.html").read_bytes() == (tmp_path / "local.html").read_bytes()
