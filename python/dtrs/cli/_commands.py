"""The commands' arguments. Each imports its work when it runs, which keeps `--help` instant."""

import codecs
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from dtrs._utils.optional import require
from dtrs.cli._messages import note, say
from dtrs.cli._options import ALGORITHMS, EXPORT_SUFFIXES, ReadOptions

_Command = TypeVar("_Command", bound=Callable[..., Any])

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)
_INTERRUPTED = 130


def _check_encoding(context: click.Context, option: click.Parameter, name: str | None) -> Any:
    try:
        return name and codecs.lookup(name).name
    except LookupError:
        raise click.BadParameter(f"there is no encoding {name!r}.") from None


def _check_delimiter(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    delimiter = text and text.replace("\\t", "\t")
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise click.BadParameter("it must be one character, and not a quote or a line break.")
    return delimiter


_READ_OPTIONS = [
    click.option("--na", multiple=True, metavar="TEXT", help="Also read TEXT as missing."),
    click.option(
        "--default-na/--no-default-na",
        default=None,
        help="Read NA, null, ? and the like as missing (the default), or as text.",
    ),
    click.option(
        "--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, if ambiguous."
    ),
    click.option(
        "--dates", type=click.Choice(["dmy", "mdy"]), help="The order in 01/02/2024, if ambiguous."
    ),
    click.option(
        "--years-from",
        type=click.IntRange(1000, 9900),
        metavar="YEAR",
        help="The first year that a two-digit year may stand for, as in 1930.",
    ),
    click.option(
        "--serial-dates",
        multiple=True,
        metavar="COLUMNS",
        help="Columns of dates saved as a spreadsheet's day numbers, such as 45322.",
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether a row names the columns. Without one they are x0, x1 and so on.",
    ),
    click.option(
        "--delimiter",
        metavar="CHAR",
        callback=_check_delimiter,
        help="The separator, if it is not recognised.",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        callback=_check_encoding,
        help="The text's encoding, such as cp1252, latin-1 or utf-16.  [default: utf-8]",
    ),
    click.option("--sheet", metavar="NAME", help="A workbook's sheet.  [default: the first]"),
]


def _reads_data(command: _Command) -> _Command:
    for option in reversed(_READ_OPTIONS):
        command = option(command)
    return command


def _read_options(arguments: dict[str, Any]) -> ReadOptions:
    """Take the options that `_reads_data` adds out of a command's arguments."""
    require("pyarrow", "Reading a data file")
    return ReadOptions(*map(arguments.pop, ReadOptions._fields))


def _check_output(context: click.Context, option: click.Parameter, path: Path | None) -> Any:
    """Fail before the work rather than after it."""
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {str(path.parent)!r}.")
    return path


def _output(*names: str, **settings: Any) -> Callable[[_Command], _Command]:
    return click.option(*names, type=_OUTPUT, callback=_check_output, **settings)


_EVENT = click.option(
    "--event",
    metavar="CLASS",
    help="The class of interest, whose rate is shown and ranked.  [default: the rarest]",
)
_COST = click.option(
    "--cost",
    "costs",
    multiple=True,
    metavar="ACTUAL:PREDICTED=N",
    help="What an error costs, as in bad:good=5. Other errors cost 1.",
)
_LAYOUT = click.option(
    "--layout",
    type=click.Choice(["right", "down"]),
    help="Which way --plot grows a tree. down fits a slide.  [default: right]",
)


def _refuse_same_outputs(arguments: dict[str, Any], *names: str) -> None:
    paths = [arguments[name].resolve() for name in names if arguments[name]]
    if len(set(paths)) < len(paths):
        raise ValueError(f"Each of --{', --'.join(names)} needs a file of its own.")


def _refuse_overwriting(output: Path | None, *inputs: Path) -> None:
    if output and output.exists() and any(map(output.samefile, inputs)):
        raise ValueError(f"{output} is an input, and would be overwritten. Choose another name.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="dtrs", prog_name="dtrs")
def dtrs() -> None:
    """Decision trees from CSV, TSV, Parquet, Excel and ARFF files.

    \b
      dtrs fit customers.csv --target churn -o churn.dtrs
      dtrs predict churn.dtrs new.csv -o scored.csv

    A MODEL may also be a file that LightGBM or XGBoost saved.
    """


@dtrs.command()
@click.argument("data", type=_INPUT)
@click.option("-t", "--target", required=True, metavar="COLUMN", help="The column to predict.")
@_output("-o", "--output", help="Save the model here.")
@click.option(
    "-a",
    "--algorithm",
    type=click.Choice(list(ALGORITHMS), case_sensitive=False),
    default="tree",
    show_default=True,
    metavar="NAME",
    help=f"One of: {', '.join(ALGORITHMS)}.",
)
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Inferred from the target by default.",
)
@click.option(
    "-s",
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="Set an estimator's parameter, as in max_depth=3.",
)
@click.option("--drop", multiple=True, metavar="COLUMNS", help="Leave out these columns.")
@click.option("--categorical", multiple=True, metavar="COLUMNS", help="Read these as categories.")
@click.option(
    "--numeric", multiple=True, metavar="COLUMNS", help="Read these as numbers, even 007."
)
@_output("--plot", help="Draw the model in an .svg, .png or .html file.")
@_LAYOUT
@_EVENT
@_COST
@_output(
    "--report",
    help="Write a tree's report to an .html file. The held-out rows then stay out of the model.",
)
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="SHARE",
    help="Score on this share of the rows; 0 skips scoring. By default, small tables are "
    "cross-validated and large ones hold out 0.2.",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="The random seed."
)
@_reads_data
def fit(**arguments: Any) -> None:
    """Fit a model to DATA; print it and its held-out score."""
    for name in ("output", "plot", "report"):
        _refuse_overwriting(arguments[name], arguments["data"])
    _refuse_same_outputs(arguments, "output", "plot", "report")
    options = _read_options(arguments)
    from dtrs.cli import _fit

    _fit.fit(options, **arguments)


