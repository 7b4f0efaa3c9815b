import csv
import datetime as dt
import io
import random
from typing import NamedTuple

import pyarrow as pa
import pytest

import dtrs
from dtrs.cli._commands import run

FIT = "-t churn --holdout 0 -s ccp_alpha=0"
HEADER = ["code", "city", "signup", "amount", "visits", "member", "churn"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def orders():
    """Return rows whose target depends on a code, a date, a number and a boolean."""
    rng, rows = random.Random(1), []
    for _ in range(200):
        code, city = rng.choice(["007", "7", "120"]), rng.choice(["Zürich", "York, UK", None])
        day = dt.date(2023, 1, 1) + dt.timedelta(rng.randrange(500))
        amount, member = round(rng.uniform(-500, 5000), 2), rng.random() < 0.5
        churn = (day > dt.date(2023, 7, 1) and amount > 1500) or (code == "007" and member)
        visits = rng.choice([None, rng.randrange(3000), rng.randrange(3000)])
        rows.append([code, city, day, amount, visits, member, "yes" if churn else "no"])
    return rows


def as_csv(spell=None, header=HEADER, **dialect):
    """Write the orders, with values of the types in `spell` passed through its functions."""
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n", **dialect})
    writer.writerow(header)
    for row in orders():
        writer.writerow((spell or {}).get(type(cell), lambda same: same)(cell) for cell in row)
    return text.getvalue()


def clean_tree():
    *X, y = zip(*orders(), strict=True)
    return dtrs.DecisionTreeClassifier().fit(pa.table(X, HEADER[:-1]), list(y)).to_text()


def two_columns(values):
    return "x;churn\n" + "".join(
        f"{x};{'ab'[2 * at >= len(values)]}\n" for at, x in enumerate(values)
    )


def records(text, **dialect):
    return list(csv.DictReader(io.StringIO(text), **dialect))


@pytest.fixture
def dtrs_command(capsys, tmp_path, monkeypatch):
    """Run a command line in a folder that has orders.csv. Keywords are more files to put there."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "orders.csv").write_bytes(as_csv().encode())

    def call(line, status=0, **files):
        for stem, content in files.items():
            raw = content if isinstance(content, bytes) else content.encode()
            (tmp_path / f"{stem}.csv").write_bytes(raw)
        outcome = Outcome(
            run(line.split() if isinstance(line, str) else line), *capsys.readouterr()
        )
        assert outcome.status == status, outcome.err
        if status:
            assert outcome.err.splitlines()[-1].startswith("error: ")
        return outcome

    return call


@pytest.fixture
def model(dtrs_command):
    dtrs_command("fit orders.csv -t churn -o model --holdout 0 -s ccp_alpha=0")
    return "model"
