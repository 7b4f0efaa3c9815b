"""The report, as a browser shows and prints it."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import load_diabetes, load_digits
from sklearn.exceptions import NotFittedError

import dtrs
from tests.pictures.drawings import ODD_TEXTS, customers, odd_table

SECTIONS = ["scores", "tree", "segments", "gains", "importances", "pruning", "sql", "settings"]
A4_TEXT_WIDTH = 680  # In CSS pixels.


@cache
def campaign(**parameters):
    X, y = customers(3000)
    costs = {("left", "stayed"): 5}
    model = dtrs.DecisionTreeClassifier(max_leaf_nodes=12, costs=costs, **parameters)
    return model.fit(X[:2000], y[:2000]), (X[:2000], y[:2000]), (X[2000:], y[2000:])


def report_of(model, *arguments, **options):
    return lambda path: model.report(path, *arguments, **options)


def table(page, selector):
    """Return a table's cells, by the text that heads their row."""
    rows = page.eval_on_selector_all(
        f"{selector} tbody tr", "rows => rows.map(row => [...row.cells].map(c => c.innerText))"
    )
    return {first: rest for first, *rest in rows}


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_classifiers_scores_are_scikit_learns(browse, class_weight):
    model, *samples = campaign(class_weight=class_weight)
    page = browse(report_of(model, *samples[1], "left"))
    scores = table(page, ".scores")
    for column, (X, y) in enumerate(samples):
        predicted, chances = model.predict(X), model.predict_proba(X)[:, 0]
        matrix = metrics.confusion_matrix(y, predicted)
        assert {name: scores[name][column] for name in ("AUC", "Recall", "Accuracy")} == {
            "AUC": f"{metrics.roc_auc_score(y == 'left', chances):.3f}",
            "Recall": f"{metrics.recall_score(y, predicted, pos_label='left'):.1%}",
            "Accuracy": f"{metrics.accuracy_score(y, predicted):.1%}",
        }
        cost = (5 * matrix[0, 1] + matrix[1, 0]) / len(y)
        assert float(scores["Expected cost"][column]) == pytest.approx(cost, abs=1e-4)
        shown = table(page, f".matrices > :nth-child({column + 1})")
        assert list(shown.values()) == [[f"{count:,}" for count in row] for row in matrix]


def test_a_regressors_scores_are_scikit_learns(browse):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    model = dtrs.DecisionTreeRegressor(max_depth=3, criterion="absolute_error")
    page = browse(report_of(model.fit(X[:300], y[:300]), X[300:], y[300:]))
    scores = table(page, ".scores")
    assert scores["R²"][:2] == [f"{model.score(X[r], y[r]):.3f}" for r in np.s_[:300, 300:]]
    error = metrics.mean_absolute_error(y[300:], model.predict(X[300:]))
    assert float(scores["MAE"][1]) == pytest.approx(error, abs=0.01)
    assert page.title() == "Decision tree for target"


def test_the_parts_are_the_models(browse):
    model, _, held_out = campaign()
    page, segments = (
        browse(report_of(model, *held_out, dialect="duckdb")),
        model.segments(*held_out),
    )
    assert page.eval_on_selector_all("section", "found => found.map(e => e.id)") == SECTIONS
    assert page.text_content("pre") == model.to_sql("data", "duckdb")
    shown = table(page, ".segments")
    assert list(shown) == [f"#{node}" for node in segments["node"]]
    assert [cells[0] for cells in shown.values()] == segments["rule"]
    assert [cells[4].split()[1] for cells in shown.values()] == list(
        map(str, segments["holdout_n"])
    )
    assert set(shown) < set(page.locator("#tree .number").all_text_contents())
    importances = model.importances(*held_out)
    first = importances["feature"][np.argmax(importances["importance"])]
    assert page.locator("#importances .bar text").first.text_content() == first
    assert table(page, ".settings")["max_leaf_nodes"] == ["12"]
    assert page.locator("#gains .curve").count() == 2


def test_users_text_stays_text(browse):
    texts = [text.replace("\x00\ud800", "\r</pre>") for text in ODD_TEXTS]
    X, y = odd_table()
    X = X.replace(ODD_TEXTS[3], texts[3]).set_axis(texts, axis=1)
    y = pd.Series(y, name="</title></style>" + texts[0], dtype=object).replace(ODD_TEXTS[3], "x")
    model = dtrs.DecisionTreeClassifier(max_leaf_nodes=30, class_weight={texts[1]: 2}).fit(X, y)
    page = browse(report_of(model, X, y, texts[0], table=texts[1]))
    assert page.locator("script, img, [onerror]").count() == 0
    assert page.title() == page.inner_text("h1") == f"Decision tree for {y.name}"
    assert page.text_content("pre") == model.to_sql(texts[1])
    assert f"are “{texts[0]}”" in page.inner_text("header")
    assert overflow(page) <= 0