@dtrs.command()
@click.argument("model", type=_INPUT)
@click.argument("data", type=_INPUT)
@_output("-o", "--output", help="A .csv, .tsv, .gz or .parquet file. By default, CSV on stdout.")
@click.option("--proba", is_flag=True, help="Add a column of probabilities per class.")
@click.option("--keep", multiple=True, metavar="COLUMNS", help="Copy only these columns of DATA.")
@click.option("--no-escape", is_flag=True, help="Leave text that looks like a formula as it is.")
@_reads_data
def predict(**arguments: Any) -> None:
    """Write the rows of DATA with a `prediction` column."""
    _refuse_overwriting(arguments["output"], arguments["data"], arguments["model"])
    options = _read_options(arguments)
    from dtrs.cli import _predict

    _predict.predict(options, **arguments)


@dtrs.command()
@click.argument("model", type=_INPUT)
@click.argument("data", type=_INPUT)
@click.option("-t", "--target", metavar="COLUMN", help="The true values; by default as in fit.")
@_EVENT
@_COST
@_output("--report", help="Write a tree's report to an .html file, with DATA as held-out rows.")
@_reads_data
def evaluate(**arguments: Any) -> None:
    """Score MODEL on the rows of DATA."""
    _refuse_overwriting(arguments["report"], arguments["data"], arguments["model"])
    options = _read_options(arguments)
    from dtrs.cli import _predict

    _predict.evaluate(options, **arguments)


@dtrs.command()
@click.argument("model", type=_INPUT)
@click.option("--rules", is_flag=True, help="Print a rule per leaf in place of the tree.")
@click.option("--tree", type=click.IntRange(0), metavar="N", help="Show an ensemble's Nth tree.")
@_output("--plot", help="Draw the model in an .svg, .png or .html file.")
@_LAYOUT
@_EVENT
@_output("--report", help="Write a tree's report to an .html file, with training figures only.")
def show(**arguments: Any) -> None:
    """Print MODEL: its settings, tree and top features."""
    for name in ("plot", "report"):
        _refuse_overwriting(arguments[name], arguments["model"])
    _refuse_same_outputs(arguments, "plot", "report")
    from dtrs.cli import _show

    _show.show(**arguments)


@dtrs.command()
@click.argument("model", type=_INPUT)
@click.option(
    "-f",
    "--format",
    "form",
    type=click.Choice(list(EXPORT_SUFFIXES.values()), case_sensitive=False),
    help="By default, what the output's name ends in.",
)
@_output("-o", "--output", help="Write here rather than to stdout.")
@click.option("--table", metavar="NAME", help="SQL: the table to select from.  [default: data]")
@click.option(
    "--dialect",
    metavar="NAME",
    help="SQL: ansi (the default), sqlite, duckdb, postgresql, mysql, bigquery, snowflake, spark.",
)
@click.option(
    "--select",
    type=click.Choice(["predict", "proba", "leaf"]),
    help="SQL: what to compute.  [default: predict]",
)
def export(**arguments: Any) -> None:
    """Write MODEL as SQL, Python, ONNX, Graphviz, JSON or text."""
    _refuse_overwriting(arguments["output"], arguments["model"])
    from dtrs.cli import _show

    _show.export(**arguments)


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status. Any failure is one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    said: set[str] = set()

    def show_warning(message: Warning | str, *origin: Any, **more: Any) -> None:
        if str(message) not in said:  # Every fold would repeat it.
            said.add(str(message))
            note(message)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            return dtrs.main(list(arguments) or ["--help"], "dtrs", standalone_mode=False) or 0
    except click.ClickException as error:
        say("error", error.format_message())
        return error.exit_code
    except click.Abort:
        say("error", "interrupted")
        return _INTERRUPTED
    except Exception as error:
        if os.environ.get("DTRS_TRACEBACK"):
            raise
        say("error", str(error) or type(error).__name__)
        return 1
