"""Run dtrs beside its peers, and print Markdown tables of times, ratios and held-out scores."""

import argparse
import platform
import sys
from fnmatch import fnmatch
from importlib.metadata import distributions

import joblib

from benchmarks import (
    accuracy,
    cluster,
    editing,
    ensembles,
    explaining,
    imported,
    learners,
    libraries,
    optimized,
    parallelism,
    real_tables,
    report,
    scaling,
    serving,
    survey,
    trees,
    untuned,
)
from benchmarks.run import Run

GROUPS = trees.GROUPS | learners.GROUPS | accuracy.GROUPS | ensembles.GROUPS | explaining.GROUPS
GROUPS |= editing.GROUPS | parallelism.GROUPS
GROUPS |= serving.GROUPS | cluster.GROUPS | survey.GROUPS | scaling.GROUPS
GROUPS |= real_tables.GROUPS | untuned.GROUPS | imported.GROUPS | optimized.GROUPS
PACKAGES = {
    "pycontree",
    "licketysplit",
    "dtrs",
    "scikit-learn",
    "scikit-learn-intelex",
    "catboost",
    "lightgbm",
    "xgboost",
    "xgboost-cpu",
    "shap",
    "distributed",
}


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n\n".join(f"{group}: {' '.join(cases)}" for group, (_, cases) in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", default=["*"], help="groups, cases or patterns")
    parser.add_argument("--peer", action="append", choices=libraries.PEERS, help="run this peer")
    parser.add_argument("--dtrs-only", action="store_true", help="run no peer")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the numbers of rows")
    arguments = parser.parse_args()
    known = [name for group, (_, cases) in GROUPS.items() for name in (group, *cases)]
    for pattern in arguments.names:
        if not any(fnmatch(name, pattern) for name in known):
            parser.error(f"no group or case matches {pattern!r}; --help lists them")
    return arguments


def describe_machine():
    versions = sorted({f"{d.name} {d.version}" for d in distributions() if d.name in PACKAGES})
    return (
        f"{platform.system()} {platform.machine()}, {joblib.cpu_count()} cores,"
        f" Python {platform.python_version()}, {', '.join(versions)}."
    )


def main():
    arguments = parse_arguments()
    peers = [] if arguments.dtrs_only else arguments.peer or list(libraries.PEERS)
    run = Run(peers, arguments.scale)
    print(describe_machine())
    if run.scale != 1:
        print(f"Rows are scaled by {run.scale:g}; the targets are stated for the full size.")
    for group, (description, cases) in GROUPS.items():
        chosen = [
            name
            for name in cases
            if any(fnmatch(name, p) or fnmatch(group, p) for p in arguments.names)
        ]
        if chosen:
            report.print_heading(group, description)
        for name in chosen:
            try:
                for row in cases[name](run):
                    report.print_row(name, row)
            except FileNotFoundError as error:
                print(f"Skipping {name}: there is no {error.filename}", file=sys.stderr)


if __name__ == "__main__":
    main()
