import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

import dtrs
from dtrs._show.pictures.colours import CLASSES
from tests.pictures.drawings import (
    GALLERY,
    SVG,
    cards,
    chain,
    customers,
    drawn,
    example,
    find,
    labels,
    nodes,
    notes,
    overlaps,
    parse,
    text_boxes,
    texts,
)


def stump(column, y, **options):
    model = dtrs.DecisionTreeClassifier(max_depth=1, min_samples_category=1)
    return model.fit(pd.DataFrame({"x": column}), y).plot(**options)


def outlined(picture):
    return {n for n, node in nodes(picture).items() if not find(node, "card")[0].get("opacity")}


@pytest.mark.parametrize("name", GALLERY)
def test_no_text_overlaps_or_leaves_the_picture(name):
    picture = example(name)
    boxes = np.array(list(text_boxes(parse(picture))))
    assert overlaps(boxes) == []
    assert boxes.min() >= 0
    assert (boxes[:, 2:] <= [picture.width, picture.height]).all()
    assert not re.search(r'="[^"]*\b(nan|inf)\b', picture.to_svg())


def test_cards_and_branches_say_what_the_tree_does():
    picture = stump([1.0] * 8047 + [2.0] * 10, ["stay"] * 7484 + ["go"] * 573)
    assert cards(picture) == {
        0: ["x", "8,057 rows"],
        1: ["stay", "93% of 8,047"],
        2: ["go", "100% of 10"],
    }
    assert labels(picture) == {1: "≤ 1", 2: "> 1"}


def test_only_a_pure_leaf_is_100_percent():
    assert cards(stump([0] * 1000, [0] * 999 + [1]))[0] == ["0", ">99% of 1,000"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([np.nan, 1.0], ["not missing", "missing"]),
        ([False, True], ["False", "True"]),
        ([2010, 2011], ["≤ 2010", "> 2010"]),
        ([1 / 3, 1 / 2], ["≤ 0.4167", "> 0.4167"]),
        ([2**60, 2**60 + 1], [f"≤ {2**60}", f"> {2**60}"]),
        (["a, b", "c"], ['"a, b"', 'other than "a, b"']),
        (["missing", "other"], ['"missing"', 'other than "missing"']),
        (
            pd.to_datetime(["2024-02-28", "2024-02-29"]),
            ["up to 2024-02-28", "after 2024-02-28"],
        ),
        (pd.to_timedelta([61, 62], "s").as_unit("us"), ["≤ 0:01:01", "> 0:01:01"]),
    ],
)
def test_conditions_are_in_the_users_values(values, expected):
    assert list(labels(stump(values, [0, 1])).values()) == expected


def test_rounding_keeps_thresholds_apart_and_the_hint_is_exact():
    model = dtrs.DecisionTreeClassifier().fit(1 + np.arange(4)[:, None] / 3e7, [0, 1, 0, 1])
    picture = model.plot()
    assert len({label.split()[1] for label in labels(picture).values()}) == 3
    hint = nodes(picture)[1].find(f"{SVG}title").text
    assert float(re.search(r"<= (\S+)", hint)[1]) == model.tree_.threshold[0]


@pytest.mark.parametrize(
    ("few", "expected"),
    [
        (2, {"c00, c01", "all but c00, c01"}),
        (6, {"c00, c01, c02, c03, c04, c05", "any other"}),
    ],
)
def test_a_long_set_is_stated_by_its_shorter_side(few, expected):
    picture = stump([f"c{n:02}" for n in range(90)], np.arange(90) < few)
    assert set(labels(picture).values()) == expected


def test_gaps_are_mentioned_only_where_training_had_some():
    picture = stump([1.5] * 5 + [np.nan] * 5 + [2.0] * 5, [0] * 10 + [1] * 5)
    assert labels(picture) == {1: "≤ 1.75 or missing", 2: "> 1.75"}


def test_a_saved_tree_names_its_untested_levels_only_from_given_rows():
    X = pd.DataFrame({"x": list("abc") * 10})
    model = dtrs.DecisionTreeClassifier().fit(X, X.x == "a")
    saved = pickle.loads(pickle.dumps(model))
    assert set(labels(model.plot()).values()) == {"a", "b, c"}
    assert set(labels(saved.plot(X=X)).values()) == {"a", "b, c"}
    assert set(labels(saved.plot()).values()) == {"a", "other than a"}
    assert set(labels(saved.plot(highlight={"x": "b"})).values()) == {"a", "other than a"}


def test_many_ordered_levels_are_a_span():
    names = [f"c{n:02}" for n in range(90)]
    picture = stump(pd.Categorical(names, ordered=True), np.arange(90) < 40)
    assert labels(picture) == {1: "c00 to c39", 2: "c40 to c89"}


