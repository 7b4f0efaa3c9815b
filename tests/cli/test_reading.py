"""A file as people save it gives the clean file's tree, or a message that names the cause."""

import datetime as dt
import gzip
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import dtrs
from dtrs.cli import _data, _text_file
from tests.cli.conftest import FIT, HEADER, as_csv, clean_tree, orders, records, two_columns

CLEAN = as_csv()
NONE = type(None)
FIRST_ACCENT = CLEAN[: CLEAN.index("ü")].count("\n") + 1


def dates(pattern):
    return {dt.date: lambda day: day.strftime(pattern)}


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def with_line(number, line):
    lines = CLEAN.splitlines(keepends=True)
    return "".join([*lines[:number], line, *lines[number:]])


SAME = {
    "clean": CLEAN,
    "tabs and CRLF": as_csv(delimiter="\t", lineterminator="\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 50),
    "mark, title and blank rows": "\ufeffChurn,,,,,,\n\n" + with_line(9, ",,,,,,\n  \n\n"),
    "remarks": f"sep=,\n# Exported today\n{CLEAN}Source: sales\n",
    "joined files": with_line(90, ",".join(HEADER) + "\n"),
    "joined files with marks": "\ufeff" + with_line(90, "\ufeff" + ",".join(HEADER) + "\n"),
    "totals": CLEAN + "Total,,,1,2,,no\n",
    "no target": with_line(9, "7,,2023-01-01,oops,2,True,NA\n"),
    "header": as_csv(header=[f" {name} " for name in HEADER[:-1]] + ["CHURN"]),
    "index and trailing separator": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "spaces around quotes": CLEAN.replace(',"York, UK",', ', "York, UK" ,'),
    "NA": as_csv({NONE: lambda _: "N/A", bool: lambda flag: str(flag).upper()}),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "decimal commas": as_csv({float: german, int: german}, delimiter=";"),
    "money": as_csv({float: lambda x: f"${x:,}" if x > 0 else f"({-x})", int: "{:,}".format}),
    "exponents": as_csv({float: "{:.8E}".format, int: "{}.0".format}),
    "day first": as_csv(dates("%d.%m.%Y")),
    "month first": as_csv(dates("%m/%d/%y")),
    "month names": as_csv(dates("%d %b %Y")),
    "short years with points": as_csv(dates("%d.%m.%y")),
    "short years with month names": as_csv(dates("%d-%b-%y")),
    "long dates": as_csv(dates("%A, %B %dth, %Y")),
    "dates without separators": as_csv({dt.date: lambda day: f"{day:%d%b%Y}".upper()}),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_the_same_tree_and_predictions(dtrs_command, content):
    assert clean_tree() in dtrs_command(f"fit data.csv {FIT} -o model", data=content).out
    assert "Score on 200 rows\nAccuracy 1.0000" in dtrs_command("evaluate model data.csv").out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_csv(dates("%y-%m-%d")), "'signup' is read as categories"),
        (as_csv({float: "EUR {}".format}), "'amount' is read as categories"),
        (CLEAN.replace("yes", "YES", 9), "differ only in case"),
    ],
    ids=["unknown dates", "currency codes", "classes in two cases"],
)
def test_doubtful_categories_get_a_note(dtrs_command, content, message):
    assert message in dtrs_command(f"fit data.csv {FIT}", data=content).err
    assert message not in dtrs_command(f"fit orders.csv {FIT}").err


def test_other_containers(dtrs_command):
    Path("it's [1].TSV.GZ").write_bytes(gzip.compress(as_csv(delimiter="\t").encode()))
    pq.write_table(pa.table(list(zip(*orders(), strict=True)), HEADER), "data.parquet")
    for name in ("it's [1].TSV.GZ", "data.parquet"):
        assert clean_tree() in dtrs_command(["fit", name, *FIT.split()]).out


