"""Text, DOT and dicts."""

import io
import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import dtrs
from dtrs.tree import export_graphviz, export_text
from tests.reading.helpers import HOSTILE, TREES, chain, customers, hostile_table
from tests.support import classifier, column, regressor

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot")

X, Y = column([1, 2, 3, 4, 5, 6]), list("aaabbc")


def drawn(dot):
    """Return the text of each node and branch, as Graphviz draws it."""
    svg = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    groups = ElementTree.fromstring(svg.stdout).iterfind(".//{*}g/{*}g")
    return ["".join(text.text for text in group.iterfind("{*}text")) for group in groups]


def follow(node, row):
    """Apply a tree's dict as written; None if the row is blended."""

    def passes(condition, value):
        operator = condition["operator"]
        if pd.isna(value):
            return condition["missing"] == "included"
        if "categories" in condition:
            return (value in condition["categories"]) == (operator == "in")
        if "threshold" in condition:
            limit = condition["threshold"]
            limit = pd.Timestamp(limit) if isinstance(limit, str) else limit
            return (value <= limit) == (operator == "<=")
        return operator == "any"

    while node and node["children"]:
        taken = [c for c in node["children"] if passes(c["condition"], row[node["feature"]])]
        (node,) = taken or [None]
    return node and node["prediction"]


@pytest.mark.parametrize("name", TREES)
def test_the_dict_applied_as_written_is_the_model(name):
    model = clone(TREES[name]).fit(*customers(0))
    root = json.loads(json.dumps(model.to_dict()))
    assert root == model.to_dict()
    rows, _ = customers(1)
    rows.loc[:20, "plan"] = "unseen"
    answers = np.array([follow(root, row) for row in rows.to_dict("records")])
    unblended = answers != None  # noqa: E711
    assert unblended.sum() > 150 if name == "c45" else unblended.all()
    assert answers[unblended].tolist() == model.predict(rows)[unblended].tolist()


def test_a_whole_dict():
    root = classifier(max_depth=1).fit(X, Y).to_dict()
    assert (root["classes"], root["feature"], root["n"]) == (list("abc"), "x[0]", 6)
    assert root["children"][0] == {
        "node": 1,
        "n": 3,
        "weight": 3.0,
        "impurity": 0.0,
        "prediction": "a",
        "probabilities": [1.0, 0.0, 0.0],
        "rates": [1.0, 0.0, 0.0],
        "condition": {
            "text": "x[0] <= 3.5",
            "operator": "<=",
            "missing": "excluded",
            "threshold": 3.5,
        },
        "children": [],
    }


def test_text_can_stop_at_a_depth():
    assert classifier().fit(X, Y).to_text(max_depth=1).splitlines()[2:] == [
        "else:",
        "    ...  # more tests, on 3 rows",
    ]


def test_a_leaf_is_said_to_be_pure_only_if_it_is():
    assert ">99% of 301 rows" in classifier().fit(np.zeros((301, 1)), [0] * 300 + [1]).to_text()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 0},
        {"spacing": 1, "decimals": 4, "show_weights": True},
        {"feature_names": np.array(["width"]), "class_names": ["x", "y", "z"]},
    ],
)
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_export_text_is_scikit_learns_but_for_missing_values(task, options):
    y = [0, 0, 0, 5, 5, 7]
    ours, theirs = (getattr(m, f"DecisionTree{task}")().fit(X, y) for m in (dtrs, sklearn.tree))
    lines = [line.split(" or ")[0] for line in export_text(ours, **options).split("\n")]
    assert lines == sklearn.tree.export_text(theirs, **options).split("\n")


def test_export_text_never_rounds_a_threshold():
    text = export_text(regressor().fit(column([0.001, 0.002]), [0, 1 / 3]))
    assert text.splitlines()[2:] == [
        "|--- feature_0 >  0.0015 or feature_0 is missing",
        "|   |--- value: [0.33]",
    ]