def test_a_set_too_long_to_list_counts_the_rest():
    picture = stump([f"c{n:02}" for n in range(90)], np.arange(90) < 40)
    listed = next(label for label in labels(picture).values() if "more" in label)
    assert listed.count("c") + int(re.search(r"and (\d+) more", listed)[1]) == 40


def test_a_set_leaves_out_levels_that_cannot_reach_it():
    X = pd.DataFrame({"x": list("aaaabbc")})
    model = dtrs.DecisionTreeClassifier(min_samples_category=1).fit(X, X.x)
    assert sorted(labels(model.plot()).values()) == [
        "a",
        "b",
        "b, c",
        "c",
    ]


def test_branches_are_as_wide_as_their_rows_and_striped_by_class():
    model = dtrs.DecisionTreeClassifier(max_depth=2).fit(*load_iris(return_X_y=True))
    branches = find(parse(model.plot()), "branch")
    assert len(branches) == 4
    for branch in branches:
        node = int(branch.get("data-node"))
        counts = model.tree_.value[node, 0] * model.tree_.n_node_samples[node]
        widths = [float(s.get("data-lower")) - float(s.get("data-upper")) for s in branch]
        assert widths == pytest.approx(counts[counts > 0] / 3, abs=0.02)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_histograms_put_each_nodes_rows_on_the_right_side_of_the_cut(container):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = X.sum(axis=1) > 0
    model = dtrs.DecisionTreeClassifier(max_leaf_nodes=6).fit(container(X), y)
    shown, tree = nodes(model.plot(X=container(X), y=y)), model.tree_
    for node in np.flatnonzero(tree.children_left > 0):
        (histogram,) = find(shown[node], "histogram")
        cut = float(find(histogram, "cut")[0].get("x1"))
        bars = [(float(b.get("x")), float(b.get("height"))) for b in histogram.iter(f"{SVG}rect")]
        left = sum(height for x, height in bars if x < cut) / sum(height for _, height in bars)
        rows = tree.n_node_samples
        assert left == pytest.approx(rows[tree.children_left[node]] / rows[node], abs=0.01)


