"""A model reads a file as its training file was read, unless the file shows otherwise."""

import datetime as dt
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dtrs
from dtrs.cli._data import ParquetFile
from tests.cli.conftest import FIT, records, two_columns


def predictions(outcome):
    return "".join(row["prediction"] for row in records(outcome.out))


@pytest.mark.parametrize(
    ("values", "option"),
    [
        (["10", "20", "80", "-999"], "--na -999"),
        (["10.0", "20.0", "80.0", "-999.0"], "--na -999"),
        (["1.00", "2.00", "8.00", "-9.90"], "--na -9.9"),
        (["10", "20", "80", "tbd"], "--na tbd"),
        (["2.000", "8.000"], "--decimal comma"),
        (["2,000", "8,000"], "--decimal point"),
        (["NA", "?", "", "null"], "--no-default-na -a id3"),
        (["01/02/2024", "02/01/2024"], "--dates dmy"),
        (["01/02/2024", "02/01/2024"], "--dates mdy"),
        (["1/20/55", "1/20/04"], "--years-from 1930"),
        (["45322", "45400"], "--serial-dates x"),
        (["005", "010", "015", "020"], "--numeric x"),
        (["1", "3", "2", "4"], "--categorical x -a id3"),
    ],
)
def test_the_training_file_needs_no_options_again(dtrs_command, values, option):
    dtrs_command(f"fit data.csv -t churn --holdout 0 -o model {option}", data=two_columns(values))
    half = len(values) // 2
    assert predictions(dtrs_command("predict model data.csv")) == "a" * half + "b" * half
    assert "Accuracy 1.0000" in dtrs_command("evaluate model data.csv").out


@pytest.mark.parametrize("delimiter", [":", "\u00a6"])
def test_a_delimiter_is_remembered(dtrs_command, delimiter):
    content = 'x,remark,churn\n1,"p,q",a\n2,r,b\n'.replace(",", delimiter)
    dtrs_command(f"fit data.csv {FIT} -o model --drop remark --delimiter {delimiter}", data=content)
    expected = f"x,remark,churn,prediction\n1,p{delimiter}q,a,a\n2,r,b,b\n"
    assert dtrs_command("predict model data.csv").out == expected
    assert predictions(dtrs_command("predict model new.csv", new="n,x\n0,2\n")) == "b"


@pytest.mark.parametrize("odd_one", range(3))
@pytest.mark.parametrize(
    "levels",
    [["NA", "a", None], [" a", "a", "b"], [" ", "?", None], ["u\u0308", "\u00fc", "b"]],
    ids=["marker", "space", "blank", "accent"],
)
def test_a_model_from_python_reads_its_levels_as_fit_did(dtrs_command, levels, odd_one):
    table = pd.DataFrame(
        {"x": levels * 4, "y": ["NA" if n == odd_one else "z" for n in range(3)] * 4}
    )
    dtrs.DecisionTreeClassifier().fit(table[["x"]], table["y"]).save("model")
    out = dtrs_command("evaluate model data.csv -t y", data=table.to_csv(index=False)).out
    assert "Score on 12 rows\nAccuracy 1.0000" in out


def test_the_user_may_declare_a_level_missing(dtrs_command):
    X = pd.DataFrame({"x": ["NA", None, "b"]})
    dtrs.DecisionTreeClassifier().fit(X, ["a", "b", "b"]).save("model")
    assert predictions(dtrs_command("predict model new.csv", new="x\nNA\n")) == "a"
    assert predictions(dtrs_command("predict model new.csv --na NA")) == "b"


def test_each_columns_order_of_dates_is_remembered(dtrs_command):
    content = "x,us,churn\n13/01/2024,01/13/2024,a\n13/02/2024,01/13/2024,b\n"
    dtrs_command(f"fit data.csv {FIT} -o model", data=content)
    outcome = dtrs_command("predict model new.csv", new="x,us\n01/03/2024,01/13/2024\n")
    assert predictions(outcome) == "b"
    assert "as in the training file (dmy)" in outcome.err
    assert predictions(dtrs_command("predict model new.csv --dates mdy")) == "a"


def test_a_file_that_is_written_in_another_way_is_read_in_its_own(dtrs_command):
    dtrs_command(f"fit data.csv {FIT} -o model", data="x,z,churn\n1.5,0.5,a\n900.5,0.5,b\n")
    assert predictions(dtrs_command("predict model new.csv", new="x\tz\n1.200\t0,5\n")) == "b"
    assert "two ways" in dtrs_command("predict model new.csv", 1, new="x;z\n1.200;1\n").err
    dtrs_command(f"fit data.csv {FIT} -o model --serial-dates x", data=two_columns([45000, 45400]))
    assert predictions(dtrs_command("predict model new.csv", new="x\n2024-06-01\n")) == "b"