@pytest.mark.parametrize(
    ("content", "message", "remedy", "shown"),
    [
        (CLEAN.encode("latin-1"), "not utf-8 text", "--encoding latin-1", "amount <="),
        (CLEAN.encode("cp1252"), f"line {FIRST_ACCENT} is not", "--encoding cp1252", "amount <="),
        (CLEAN.encode("utf-16-le"), "Cannot read", "--encoding utf-16-le", "amount <="),
        (f"\ufeff{CLEAN}".encode("utf-16-be"), "Cannot read", "--encoding utf-16", "amount <="),
        (CLEAN.encode("utf-16"), "not utf-8 text", "--encoding utf-16", "amount <="),
        (
            with_line(9, "7,,2023-01-01,tbd,2,True,no\n"),
            "'tbd' is not a n",
            "--na tbd",
            "amount > 1342.2:",
        ),
        (with_line(9, "7,,2023-02-30,1,2,True,no\n"), "'2023-02-30'", "--drop signup", "amount <="),
        (
            two_columns(["1,200", "1,400"]),
            "Line 2, column 'x': '1,200'.*--decimal",
            "--decimal comma",
            "x <= 1.3:",
        ),
        (
            two_columns(["1,200", "1,400"]),
            "Line 2, column 'x': '1,200'.*--decimal",
            "--decimal point",
            "x <= 1300:",
        ),
        (two_columns(["1.200", "900"]), "'1.200'.*--decimal", "--decimal comma", "x <= 1050"),
        (two_columns(["1/2/2024", "3/2/2024"]), "--dates", "--dates dmy", "x <= 2024-02-02"),
        (two_columns([f"{n} kg" for n in range(20)]), "unit", "--categorical x", "Classifier"),
    ],
    ids=range(12),
)
def test_doubt_stops_until_it_is_settled(dtrs_command, content, message, remedy, shown):
    assert re.search(message, dtrs_command(f"fit data.csv {FIT}", 1, data=content).err)
    assert shown in dtrs_command(f"fit data.csv {FIT} {remedy}").out


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (["10%", "30%"], "x > 0.2:"),
        (["\u22123", "1-"], "x > -2:"),
        ([2**62, 2**62 + 1], f"x > {2**62}"),
        ([2**63, 2**63 + 1], f"x > {2**63}"),
        ([f"+{2**63 - 1}", 2**63], f"x > {2**63 - 1}"),
        ([-1, -1, 2**63, 2**63 + 1], f"'{2**63 + 1}'"),
        (["1", "1", "2", "3+"], "'3+'"),
        (["1_2", "1_3"], "'1_"),
        (["None", "None", "Brick", "Brick", "", ""], "'None'"),
        (["2024-01-01 01:00:00+01:00", "2024-01-01T02:00:00Z"], "x > 2024-01-01T01:00Z"),
        (["1/30/2024 11:00 AM", "1/30/2024 1:00 PM"], "x > 2024-01-30T12:00"),
        (["2024-01-31 00:00", "2024-01-31  02:00"], "x > 2024-01-31T01:00"),
        (["9:00", "11:00"], "x > 10:00"),
    ],
)
def test_values(dtrs_command, values, shown):
    out = dtrs_command("fit data.csv -t churn --holdout 0 -a id3", data=two_columns(values)).out
    assert shown in out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",".join(HEADER), "fewer than two rows"),
        ("churn\na\nb\n", "no column to predict"),
        (CLEAN.replace("churn", "churned"), "no column 'churn'. Did you mean 'churned'"),
        (CLEAN.replace("city", "code"), "several columns named 'code'"),
        (with_line(9, "7,York, UK,2023-01-01,1,2,True,no\n"), "Line 10 .* more fields"),
        (CLEAN + CLEAN * 120 + "7,a,2023-01-01,1,2,True,no,x,y\n", "Line 24322 .* more fields"),
        (CLEAN + "7,a,2023-01", "Line 202 .* fewer fields"),
        (bytes(range(256)), "Cannot read"),
        (with_line(9, '7,"York,2023-01-01,1,2,True,no\n'), "Line 10 .* quote"),
    ],
    ids=range(10),
)
def test_broken_files(dtrs_command, content, message):
    assert re.search(message, dtrs_command(f"fit data.csv {FIT}", 1, data=content).err)


@pytest.mark.parametrize(
    "content", [gzip.compress(CLEAN.encode())[:-9], b"x,y\n"], ids=["cut", "plain"]
)
def test_a_broken_archive(dtrs_command, content):
    Path("data.csv.gz").write_bytes(content)
    assert "Cannot read data.csv.gz" in dtrs_command(f"fit data.csv.gz {FIT}", 1).err


def test_a_last_column_without_a_name_is_copied(dtrs_command):
    dtrs_command(f"fit data.csv {FIT} -o model", data="x,churn,\n1,a,new\n2,b,\n")
    assert dtrs_command("predict model data.csv").out == "x,churn,,prediction\n1,a,new,a\n2,b,,b\n"
    slipped = "x,churn,\n1,a,\n2,5,b,\n"
    assert "more fields" in dtrs_command("predict model data.csv", 1, data=slipped).err


def test_a_doubtful_point_gets_a_note(dtrs_command):
    content = "x,churn\n1.200,a\n1.400,b\n"
    outcome = dtrs_command(f"fit data.csv {FIT}", data=content)
    assert "x <= 1.3" in outcome.out
    assert "'x', the point is taken for a decimal mark" in outcome.err