STEPS = np.arange(60)
COLUMNS = {
    "date": pl.Series(STEPS + 19_000).cast(pl.Date),
    "time": pl.Series(STEPS * 10**12).cast(pl.Time),
    "nanoseconds": pl.Series(STEPS + 17 * 10**17).cast(pl.Datetime("ns", "Asia/Tokyo")),
    "duration": pl.Series(STEPS - 30).cast(pl.Duration("ns")),
    "decimal": pl.Series(STEPS / 8).cast(pl.Decimal(20, 3)),
    "large": pl.Series(STEPS + 2**62),
    "spread": pl.Series((STEPS - 30) * 2**58),
    "tiny": pl.Series(STEPS * 5e-324),
    "close": pl.Series(1 + STEPS * 2.0**-52),
    "enum": pl.Series(STEPS.astype(str)).cast(pl.Enum(STEPS.astype(str).tolist())),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", COLUMNS)
def test_every_kind_of_column_has_distinct_labels_and_marked_cuts(kind):
    X, y = pl.concat([COLUMNS[kind], COLUMNS[kind].clear(5)]).to_frame("x"), np.arange(65) // 17
    picture = drawn(dtrs.DecisionTreeClassifier(), X, y, highlight=X[20])
    assert len(set(labels(picture).values())) == 6
    assert len(find(parse(picture), "cut")) == 3
    assert overlaps(list(text_boxes(parse(picture)))) == []


def test_histograms_of_other_rows_may_be_empty_and_have_new_classes():
    X, y = customers()
    picture = dtrs.DecisionTreeClassifier(max_depth=4).fit(X, y).plot(X=X[:1], y=["new"])
    filled = [h for h in find(parse(picture), "histogram") if h.find(f"{SVG}rect") is not None]
    assert len(filled) == 4


@pytest.mark.parametrize(
    "form",
    [
        lambda X: 7,
        lambda X: 7 - len(X),
        lambda X: X.iloc[7],
        lambda X: X.iloc[[7]],
        lambda X: X.iloc[7, ::-1].to_dict(),
        lambda X: list(X.iloc[7]),
    ],
)
def test_a_rows_path_is_highlighted_below_the_cut_too(form):
    X, y = customers()
    model = dtrs.DecisionTreeClassifier().fit(X, y)
    picture = model.plot(X=X, highlight=form(X))
    assert outlined(picture) == set(model.decision_path(X.iloc[[7]]).indices)
    assert f"leads to {y[7]}" in notes(picture)


def test_c45_says_that_it_blends():
    assert "takes every branch" in notes(example("c45"))
    assert "every branch" not in notes(dtrs.C45Classifier().fit(*load_iris(return_X_y=True)).plot())
    share = (customers()[1] == "stayed").mean()
    assert f"which gives stayed ({share:.0%})" in notes(example("c45"))
    assert outlined(example("c45")) == {0}
    assert not any("missing" in label for label in labels(example("c45")).values())


def test_a_huge_tree_is_cut_and_says_so():
    rng = np.random.default_rng(0)
    model = dtrs.DecisionTreeRegressor().fit(X := rng.random((30_000, 2)), X.sum(axis=1))
    picture = model.plot()
    assert "Cut at depth 4: showing 31 of 59,999 nodes" in notes(picture)
    piles = [card[-1] for card in cards(picture).values() if card[-1].endswith("leaves")]
    assert sum(int(re.sub(r"\D", "", pile)) for pile in piles) == 30_000
    assert 2000 <= picture.to_html().count('class="node"') <= 2001


def test_a_node_with_hundreds_of_branches_shows_the_largest():
    assert "276 smaller branches left out" in cards(example("wide"))[0]


def test_very_deep_trees_need_no_recursion():
    model, X = chain(1500)
    assert "Cut at depth 5" in notes(model.plot(X=X))
    assert "Cut at depth 16" in notes(model.plot(highlight=X[750]))
    assert len(nodes(model.plot(max_depth=1500))) == 3001


@pytest.mark.parametrize(("depth", "count"), [(0, 1), (1, 3), (2, 5)])
def test_max_depth_holds_in_the_page_too(depth, count):
    picture = chain(9)[0].plot(max_depth=depth)
    assert len(nodes(picture)) == picture.to_html().count('class="node"') == count


def test_users_text_stays_text():
    root = parse(example("odd-id3"))
    tags = {element.tag.removeprefix(SVG) for element in root.iter()}
    assert tags == {"svg", "g", "rect", "line", "path", "text", "title"}
    for text in ["<script>window.ran = 1</script>", r"two\nlines\x00\ud800", "العمر بالسنوات"]:
        assert text in texts(root)


def test_names_and_title():
    X, y = load_iris(return_X_y=True)
    model = dtrs.DecisionTreeClassifier(max_depth=1).fit(X, y)
    named = model.plot(title="Irises", feature_names=list("abcd"), class_names=list("PQR"))
    assert [card[0] for card in cards(named).values()] == ["c", "P", "Q"]
    assert notes(named).startswith("Irises")
    assert cards(model.plot(class_names={1: "Q"}))[2][0] == "Q"
    assert cards(model.plot(X=X, y=pd.Series(y, name="kind")))[1][0] == "kind = 0"


def test_regression_leaves_show_the_digits_that_differ():
    picture = drawn(dtrs.DecisionTreeRegressor(), [[0], [1]], [1e6 + 0.25, 1e6 + 0.5])
    assert cards(picture)[1] == ["1,000,000.25", "1 row"]


def test_weights_are_declared():
    model = dtrs.DecisionTreeClassifier()
    assert "weighted" not in notes(model.fit([[0], [1]], [0, 1]).plot())
    assert "weighted" in notes(model.fit([[0], [1]], [0, 1], [0.5, 1.5]).plot())


@pytest.mark.parametrize(
    "ensemble",
    [dtrs.RandomForestClassifier, dtrs.AdaBoostClassifier, dtrs.GradientBoostingClassifier],
)
def test_members_of_ensembles_have_real_names(ensemble):
    X, y = customers()
    member = ensemble(n_estimators=2, random_state=0).fit(X, y).estimators_[1]
    member = member[0] if isinstance(member, np.ndarray) else member
    assert cards(member.plot(X=X))[0][0] == X.columns[member.tree_.feature[0]]


def test_colours_differ_without_red_or_green_cones():
    # Viénot, Brettel and Mollon's projections of linear RGB.
    protan = [[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]]
    deutan = [[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]]
    linear = (np.array([list(bytes.fromhex(colour[1:])) for colour in CLASSES]) / 255) ** 2.2
    for projection in (protan, deutan):
        seen = 255 * (linear @ np.transpose(projection)).clip(0, 1) ** (1 / 2.2)
        distances = np.linalg.norm(seen[:, None] - seen, axis=2)
        assert distances[np.triu_indices(len(seen), 1)].min() > 35


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "tree.pdf"}, r"\.svg, \.png or \.html"),
        ({"y": [0, 1]}, "needs X"),
        ({"X": [[0], [1]], "y": [0]}, "has 1 for 2 rows"),
        ({"max_depth": -1}, "max_depth"),
        ({"highlight": 0}, "needs X"),
        ({"X": [[0]], "highlight": 1}, "beyond the 1 rows"),
        ({"highlight": np.zeros((2, 1))}, "one row"),
        ({"feature_names": ["a", "b"]}, "list of 1 names"),
        ({"class_names": "ab"}, "list of 2 names"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        chain(1)[0].plot(**options)


@pytest.mark.parametrize("method", ["plot", "plot_pruning", "plot_importances"])
def test_unfitted(method):
    with pytest.raises(NotFittedError):
        getattr(dtrs.DecisionTreeClassifier(), method)()