def test_export_text_says_where_rows_are_blended():
    text = export_text(dtrs.C45Classifier().fit(X, Y))
    assert text.startswith("|--- feature_0 is missing\n|   |--- blend")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, r'0 [label="x[0] <= 3.5\ngini = 0.611\nsamples = 6\nvalue = [3, 2, 1]"] ;'),
        ({"label": "none", "impurity": False}, r'0 [label="x[0] <= 3.5\n6\n[3, 2, 1]"] ;'),
        ({"label": "root", "node_ids": True}, r'1 [label="#1\n0.0\n3\n[3, 0, 0]"] ;'),
        ({"proportion": True, "precision": 1}, r"samples = 50.0%\nvalue = [0, 0.7, 0.3]"),
        ({"class_names": True}, r'\nclass = b"'),
        ({"class_names": np.array(["x", "y", "z"])}, r'\nclass = y"'),
        ({"feature_names": ["width"], "special_characters": True}, "<width &le; 3.5<br/>"),
        ({"max_depth": 0}, '2 [label="(...)"] ;\n}'),
        ({"filled": True}, 'fillcolor="#66aad1"'),
        ({"rounded": True}, 'style="rounded"'),
        ({"rotate": True}, "rankdir=LR"),
        ({"leaves_parallel": True}, "{rank=same ; 1; 3; 4}"),
        ({"fontname": "Times"}, 'edge [fontname="Times"]'),
    ],
)
def test_each_option_of_export_graphviz(options, expected):
    model = classifier().fit(X, Y)
    assert expected in export_graphviz(model, **options)
    assert not options or expected not in export_graphviz(model)


def test_export_graphviz_writes_files(tmp_path):
    model, stream = classifier().fit(*hostile_table()), io.StringIO()
    assert export_graphviz(model, stream) is export_graphviz(model, tmp_path / "tree.dot") is None
    assert stream.getvalue() == (tmp_path / "tree.dot").read_text("utf-8") == export_graphviz(model)


def test_only_export_graphviz_rounds_and_never_to_zero():
    model = regressor().fit(column([0, 2.46913578e-7]), [0, 1])
    assert "<= 1.23456789e-07" in model.to_dot()
    assert "<= 1.23e-07" in export_graphviz(model)


@needs_graphviz
@pytest.mark.parametrize("name", TREES)
def test_graphviz_draws_every_node_and_branch(name):
    model = clone(TREES[name]).set_params(max_depth=3).fit(*customers(0))
    for dot in (model.to_dot(), export_graphviz(model, filled=True, special_characters=True)):
        assert len(drawn(dot)) == 2 * model.tree_.node_count - 1


@needs_graphviz
@pytest.mark.parametrize("markup", [None, False, True])
def test_users_text_stays_text_in_graphviz(markup):
    table, y = hostile_table()
    model = dtrs.ID3Classifier().fit(table, y)
    dot = model.to_dot() if markup is None else export_graphviz(model, special_characters=markup)
    texts = drawn(dot)
    assert texts[0].startswith(table.columns[0])
    assert set(map(repr, HOSTILE)) <= {text.removesuffix(" or missing") for text in texts}


@needs_graphviz
def test_graphviz_takes_a_huge_set_of_categories():
    table = pd.DataFrame({"id": [f"customer{number:05}" for number in range(2400)]})
    model = classifier(min_samples_category=1).fit(table, np.arange(2400) % 2)
    assert max(text.count("customer") for text in drawn(model.to_dot())) == 1200


def test_users_text_cannot_break_lines_or_colour_a_terminal():
    model = dtrs.ID3Classifier().fit(*hostile_table())
    for text in (model.to_text(), export_text(model), model.to_dot()):
        assert all(line.isprintable() for line in text.split("\n"))
        assert "日本語" in text


def test_a_tree_thousands_of_levels_deep():
    model, _ = chain(2000)
    assert model.to_text().count("predict") == 2001
    assert export_text(model, max_depth=None).count("class") == 2001
    assert "truncated branch of depth 1990" in export_text(model)
    assert model.to_dot().count("->") == export_graphviz(model).count("->") == 4000
    node, depth = model.to_dict(), 0
    while node["children"]:
        node, depth = max(node["children"], key=lambda child: child["n"]), depth + 1
    assert depth == 2000


@pytest.mark.parametrize("make", [classifier, regressor])
def test_several_outputs(make):
    model = make().fit([[0], [1]], [[1, 5], [2, 5]])
    assert model.to_dict()["children"][1]["prediction"] == [2, 5]
    assert r'label="2, 5\n' in model.to_dot()
    assert export_text(model, decimals=0).rstrip("]\n").endswith("2, 5")
    assert export_graphviz(model, filled=True).count("fillcolor") == 3


@pytest.mark.parametrize("export", [export_text, export_graphviz])
def test_bad_arguments(export):
    with pytest.raises(NotFittedError):
        export(classifier())
    with pytest.raises(ValueError, match="decision_tree"):
        export(dtrs.RandomForestClassifier(1).fit(X, Y))
    for name, value in {"feature_names": ["a", "b"], "class_names": ["a"], "max_depth": -1}.items():
        with pytest.raises(ValueError, match=name):
            export(classifier().fit(X, Y), **{name: value})