def test_serial_dates(dtrs_command, model):
    serial = as_csv({dt.date: lambda day: (day - dt.date(1899, 12, 30)).days})
    assert "--serial-dates 'signup'" in dtrs_command(f"fit data.csv {FIT}", data=serial).err
    assert "--serial-dates" not in dtrs_command(f"fit orders.csv {FIT}").err
    assert clean_tree() in dtrs_command(f"fit data.csv {FIT} --serial-dates signup").out
    assert "--serial-dates 'signup'" in dtrs_command("evaluate model data.csv", 1).err
    assert "Accuracy 1.0000" in dtrs_command("evaluate model data.csv --serial-dates signup").out
    assert "day number" in dtrs_command(f"fit data.csv {FIT} --serial-dates city", 1).err


def test_serial_timestamps(dtrs_command):
    content = two_columns(["45322,25", "45322.75"])
    out = dtrs_command(f"fit data.csv {FIT} --serial-dates x", data=content).out
    assert "x <= 2024-01-31T12:00" in out


@pytest.mark.parametrize("units", [",,,$,-,,\n", "-,-,yyyy-mm-dd,m2,n,-,\n"])
def test_a_row_of_units_is_not_predicted(dtrs_command, model, units):
    outcome = dtrs_command("predict model data.csv", data=with_line(1, units))
    assert outcome.out == dtrs_command("predict model orders.csv").out
    assert "Skipped 1 row of units, from line 2" in outcome.err


@pytest.mark.parametrize("row", ["7,,,tbd,,,\n", ",,,tbd,12,,\n", ",,,about 12,,,\n"])
def test_a_slip_in_the_first_row_is_no_unit(dtrs_command, model, row):
    assert "not a number" in dtrs_command("predict model data.csv", 1, data=with_line(1, row)).err


def test_a_row_of_gaps_gets_a_note(dtrs_command, model):
    outcome = dtrs_command("predict model data.csv", data=with_line(1, ",,-,-,-,,\n"))
    assert "Predicted 1 row without a value" in outcome.err
    assert "without a value" not in dtrs_command("predict model orders.csv").err


def boxes(**remarks):
    """Return 1,000 rows with a last column of remarks, of which some lines' are given."""
    lines = (f"{at},{at // 100 % 2},{remarks.get(f'line{at}', 'fine')}" for at in range(2, 1002))
    return "x,churn,remark\n" + "".join(f"{line}\n" for line in lines)


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (boxes(line502='"big box'), 502),
        (boxes(line3='"big box'), 3),
        (boxes(line1000='"big box'), 1000),
        (boxes(line1001='"big box'), 1001),
        (boxes(line1001='"big box').rstrip(), 1001),
        (boxes().replace("churn", '"churn'), 1),
        (boxes(line8='12"').replace("\n7,", '\n"7,'), 7),
        (boxes(line502='"big box', line700='"small box'), 502),
        (boxes(line502='"big box', line700='"a, b"'), 502),
        (boxes(line502='"big box', line700='12"'), 502),
    ],
    ids=[
        "once",
        "at the top",
        "near the end",
        "on the last line",
        "cut short",
        "in the header",
        "around two rows",
        "twice",
        "before a quoted cell",
        "before inches",
    ],
)
def test_a_stray_quote_loses_no_rows(dtrs_command, content, line):
    notes = dtrs_command(f"fit data.csv {FIT} --drop remark", 1, data=content).err
    assert f"Line {line} of data.csv has a stray quote" in notes


def test_quotes_that_are_in_place(dtrs_command):
    content = boxes(line5='12" box', line9='"two\nlines, ""quoted"""')
    assert "note" not in dtrs_command(f"fit data.csv {FIT} --drop remark -a id3", data=content).err
    dtrs_command(f"fit data.csv {FIT} --drop remark -o model")
    written = records(dtrs_command("predict model data.csv").out)
    assert [row["remark"] for row in written] == [row["remark"] for row in records(content)]
    dittos = boxes(line5='"', line6='"')
    assert "join lines" in dtrs_command(f"fit data.csv {FIT} --drop remark", data=dittos).err


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("row", "message"), [("7,a,,1,2,True,no,x", "more fields"), ("7,a,,tbd,2,True,no", "'tbd'")]
)
def test_errors_name_the_line_that_an_editor_shows(dtrs_command, model, end, row, message):
    lines = ["Survey", "", "", ",".join(HEADER), "", '7,"two', 'lines",,1,2,True,no', row]
    notes = dtrs_command("predict model data.csv", 1, data=end.join(lines)).err
    assert re.search(f"Line 8.*{message}", notes)


@pytest.mark.parametrize(
    ("row", "target"),
    [("0.5,{at},{label}", "low"), ("0.5,{at},{label}", "high"), ("{at},red,{label}", "churn")],
)
def test_a_first_row_of_data_is_no_header(dtrs_command, row, target):
    content = "".join(row.format(at=n, label=("low", "high")[n > 5]) + "\n" for n in range(12))
    assert "--no-header" in dtrs_command(f"fit data.csv -t {target}", 1, data=content).err
    assert "to 12 rows" in dtrs_command("fit data.csv --no-header -t x2 --holdout 0").err