def test_the_model_holds_nothing_from_the_rows(dtrs_command):
    content = "x;secret;churn\n1,5;Marker 1;a\n2,5;Marker 2;b\n"
    dtrs_command(f"fit data.csv {FIT} -o model --drop secret", data=content)
    assert dtrs.load("model").file_format_["conventions"] == {"x": "comma"}
    assert not any(text in Path("model").read_bytes() for text in (b"Marker", b"secret", b"1,5"))


def test_a_model_that_remembers_nothing(dtrs_command, model):
    estimator = dtrs.load(model)
    del estimator.file_format_  # As 0.1.0 saved it.
    estimator.save(model)
    assert "Accuracy 1.0000" in dtrs_command("evaluate model orders.csv").out


def test_a_file_without_a_header_may_lack_the_target(dtrs_command):
    content = "a,1,9\na,2,9\nb,3,9\nb,4,9\n"
    dtrs_command("fit data.csv --no-header -t x0 --holdout 0 -o model", data=content)
    assert predictions(dtrs_command("predict model data.csv")) == "aabb"
    assert predictions(dtrs_command("predict model new.csv", new="1,9\n4,0\n")) == "ab"
    assert predictions(dtrs_command("predict model new.csv", new="x2,x1\n9,1\n0,4\n")) == "ab"
    assert "had 3 columns" in dtrs_command("predict model new.csv", 1, new="1,2,3,4\n").err


def test_two_digit_years(dtrs_command):
    this_year = dt.date.today().year
    births = two_columns([f"1/20/{year % 100:02}" for year in range(1940, 2005)])
    assert "--years-from" in dtrs_command(f"fit data.csv {FIT}", 1, data=births).err
    assert "x > 197" in dtrs_command(f"fit data.csv {FIT} --years-from 1930").out
    due = two_columns([f"20 Jan {year % 100}" for year in (this_year, this_year + 2)])
    outcome = dtrs_command(f"fit data.csv {FIT}", data=due)
    assert f"x <= {this_year + 1}" in outcome.out
    assert "Line 3, column 'x'" in outcome.err
    far = two_columns(["1/20/2050", "1/20/2052"])
    assert "note" not in dtrs_command(f"fit data.csv {FIT}", data=far).err


@pytest.mark.parametrize(
    ("code", "stored"),
    [
        ("-999", pa.array([10, 20, 80, -999])),
        ("-999.0", pa.array([10, 20, 80, -999], pa.int16())),
        ("-9.9", pa.array([10, 20, 80, -9.9], pa.float32())),
        ("-999", pa.array([10, 20, 80, -999]).cast(pa.decimal128(25, 2))),
        ("-999", pa.array(["10", "20", "80", " -999.0"])),
    ],
    ids=["integer", "padded", "float32", "decimal", "text"],
)
def test_codes_for_missing_values_apply_to_parquet(dtrs_command, code, stored):
    options = f"{FIT} -o model --na {code} --na tbd"
    dtrs_command(f"fit data.csv {options}", data=two_columns(["10", "20", "80", code]))
    pq.write_table(pa.table({"x": stored, "churn": list("aabb")}), "data.parquet")
    assert predictions(dtrs_command("predict model data.parquet")) == "aabb"
    dtrs_command(f"fit data.parquet {options} --numeric x")
    assert predictions(dtrs_command("predict model new.csv", new=f"x\n10\n{code}\n")) == "ab"


def test_codes_in_parquets_categories_dates_and_targets(dtrs_command):
    table = {
        "plan": pa.array(["free", "tbd", None, "free"]).dictionary_encode(),
        "left": [dt.date(2024, 1, 1), dt.date(9999, 12, 31), None, None],
        "member": [False, True, False, True],
        "churn": ["a", "b", "b", "tbd"],
    }
    pq.write_table(pa.table(table), "data.parquet")
    file = ParquetFile(Path("data.parquet"), ("tbd", "9999-12-31", "0"))
    ((read, _),) = file.batches(dict.fromkeys(table), 10, required="churn")
    assert read.to_pydict() == {
        "plan": ["free", None, None],
        "left": [dt.date(2024, 1, 1), None, None],
        "member": [False, True, False],
        "churn": ["a", "b", "b"],
    }
