"""What each command prints and writes."""

import csv
import gzip
import json
import runpy
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import dtrs
from benchmarks.tables import DATA
from dtrs.cli import _data
from dtrs.cli._options import ALGORITHMS
from tests.cli.conftest import HEADER, orders, records
from tests.serving.models import table, target
from tests.shared_data import needs_shared

LABELS = [row[-1] for row in orders()]


def test_fit_prints_a_pruned_tree_and_its_held_out_score(dtrs_command):
    out = dtrs_command("fit orders.csv --target CHURN -o model --plot tree.svg").out
    model = dtrs.load("model")
    assert model.ccp_alpha == "cv-1se"
    assert model.to_text() in out
    for part in ("cross-validation over all 200 rows", "Confusion matrix", "F1", "Top features"):
        assert part in out
    assert ">churn</text>" in Path("tree.svg").read_text()


def test_fit_says_whether_it_kept_the_searched_tree(dtrs_command):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=list("abcd"))
    data = table.assign(y=np.where(table.a * table.b > 0, "same", "other")).to_csv(index=False)
    command = "fit data.csv -t y -a optimized-tree -s max_depth=2 --holdout 0"
    out = dtrs_command(command, data=data).out
    assert "OptimizedTreeClassifier for y: 4 leaves" in out
    assert "below the greedy tree's in cross-validation" in out


def test_the_score_is_on_rows_that_the_model_did_not_see(dtrs_command):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["x", "y"])
    out = dtrs_command("fit data.csv -t y -s ccp_alpha=0 --holdout 0.25", data=noise.to_csv()).out
    assert "on 100 rows" in out
    assert "R\u00b2 -" in out


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm(dtrs_command, algorithm):
    dtrs_command(f"fit orders.csv -t churn -a {algorithm} -o model --holdout 0 --drop city,visits")
    model = dtrs.load("model")
    assert type(model).__name__ == ALGORITHMS[algorithm] + "Classifier"
    assert model.feature_names_in_.tolist() == ["code", "signup", "amount", "member"]
    assert type(model).__name__ in dtrs_command("show model").out


@pytest.mark.parametrize(
    ("arguments", "task"),
    [
        ("-t amount", "Regressor"),
        ("-t visits", "Regressor"),
        ("-t member", "Classifier"),
        ("-t code", "Classifier"),
    ],
)
def test_the_task_is_inferred(dtrs_command, arguments, task):
    assert dtrs_command(f"fit orders.csv {arguments} -o model").out.startswith(
        f"DecisionTree{task}"
    )
    assert "Score on" in dtrs_command("evaluate model orders.csv").out


def test_scores_are_scikit_learns(dtrs_command, monkeypatch):
    monkeypatch.setattr(_data, "_BATCH_CELLS", 300)
    frame = pd.DataFrame(orders(), columns=HEADER)
    dtrs_command("fit orders.csv -t amount -o model -s max_depth=2 -s ccp_alpha=0")
    predicted = dtrs.load("model").predict(frame)
    out = dtrs_command("evaluate model orders.csv").out
    assert f"R\u00b2 {metrics.r2_score(frame.amount, predicted):.4f}" in out
    assert f"(MAE) {metrics.mean_absolute_error(frame.amount, predicted):.6g}" in out

    dtrs_command("fit orders.csv -t churn -o model -s max_depth=1 -s ccp_alpha=0")
    predicted = dtrs.load("model").predict(frame)
    lines = [line.split() for line in dtrs_command("evaluate model orders.csv").out.splitlines()]
    assert ["no", *map(str, metrics.confusion_matrix(LABELS, predicted)[0])] in lines
    *shares, rows = (of[1] for of in metrics.precision_recall_fscore_support(LABELS, predicted))
    assert ["yes", *(f"{share:.4f}" for share in shares), str(rows)] in lines


def test_predict_writes_every_format_batch_by_batch(dtrs_command, model, monkeypatch):
    monkeypatch.setattr(_data, "_BATCH_CELLS", 300)
    given = records(Path("orders.csv").read_text("utf-8"))
    expected = [{**row, "prediction": row["churn"]} for row in given]
    assert records(dtrs_command("predict model orders.csv").out) == expected
    dtrs_command("predict model orders.csv -o out.tsv.gz")
    text = gzip.decompress(Path("out.tsv.gz").read_bytes()).decode()
    assert records(text, delimiter="\t") == expected
    dtrs_command("predict model out.tsv.gz -o out.parquet --proba --keep code,prediction")
    written = pd.read_parquet("out.parquet")
    assert list(written) == ["code", "input_prediction", "proba_no", "proba_yes", "prediction"]
    assert written["proba_yes"].tolist() == [label == "yes" for label in LABELS]