def test_a_model_without_names_loses_no_row(dtrs_command):
    dtrs.DecisionTreeClassifier().fit([[0, 0], [0, 2]], ["a", "b"]).save("model")
    assert "--no-header" in dtrs_command("predict model data.csv", 1, data="0,5;0\n1,5;2\n").err
    out = dtrs_command("predict model data.csv --no-header").out
    assert out == 'x0,x1,prediction\n"0,5",0,a\n"1,5",2,b\n'
    assert "Wrote 1 row." in dtrs_command("predict model data.csv --header").err


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("2019,2020,churn\n1,2,a\n3,4,b\n", "churn"),
        ("0,1,2\n5,2,1\n3,4,0\n", "2"),
        ("colour,y\nred,y\nblue,n\n", "y"),
        ("size,2020\n1,2\n3,4\n", "2020"),
    ],
)
def test_headers_that_resemble_data(dtrs_command, content, target):
    assert "to 2 rows" in dtrs_command(f"fit data.csv -t {target} --holdout 0", data=content).err


def test_numeric(dtrs_command):
    content = two_columns([f"{5 * at:05}" for at in range(20)])
    assert "x <= 47.5" in dtrs_command(f"fit data.csv {FIT} --numeric x", data=content).out
    assert "both" in dtrs_command(f"fit data.csv {FIT} --numeric x --categorical x", 1).err
    notes = dtrs_command(f"fit data.csv {FIT} --numeric x", 1, data=two_columns([1, "3+"])).err
    assert "Line 3, column 'x': '3+' is not a number" in notes
    pq.write_table(pa.table({"x": ["01", "03"], "churn": ["a", "b"]}), "data.parquet")
    assert "x <= 2" in dtrs_command(f"fit data.parquet {FIT} --numeric x").out


def test_columns_of_plain_decimals_need_no_pattern(dtrs_command, monkeypatch):
    calls, match = [], pc.match_substring_regex
    monkeypatch.setattr(pc, "match_substring_regex", lambda *a: calls.append(1) or match(*a))

    def count(width):
        calls.clear()
        rows = [[*(f"c{at}" for at in range(width)), "churn"]]
        rows += [[*(f"{at * n}.5" for at in range(width)), "ab"[n % 2]] for n in range(20)]
        dtrs_command(f"fit data.csv {FIT} -o model", data="\n".join(map(",".join, rows)))
        assert "Wrote 20 rows" in dtrs_command("predict model data.csv").err
        return len(calls)

    assert count(1000) == count(10) > 0


def test_a_column_is_typed_by_all_its_batches(dtrs_command, monkeypatch):
    monkeypatch.setattr(_data, "_BATCH_ROWS", 1)
    monkeypatch.setattr(_text_file, "_BLOCK_BATCHES", 1)
    content = two_columns(["1.200", "1.300", "1.400", "1.500,5"]) + ";\n"
    assert "x <= 1350" in dtrs_command(f"fit data.csv {FIT} -o model", data=content).out
    outcome = dtrs_command("evaluate model data.csv")
    assert "Accuracy 1.0000" in outcome.out
    assert "Skipped 1 row without any value, from line 6" in outcome.err


def test_later_rows_are_read_as_the_first_were_or_not_at_all(dtrs_command, monkeypatch):
    monkeypatch.setattr(_data, "_BATCH_ROWS", 1)
    monkeypatch.setattr(_text_file, "_BLOCK_BATCHES", 1)
    days = pa.table({"x": [dt.date(2024, 1, 1), dt.date(2024, 3, 1)]})
    dtrs.DecisionTreeClassifier().fit(days, ["a", "b"]).save("model")
    outcome = dtrs_command("predict model data.csv", data="x\n13/01/2024\n01/03/2024\n")
    assert [row["prediction"] for row in records(outcome.out)] == ["a", "b"]
    outcome = dtrs_command("predict model data.csv", 1, data="x\n13/01/2024\n01/13/2024\n")
    assert re.search("Line 3 .* another way .*--dates", outcome.err)
    assert not outcome.out


def test_long_integers_stay_apart_in_predictions(dtrs_command):
    dtrs_command(f"fit data.csv {FIT} -o model", data=two_columns([2**63 + n for n in range(4)]))
    assert "Accuracy 1.0000" in dtrs_command("evaluate model data.csv").out


def test_a_delimiter_is_one_character(dtrs_command):
    assert "one character" in dtrs_command(f"fit orders.csv {FIT} --delimiter ::", 2).err
