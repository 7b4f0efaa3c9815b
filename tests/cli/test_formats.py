"""Workbooks and Weka's files give what the same table gives as CSV."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dtrs
from tests.cli.conftest import FIT, HEADER, clean_tree, orders, records


def save_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("data.xlsx")


def test_a_workbook_with_a_title_and_totals(dtrs_command, model):
    save_workbook(orders=[["Churn"], [], HEADER, *orders(), ["Total", *[None] * 5, "no"]])
    assert clean_tree() in dtrs_command(f"fit data.xlsx {FIT}").out
    assert dtrs_command("predict model data.xlsx").out == (
        dtrs_command("predict model orders.csv").out.replace(".0,", ",")
    )


@pytest.mark.parametrize(
    ("values", "option", "shown"),
    [
        ([1.125, 1.375], "", "x <= 1.25"),
        ([1.125, "1,375"], "--decimal comma", "x <= 1.25"),
        ([dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 12)], "", "x <= 2024-01-02T06:00"),
        ([dt.time(9), dt.time(11)], "", "x <= 10:00"),
    ],
)
def test_a_workbooks_values_are_never_in_doubt(dtrs_command, values, option, shown):
    save_workbook(table=[["x", "churn"], *zip(values, "ab", strict=True)])
    outcome = dtrs_command(f"fit data.xlsx {FIT} {option}")
    assert shown in outcome.out
    assert "note" not in outcome.err


def test_sheets(dtrs_command, model):
    bad = [[], [], HEADER, orders()[0], ["7", None, None, "tbd", 1, True, "no"]]
    save_workbook(bad=bad, good=[HEADER, *orders()])
    notes = dtrs_command("evaluate model data.xlsx", 1).err
    assert "first of the sheets 'bad', 'good'" in notes
    assert "Row 5, column 'amount': 'tbd'" in notes
    assert "Accuracy 1.0000" in dtrs_command("evaluate model data.xlsx --sheet good").out
    assert "no sheet 'ugly'" in dtrs_command("evaluate model data.xlsx --sheet ugly", 1).err
    assert "only for workbooks" in dtrs_command("evaluate model orders.csv --sheet good", 1).err


ARFF = """% Pots
@RELATION pots
@attribute 'pot size' integer
@attribute grade {1, 2, 3}
@attribute made DATE "yyyy-MM-dd"
@attribute remark string
@attribute churn {'très bas', high}
@data
1.5, 1, 2024-01-01, 'a, b', 'très bas'
% A comment.
2, ?, 2024-01-02, c, high
{0 3, 1 3, 2 2024-01-03, 3 c, 4 high}
"""


def test_wekas_format(dtrs_command):
    Path("data.arff").write_text(ARFF, "utf-8")
    dtrs_command(f"fit data.arff {FIT} -o model")
    kinds = [column.kind for column in dtrs.load("model")._model.schema.columns]
    assert kinds == ["number", "text", "date", "text"]
    written = records(dtrs_command("predict model data.arff").out)
    assert [row["pot size"] for row in written] == ["1.5", "2", "3"]
    assert [row["prediction"] for row in written] == ["très bas", "high", "high"]


def test_a_nominal_value_is_never_missing(dtrs_command):
    header = "@relation r\n@attribute x {NA, EU}\n@attribute churn {NA, b}\n@data\n"
    Path("data.arff").write_text(f"{header}NA,NA\n?,b\nEU,b\n")
    assert "x == 'NA'" in dtrs_command(f"fit data.arff {FIT} -o model").out
    assert "3 rows\nAccuracy 1.0000" in dtrs_command("evaluate model data.arff").out


@pytest.mark.newer_libraries
def test_parquets_short_decimals_and_raw_bytes(dtrs_command):
    churn = pa.array([Decimal(0), Decimal(1)], pa.decimal64(3))
    pq.write_table(pa.table({"x": [1, 2], "id": [b"a", b"\xff"], "churn": churn}), "data.parquet")
    dtrs_command(f"fit data.parquet {FIT} --drop id -o model")
    assert dtrs_command("predict model data.parquet").out.endswith("1,a,0,0\n2,\\xff,1,1\n")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.arff", ARFF + "1, 1, 2024-01-01, a, high, 7\n", "line 13"),
        ("data.arff", ARFF + "1, 4, 2024-01-01, a, high\n", "line 13"),
        ("data.arff", "x,churn\n1,a\n", "Cannot read"),
        ("data.xlsx", "x,churn\n1,a\n", "Cannot read"),
    ],
    ids=range(4),
)
def test_broken_files(dtrs_command, name, content, message):
    Path(name).write_text(content, "utf-8")
    assert message in dtrs_command(f"fit {name} {FIT}", 1).err