def test_predict_reads_columns_with_the_models_types(dtrs_command, model):
    header = "Member,visits,amount,signup,city,code\n"
    rows = [f"true,,0012,2023-01-05,,{code}\n" for code in ("7", "007", "07")]
    outcome = dtrs_command("predict model new.csv", new=header + "".join(rows))
    assert [row["prediction"] for row in records(outcome.out)][:2] == ["no", "yes"]
    assert "never saw, such as '07', in 1 row" in outcome.err
    assert dtrs_command("predict model new.csv", new=header).out == header[:-1] + ",prediction\n"


def test_models_that_were_fitted_in_python(dtrs_command):
    levels = ["NA", " a", "a", None]
    dtrs.ID3Classifier().fit(pd.DataFrame({"x": levels}), range(4)).save("named")
    out = dtrs_command("predict named new.csv", new="x,n\nNA,1\n a,1\na,1\n,1\n").out
    assert [row["prediction"] for row in records(out)] == list("0123")
    dtrs.DecisionTreeRegressor().fit([[0, 0], [0, 1]], [1.5, 2.5]).save("unnamed")
    out = dtrs_command("evaluate unnamed new.csv -t y", new="y,a,b\n1.5,0,0\n2.5,0,1\n").out
    assert "R\u00b2 1.0000" in out


def test_predict_keeps_columns_without_a_name(dtrs_command, model):
    frame = pd.DataFrame(orders(), columns=HEADER, index=[f"item{at}" for at in range(200)])
    written = records(dtrs_command("predict model data.csv", data=frame.to_csv()).out)
    assert [row[""] for row in written] == frame.index.tolist()
    frame.to_parquet("data.parquet")
    written = records(dtrs_command("predict model data.parquet").out)
    assert [row["__index_level_0__"] for row in written] == frame.index.tolist()
    levels = frame.set_index(frame.code.rename(None), append=True).to_csv()
    assert dtrs_command("predict model data.csv", data=levels).out.startswith(",,code")
    dtrs_command("predict model data.csv -o out.parquet")
    assert list(pd.read_parquet("out.parquet"))[2] == "code"


def test_evaluate_points_out_labels_that_the_model_never_saw(dtrs_command, model):
    later = Path("orders.csv").read_text("utf-8").replace("yes\n", "yes.\n", 7)
    assert "never saw, in 7 rows: 'yes.'" in dtrs_command("evaluate model new.csv", new=later).err
    assert "labels" not in dtrs_command("evaluate model orders.csv").err


def test_formulas_stay_text(dtrs_command):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "-5", "-1.5e3", "+", "a=b"]
    content = "x,=note,y\n" + "".join(f"{at},{cell},=b\n" for at, cell in enumerate(cells))
    dtrs_command("fit data.csv -t y -o model --drop =note", data=content)
    written = records(dtrs_command("predict model data.csv").out)
    assert [row["'=note"] for row in written] == [f"'{cell}" for cell in cells[:5]] + cells[5:]
    assert written[0]["prediction"] == "'=b"
    unescaped = records(dtrs_command("predict model data.csv --no-escape").out)
    assert [row["=note"] for row in unescaped] == cells


