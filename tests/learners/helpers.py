"""Tables for the learners' tests, and a tree as nested lists."""

import numpy as np
import pandas as pd
import pytest

import dtrs

LEARNERS = [dtrs.ID3Classifier, dtrs.C45Classifier]
every_learner = pytest.mark.parametrize("cls", LEARNERS)


def play_tennis():
    """Return Quinlan's fourteen days."""
    words = {
        "Outlook": ("SSORRROSSRSOOR", ["Sunny", "Overcast", "Rain"]),
        "Temperature": ("HHHMCCCMCMMMHM", ["Hot", "Mild", "Cool"]),
        "Humidity": ("HHHHNNNHNNNHNH", ["High", "Normal"]),
        "Wind": ("WSWWWSSWWWSSWS", ["Weak", "Strong"]),
        "Play": ("NNYYYNYNYYYYYN", ["No", "Yes"]),
    }
    table = pd.DataFrame(
        {
            name: [next(word for word in full if word[0] == letter) for letter in letters]
            for name, (letters, full) in words.items()
        }
    )
    return table, table.pop("Play")


def mixed_table(seed, rows, levels=(0, 0, 3, 5), classes=3, gaps=0.0):
    """Return a frame with a column for each of `levels`, where 0 is numeric, and noisy labels."""
    rng = np.random.default_rng(seed)
    columns, score = {}, rng.normal(size=rows) * rng.choice([0.2, 1.0])
    for index, count in enumerate(levels):
        size = count or int(rng.choice([3, 12, 1000]))
        # Skewed, so that some levels are rare or absent.
        codes = (rng.random(rows) ** 2 * size).astype(int)
        score += rng.normal(size=size)[codes] if count else np.sin(codes * 5 / size)
        absent = rng.random(rows) < gaps * rng.choice([0, 1, 1])
        absent[0] = False
        columns[f"c{index}"] = (
            pd.Categorical.from_codes(np.where(absent, -1, codes), [f"v{k}" for k in range(count)])
            if count
            else np.where(absent, np.nan, codes / 4)
        )
    labels = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)
    return pd.DataFrame(columns), np.unique(labels, return_inverse=True)[1]


def preorder(model):
    """List each node's feature, threshold, number of children and class weights."""
    tree, branches = model.tree_, model._model.tree.core.branches()
    weights = tree.value[:, 0] * tree.weighted_n_node_samples[:, np.newaxis]
    for node, ways in enumerate(branches):
        feature, kind, threshold = ways[0][1][:3] if ways else (None, None, None)
        cut = {"<=": threshold, "any": np.inf}.get(kind)
        yield feature, cut, len(ways), weights[node]


def assert_same_nodes(actual, expected):
    actual, expected = list(actual), list(expected)
    assert [node[:3] for node in actual] == [node[:3] for node in expected]
    weights = ([node[3] for node in nodes] for nodes in (actual, expected))
    np.testing.assert_allclose(*weights, rtol=1e-9, atol=1e-9)
