"""The cases of ID3, C4.5 and pruning by cross-validation."""

import re
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

import dtrs
from benchmarks import libraries, tables, workloads
from benchmarks.measure import best_time
from benchmarks.report import at_most
from benchmarks.run import Group, Timed
from benchmarks.trees import relative, scaled

J48 = "J48"
WEKA_JAR = Path("/usr/share/java/weka.jar")  # Debian's `weka`.


def write_arff(path, table, y):
    """Write a frame of numbers and categories, and categorical labels, in Weka's format."""
    header, columns = ["@relation table"], {}
    for index, (_, column) in enumerate([*table.items(), (None, y)]):
        kind = "numeric"
        if isinstance(column.dtype, pd.CategoricalDtype):
            kind = f"{{{','.join(map(str, range(len(column.cat.categories))))}}}"
            column = column.cat.codes.astype("Int64").where(column.notna())
        header.append(f"@attribute x{index} {kind}")
        columns[index] = column
    rows = pd.DataFrame(columns).to_csv(header=False, index=False, na_rep="?")
    path.write_text("\n".join([*header, "@data", rows]), encoding="ascii")


def run_j48(table, y, test_table, test_y, *options):
    """Return what J48 prints, having trained on one table and tested on another."""
    WEKA_JAR.stat()  # The error names what is missing.
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.arff"), Path(folder, "test.arff")
        write_arff(train, table, y)
        write_arff(test, test_table, test_y)
        command = ["java", "-Xmx4g", "-cp", WEKA_JAR, "weka.classifiers.trees.J48", *options]
        command += ["-t", train, "-T", test]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@cache
def census(scale):
    table, y, _ = tables.load("census_income", None if scale >= 1 else scaled(300_000, scale))
    table = table.astype(dict.fromkeys(tables.string_columns(table), "category"))
    y = pd.Series(y, table.index, "category")
    X, X_test, y, y_test = train_test_split(table, y, test_size=0.1, random_state=0)
    return X, y, X_test, y_test


@cache
def timed_j48(scale):
    report = run_j48(*census(scale))
    seconds = re.search(r"Time taken to build model: ([\d.]+) seconds", report)[1]
    percent = re.findall(r"Correctly Classified Instances +\d+ +([\d.]+)", report)[-1]
    return Timed(float(seconds), float(percent) / 100, None)


def against_j48(name):
    def case(run):
        def measure(library):
            if library == J48:
                return timed_j48(run.scale)
            (X, y, *held_out), model = census(run.scale), getattr(dtrs, name)()
            return Timed(best_time(lambda: model.fit(X, y)), model.score(*held_out), model)

        return run.race(measure, [J48], {J48: 10})

    return case


def cross_validating(kind, rows, max_depth, **options):
    def case(run):
        X, y = workloads.dense(scaled(rows, run.scale), **options)
        one, all_folds = (
            best_time(partial(libraries.dtrs(kind, max_depth=max_depth, ccp_alpha=alpha).fit, X, y))
            for alpha in (0.0, "cv")
        )
        yield relative(all_folds, "one fit", one, at_most(7))

    return case


GROUPS = {
    "learners": Group(
        "Nine tenths of census_income. The result is J48's own reported build time over dtrs's.",
        {"c45-census": against_j48("C45Classifier"), "id3-census": against_j48("ID3Classifier")},
    ),
    "cv": Group(
        'The result is the time of a fit with ccp_alpha="cv" and five folds over a plain fit\'s.',
        {
            "cv-1m-depth10": cross_validating("Classifier", 1_000_000, 10),
            "cv-1m-full": cross_validating("Classifier", 1_000_000, None),
            "cv-regression-300k-full": cross_validating(
                "Regressor", 300_000, None, target="regression"
            ),
            "cv-10k": cross_validating("Classifier", 10_000, None),
        },
    ),
}
