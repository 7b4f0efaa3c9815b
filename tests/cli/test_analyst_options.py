"""`--event`, `--cost`, `--layout` and `--report`, and the scores that go with them."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import dtrs
from dtrs.cli import _data


def loans(labels=("good", "bad"), rows=1500):
    """Return a table in which the second label is rare, and nowhere the likelier."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"months": rng.integers(6, 60, rows), "noise": rng.random(rows).round(3)})
    is_bad = rng.random(rows) < np.where(table.months > 40, 0.35, 0.03)
    return table.assign(risk=np.array(labels, object)[is_bad.astype(int)])


def figure(name, out):
    return float(re.search(rf"^{name} ([\d.]+)", out, re.MULTILINE)[1])


@pytest.fixture
def run(dtrs_command):
    Path("loans.csv").write_text(loans().to_csv(index=False))
    return dtrs_command


def test_a_remark_says_that_every_leaf_agrees_until_costs_part_them(run):
    remark = "Every leaf predicts the same class, 'good'"
    assert remark in run("fit loans.csv -t risk -o model").out
    assert remark in run("show model").out
    assert "Every leaf" not in run("fit loans.csv -t risk --cost bad:good=5 -o model").out
    assert dtrs.load("model").costs == {("bad", "good"): 5}


@pytest.mark.parametrize("algorithm", ["tree", "hist-gradient-boosting -s max_iter=5"])
def test_auc_lift_and_cost_are_right_over_batches(run, monkeypatch, algorithm):
    run(f"fit loans.csv -t risk --cost bad:good=5 -o model --holdout 0 -a {algorithm}")
    monkeypatch.setattr(_data, "_BATCH_CELLS", 600)
    table, model = loans(), dtrs.load("model")
    is_bad, chances = table.risk == "bad", model.predict_proba(table[["months", "noise"]])[:, 0]
    passed = model.predict(table[["months", "noise"]]) == "good"

    out = run("evaluate model loans.csv").out
    assert figure("AUC", out) == pytest.approx(metrics.roc_auc_score(is_bad, chances), abs=1e-4)
    tied_rates = is_bad.groupby(chances).transform("mean").to_numpy()
    top = tied_rates[np.argsort(-chances)[:150]].mean()
    assert figure("Lift", out) == pytest.approx(top / is_bad.mean(), abs=0.006)
    cost = (5 * (is_bad & passed) + (~is_bad & ~passed)).mean()
    assert figure("Expected cost", out) == pytest.approx(cost, abs=1e-4)
    assert f"cheapest class: {min(5 * is_bad.mean(), 1 - is_bad.mean()):.4f}" in out

    out = run("evaluate model loans.csv --cost bad:good=2 --cost good:bad=0 --event good").out
    assert figure("Expected cost", out) == pytest.approx(2 * (is_bad & passed).mean(), abs=1e-4)
    assert "of all 'good'" in out


def test_no_cost_is_quoted_unless_one_is_given(run):
    out = run("fit loans.csv -t risk").out
    assert 0.7 < figure("AUC", out) < 0.9
    assert "Expected cost" not in out


@pytest.mark.parametrize(
    ("labels", "cost", "event"),
    [
        (("<=50K", ">50K"), ">50K:<=50K=5", ">50K"),
        (("a:b", "c:d"), "c:d:a:b=5", "c:d"),
        ((0, 1), "1:0=5", "1.0"),
        ((False, True), "true:False=5", "TRUE"),
    ],
)
def test_classes_are_found_as_the_file_spells_them(dtrs_command, labels, cost, event):
    line = f"fit data.csv -t risk -o model --cost {cost} --event {event}"
    out = dtrs_command(line, data=loans(labels).to_csv(index=False)).out
    assert dtrs.load("model").costs == {labels[::-1]: 5}
    assert f"rate of {labels[1]!r}" in out


def test_a_class_of_one_row_can_be_priced_and_ranked(dtrs_command):
    table = loans(rows=100)
    table.loc[0, "risk"] = "fraud"
    line = "fit data.csv -t risk --cost fraud:good=9 --event fraud -s ccp_alpha=0.01"
    assert "Expected cost" in dtrs_command(line, data=table.to_csv(index=False)).out


def test_the_event_shades_the_picture(run):
    run("fit loans.csv -t risk -o model --event bad --plot tree.svg --layout down --holdout 0")
    expected = dtrs.load("model").plot(event="bad", layout="down", title="risk").to_svg()
    assert Path("tree.svg").read_text("utf-8") == expected


def test_fit_reports_the_saved_tree_on_rows_that_it_did_not_see(run):
    outcome = run("fit loans.csv -t risk -o model --cost bad:good=5 --report report.html")
    page, model = unescape(Path("report.html").read_text("utf-8")), dtrs.load("model")
    assert "300 rows stay out of the model" in outcome.err
    assert model.tree_.n_node_samples[0] == 1200
    assert model.to_sql("data") in page
    assert "checked on 300 held-out rows" in page
    reported = float(re.search(r"AUC</th><td>[\d.]+</td><td>([\d.]+)", page)[1])
    assert reported == pytest.approx(figure("AUC", outcome.out), abs=6e-4)


def test_other_reports(run):
    run("fit loans.csv -t months -o model --holdout 0 --report all.html")
    run("show model --report shown.html")
    run("evaluate model loans.csv --report later.html")
    for name in ("all.html", "shown.html"):
        assert re.search(
            "1,500 training rows.*No rows were held out", Path(name).read_text("utf-8")
        )
    assert "checked on 1,500 held-out rows" in Path("later.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-t risk --event Bad", "'Bad' is not a class. The classes are 'bad', 'good'"),
        ("-t risk --cost bad:fine=5", "'fine', which is not a class"),
        ("-t risk --cost bad=5", "ACTUAL:PREDICTED=N"),
        ("-t risk --cost bad:good=-1", "'bad:good=-1' must end in a number that is 0 or more"),
        ("-t risk --cost bad:good=nan", "0 or more"),
        ("-t risk --cost bad:good=1 --cost bad:good=2", "twice"),
        ("-t risk --cost bad:good=5 -a adaboost", "adaboost takes no --cost"),
        ("-t months --event 6", "--event is for classes"),
        ("-t months --cost 6:7=1", "--cost is for classes"),
        ("-t risk --report report.pdf", "ends in .html"),
        ("-t risk --report report.html -a random-forest", "--report is for a single tree"),
        ("-t risk --report same.html --plot same.html", "a file of its own"),
        ("-t risk --report loans.csv", "would be overwritten"),
        ("-t risk --layout down", "needs --plot"),
    ],
)
def test_bad_options_are_named_before_any_fit(run, options, message):
    errors = run(f"fit loans.csv {options}", status=1).err
    assert message in errors
    assert "Fitting" not in errors