def test_a_carriage_return_cannot_start_a_row(dtrs_command):
    dtrs_command("fit data.csv -t y -o model", data='x,y\n"a\r=1",p\nb,q\n')
    dtrs_command("predict model data.csv -o out.csv")
    with Path("out.csv").open(newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["x", "a\r=1", "b"]


def test_a_parquet_files_types_are_kept(dtrs_command):
    frame = table().assign(y=lambda X: pd.Categorical(target(X, "Classifier")))
    frame[::-1].to_parquet("data.parquet", index=True, row_group_size=100)
    dtrs_command("fit data.parquet -t y -o model -s ccp_alpha=0 --categorical count --holdout 0")
    assert "Accuracy 1.0000" in dtrs_command("evaluate model data.parquet").out
    written = records(dtrs_command("predict model data.parquet").out)
    assert [row["prediction"] for row in written] == frame["y"][::-1].tolist()
    assert dtrs.load("model")._model.schema.columns[6].levels == ("small", "medium", "large")


def test_show(dtrs_command, model):
    tree = dtrs.load(model)
    assert tree.to_text() in dtrs_command("show model").out
    out = dtrs_command("show model --rules").out
    assert all(rule in out for rule in tree.rules()["rule"])
    dtrs_command("fit orders.csv -t churn -o model -a random-forest -s n_estimators=3 --holdout 0")
    assert dtrs.load(model)[2].to_text() in dtrs_command("show model --tree 2").out


def test_export(dtrs_command, model):
    rows = [dict(zip(HEADER, row, strict=True)) for row in orders()]
    dtrs_command("export model -o scoring.py")
    assert list(map(runpy.run_path("scoring.py")["predict"], rows)) == LABELS
    sql = dtrs_command("export model -f sql --dialect sqlite --table orders").out
    database = sqlite3.connect(":memory:")
    pd.DataFrame(rows).astype({"signup": str}).to_sql("orders", database)
    assert [row[-1] for row in database.execute(sql)] == LABELS
    database.close()
    assert json.loads(dtrs_command("export model -f json").out)
    assert "digraph" in dtrs_command("export model -f dot").out
    dtrs_command("export model -o model.onnx")
    assert Path("model.onnx").read_bytes() == dtrs.load(model).to_onnx().SerializeToString()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit nothing.csv -t a", 2, "does not exist"),
        ("fit orders.csv", 2, "--target"),
        ("fit orders.csv -t churn -o nowhere/model", 2, "no folder 'nowhere'"),
        ("fit orders.csv -t churn -o orders.csv", 1, "would be overwritten"),
        ("fit orders.csv -t churn -s depth", 1, "NAME=VALUE"),
        ("fit orders.csv -t churn -s maxdepth=2", 1, "Did you mean max_depth"),
        ("fit orders.csv -t churn -s max_depth=deep", 1, "'max_depth' parameter"),
        ("fit orders.csv -t churn --task regression", 1, "needs numbers"),
        ("fit orders.csv -t amount -a c45 --task regression", 1, "classes only"),
        ("fit orders.csv -t visits --task classification", 1, "Classes must repeat"),
        ("fit orders.csv -t churn --plot tree.gif", 1, ".svg"),
        ("predict orders.csv model", 1, "not a dtrs model file"),
        ("predict model few.csv -o out.csv", 1, "no column 'city'"),
        ("predict model bad.csv -o out.csv", 1, "'soon' is not a date"),
        ("predict model orders.csv -o out.xlsx", 1, "Cannot write .xlsx"),
        ("show model --tree 1", 1, "last tree is 0"),
        ("export model", 1, "--format"),
        ("export model -f python --dialect sqlite", 1, "only for SQL"),
        ("export model -f sql --dialect cobol", 1, "dialect"),
    ],
)
def test_errors_are_one_line(dtrs_command, model, line, status, message):
    bad = ",".join(HEADER) + "\n7,,soon,1,1,true,no\n"
    outcome = dtrs_command(line, status, few="code\n7\n", bad=bad)
    assert message in outcome.err.splitlines()[-1]
    assert not outcome.out
    assert not Path("out.csv").exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "dtrs", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "pyarrow", "rich"))


@needs_shared
@pytest.mark.parametrize(
    ("name", "target", "accuracy", "n_seeds"),
    [
        # The shuffle decides between pruned trees that score 0.79 and 0.81.
        ("titanic", "survived", 0.8, 100),
        ("bank-full", "y", 0.89, 1),
        ("play_tennis", "PlayTennis", 1, 1),
    ],
)
def test_public_files_as_they_are(dtrs_command, name, target, accuracy, n_seeds):
    path, scores = str(DATA / "raw" / f"{name}.csv"), []
    for seed in range(n_seeds):
        dtrs_command(["fit", path, "-t", target, "-o", "model", "--holdout=0", f"--seed={seed}"])
        dtrs_command(["predict", "model", path, "-o", "out.csv"])
        written = pd.read_csv("out.csv").rename(columns=str.lower)
        scores.append((written["prediction"] == written[target.lower()]).mean())
    assert np.mean(scores) >= accuracy


def test_a_tree_too_deep_for_json(dtrs_command):
    dtrs.DecisionTreeClassifier().fit([[x] for x in range(6000)], [0, 1] * 3000).save("deep")
    assert "5,999 levels" in dtrs_command("export deep -f json", 1).err