def test_it_fits_a_phone_and_paper(browse):
    model, _, held_out = campaign()
    page = browse(report_of(model, *held_out))
    page.set_viewport_size({"width": 390, "height": 800})
    assert overflow(page) <= 0
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    page.emulate_media(media="print")
    assert overflow(page) <= 0
    hidden = "found => found.filter(e => e.scrollHeight > e.clientHeight + 1).length"
    assert page.eval_on_selector_all("pre, figure, .scrolls", hidden) == 0
    pdf = page.pdf(format="A4", prefer_css_page_size=True)
    sizes = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", pdf)
    assert [float(width) > float(height) for width, height in sizes][:3] == [False, True, False]


@pytest.mark.parametrize("n_leaves", [19, 32])
def test_a_wide_tree_is_whole_in_parts_that_fit_a_page(browse, n_leaves):
    model = dtrs.DecisionTreeRegressor(max_leaf_nodes=n_leaves).fit(*load_diabetes(return_X_y=True))
    page = browse(report_of(model))
    widths = page.eval_on_selector_all("#tree svg", "all => all.map(e => e.viewBox.baseVal.width)")
    assert len(widths) > 1
    assert max(widths) <= 1920
    numbers = page.locator("#tree .number").all_text_contents()
    assert set(numbers) == {f"#{node}" for node in range(model.tree_.node_count)}
    assert len(numbers) == model.tree_.node_count + len(widths) - 1


def written(tmp_path, model, *arguments, **options):
    model.report(tmp_path / "report.html", *arguments, **options)
    return (tmp_path / "report.html").read_text("utf-8")


def test_it_warns_of_training_figures_and_of_a_sole_class(tmp_path):
    model = dtrs.DecisionTreeClassifier().fit([[0]] * 5 + [[1]] * 5, list("aaaaaaaabb"))
    page = written(tmp_path, model)
    assert "No rows were held out" in page
    assert "Every segment predicts “a”" in page
    assert "Every segment" not in written(tmp_path, campaign()[0])


def test_it_warns_of_training_rows_that_are_given_as_held_out(tmp_path):
    model, training, held_out = campaign()
    assert "match the training rows" in written(tmp_path, model, *training)
    assert "match the training rows" not in written(tmp_path, model, *held_out)


def test_it_lists_the_edits_since_the_fit(tmp_path):
    model, (X, y), held_out = campaign()
    edited = model.regrown(X, y, 0, "paid", True).pruned(nodes=[1]).rounded(X, y)
    edited.refitted(*held_out).pruned(max_leaves=3).save(tmp_path / "edited.dtrs")
    loaded = dtrs.load(tmp_path / "edited.dtrs")
    assert re.findall("<li>(.*?)</li>", written(tmp_path, loaded)) == [
        "Regrown from #0, on 2,000 rows, starting with a split chosen by hand of “paid”.",
        "Pruned below #1.",
        "Thresholds rounded, on 2,000 rows.",
        "Counts and values taken anew from 1,000 rows.",
        "Pruned to at most 3 leaves.",
    ]
    for unedited in (model, loaded.fit(X, y)):
        assert "after its fit" not in written(tmp_path, unedited)


def test_held_out_rows_may_be_few_or_have_a_new_class(tmp_path):
    model, _, (X, y) = campaign()
    assert "share of the impurity" in written(tmp_path, model, X[:1], y[:1])
    page = written(tmp_path, model, X, y.mask(X.paid, "moved"))
    assert "a new class" in page
    assert "when a column is shuffled" in page


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (dtrs.C45Classifier(), *customers()),
        (dtrs.ID3Classifier(max_depth=3), *customers()),
        (dtrs.DecisionTreeClassifier(), *load_digits(return_X_y=True)),
        (dtrs.DecisionTreeClassifier(), [[0], [1]], [True, True]),
        (dtrs.DecisionTreeRegressor(), [[0], [0]], [0, 0]),
        (dtrs.DecisionTreeRegressor(), [[0], [1], [2]], [-1e100, 0, 1e100]),
        (dtrs.DecisionTreeRegressor(), np.arange(600.0)[:, None], np.arange(600)),
    ],
)
def test_awkward_trees_have_no_undefined_figure(tmp_path, model, X, y):
    page = written(tmp_path, model.fit(X, y), X, y)
    assert not re.search(r"\b(nan|inf)\b", page.partition('id="sql"')[0])
    assert ("Not listed" in page) == (model.get_n_leaves() > 500)


def test_a_tree_without_a_query_has_the_reason(tmp_path):
    model = dtrs.DecisionTreeClassifier().fit(pd.DataFrame({"prediction": [0, 1]}), [0, 1])
    assert re.search("no query for this tree.*prediction", written(tmp_path, model))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "report.pdf"}, r"\.html"),
        ({"event": "gone"}, "'gone' is not a class"),
        ({"y": ["left"]}, "both X and y"),
        ({"dialect": "oracle"}, "oracle"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        campaign()[0].report(**{"path": "report.html"} | options)
    assert not list(tmp_path.iterdir())


def test_unfitted(tmp_path):
    with pytest.raises(NotFittedError):
        written(tmp_path, dtrs.DecisionTreeRegressor())
