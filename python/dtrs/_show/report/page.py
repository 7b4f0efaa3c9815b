"""The report's page: its sections, in the order that a reader needs them."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.resources import files
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs._show.numbers import amount, counted, digits_between, rate, rounded
from dtrs._show.pictures.gains import picture_of_gains
from dtrs._show.pictures.picture import Picture
from dtrs._show.pictures.plot_data import PlotData
from dtrs._show.pictures.svg import without_title
from dtrs._show.pictures.tree import pictures_for_paper
from dtrs._show.ranking import TOP_SHARE
from dtrs._show.report.markup import add, add_table
from dtrs._show.report.scores import Decisions, Errors, Score, class_scores, number_scores
from dtrs._show.report.segment_table import MOST_SEGMENTS, add_segments
from dtrs._show.sole_class import sole_class
from dtrs._utils.table import Table

if TYPE_CHECKING:
    from dtrs._input.training import TrainingSet

_MATRIX_CLASSES = 10
_PORTRAIT_WIDTH = 1000  # A wider tree is printed on a landscape page.
# The page runs nothing and loads nothing, whatever it holds.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


@dataclass
class Report:
    """What the page is written from."""

    plot_data: PlotData
    event: int | None  # None for a regressor.
    held_out: TrainingSet | None
    segments: Table
    importances: Picture
    pruning: Picture
    sql: str | ValueError  # The query, or the reason that there can be none.
    dialect: str
    settings: dict[str, str]
    edits: tuple[str, ...]  # A sentence for each, in order.

    @property
    def model(self) -> FittedModel:
        return self.plot_data.model

    @property
    def class_names(self) -> list[str]:
        return self.plot_data.class_names[0]

    @property
    def event_name(self) -> str | None:
        return None if self.event is None else f"“{self.class_names[self.event]}”"


def to_html(report: Report) -> bytes:
    html = Element("html", lang="en")
    head, body = SubElement(html, "head"), SubElement(html, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    SubElement(head, "link", rel="icon", href="data:,")
    add(head, "title", report.plot_data.title)
    SubElement(head, "style").text = files(__package__).joinpath("page.css").read_text("utf-8")

    header, navigation = add(body, "header"), Element("nav")
    add(header, "h1", report.plot_data.title)

    def section(name: str, heading: str) -> Element:
        add(navigation, "a", heading).set("href", f"#{name}")
        element = SubElement(body, "section", id=name)
        add(element, "h2", heading)
        return element

    _add_size(header, report)
    if report.event is None:
        _add_number_scores(header, section("scores", "Scores"), report)
    else:
        _add_class_scores(header, section("scores", "Scores"), report, report.event)
    _add_tree(section("tree", "The tree"), report)
    _add_segments(section("segments", "Segments"), report)
    gains = picture_of_gains(report.model, report.event, report.held_out)
    _add_chart(section("gains", "Gains"), gains)
    _add_chart(section("importances", "Importances"), report.importances)
    _add_chart(section("pruning", "Pruning curve"), report.pruning)
    _add_sql(section("sql", "SQL"), report)
    _add_settings(section("settings", "How it was fitted"), report)
    header.append(navigation)
    # A browser would read a carriage return in one of the query's texts as a line feed.
    page = tostring(html, encoding="unicode", method="html").replace("\r", "&#13;")
    return f"<!DOCTYPE html>\n{page}\n".encode(errors="backslashreplace")


def _add_size(header: Element, report: Report) -> None:
    segments = report.segments
    rows, leaves = counted(segments["n"].sum(), "training row"), len(segments["node"])
    words = f"A decision tree sorts {rows} into {counted(leaves, 'segment')}."
    if report.held_out is not None:
        words += f" It is checked on {counted(report.held_out.n_rows, 'held-out row')}."
    if report.edits:
        words += " It was edited after its fit."
    add(header, "p", words)
    if report.held_out is None:
        words = "No rows were held out. Every figure is from training, and so flatters the tree."
        add(header, "p", words, "warning")
    elif _repeats_training(segments):
        words = "The held-out rows match the training rows in every segment. If they are the same"
        add(header, "p", f"{words} rows, they are no check, and flatter the tree.", "warning")


def _repeats_training(segments: Table) -> bool:
    figure = "rate" if "rate" in segments else "mean"
    return np.array_equal(segments["n"], segments["holdout_n"]) and np.allclose(
        segments[figure], segments[f"holdout_{figure}"], rtol=1e-9, atol=0, equal_nan=True
    )


def _add_class_scores(header: Element, section: Element, report: Report, event: int) -> None:
    model, name = report.model, str(report.event_name)
    samples = {"Training": Decisions.in_training(model, event)}
    if report.held_out is not None:
        samples["Held out"] = Decisions.on(model, report.held_out, event)
    ranking = list(samples.values())[-1].ranking(event)
    if ranking.events.any():
        overall, lift = ranking.events.sum() / ranking.rows.sum(), ranking.lift()
        add(
            header,
            "p",
            f"Of the {_last_sample(report)} rows, {rate(overall)} are {name}. Among the "
            f"{TOP_SHARE:.0%} that the tree ranks highest, {rate(overall * lift)} are. Those rows "
            f"hold {rate(lift * TOP_SHARE)} of all {name}.",
        )
    if model.costs is not None:
        cost, least = list(samples.values())[-1].costs(model.costs)
        words = f"Its errors cost {rounded(cost, 3)} per row. Treating all rows alike costs"
        add(header, "p", f"{words} at least {rounded(least, 3)}.")
    if (sole := sole_class(model)) is not None:
        words = f"Every segment predicts “{report.class_names[sole]}”."
        if model.tree.n_leaves > 1:
            words += " Their rates still differ, so use the tree to rank rows."
        add(header, "p", words, "warning")

    costs = model.costs
    _add_scores(section, report, [class_scores(d, event, name, costs) for d in samples.values()])
    if len(report.class_names) <= _MATRIX_CLASSES:
        matrices = add(section, "div", kind="matrices")
        for sample, decisions in samples.items():
            matrix = decisions.confusion(len(report.class_names))
            _add_matrix(matrices, sample, matrix if matrix[-1].any() else matrix[:-1], report)
        if costs is not None:
            _add_matrix(matrices, "Costs", costs, report)


def _add_number_scores(header: Element, section: Element, report: Report) -> None:
    samples = [Errors.in_training(report.model, report.segments)]
    if report.held_out is not None:
        samples.append(Errors.on(report.model, report.held_out))
    errors = samples[-1]
    if errors.deviation > 0:  # It is NaN for a tree that holds no counts.
        add(
            header,
            "p",
            f"On the {_last_sample(report)} rows its root mean squared error is "
            f"{rounded(errors.root_mean_square, 3)}, where always predicting their mean gives "
            f"{rounded(errors.deviation, 3)}.",
        )
    _add_scores(section, report, list(map(number_scores, samples)))


def _last_sample(report: Report) -> str:
    return "training" if report.held_out is None else "held-out"


def _add_scores(section: Element, report: Report, columns: list[list[Score]]) -> None:
    sizes = [amount(report.segments["n"].sum())]
    if report.held_out is not None:
        sizes.append(amount(report.held_out.n_rows))
    rows = [["Rows", *sizes, ""]]
    for scores in zip(*columns, strict=True):
        if any(score.figure for score in scores):
            figures = (score.figure or "n/a" for score in scores)
            rows.append([scores[0].name, *figures, scores[0].meaning])
    samples = ["Training", "Held out"][: len(columns)]
    add_table(section, ["Score", *samples, "Meaning"], rows, "scores")
    counts = report.model.tree.counts
    if counts.is_weighted and not counts.is_real:
        words = "Training figures have the weights that the tree grew on, and are not real rates."
        add(section, "p", words)
    elif counts.is_weighted:
        add(section, "p", "Training figures are weighted by the rows' sample weights.")
    if report.held_out is not None and report.held_out.targets.weights is not None:
        add(section, "p", "Held-out figures are weighted by the rows' sample weights.")


def _add_matrix(parent: Element, name: str, matrix: NDArray[np.float64], report: Report) -> None:
    block = add(parent, "div")
    add(block, "h3", name)
    actual = [*report.class_names, "a new class"]
    rows = [[label, *map(rounded, row)] for label, row in zip(actual, matrix, strict=False)]
    header = ["Actual", *(f"Predict {label}" for label in report.class_names)]
    add_table(block, header, rows, "matrix")


def _add_tree(section: Element, report: Report) -> None:
    add(
        section,
        "p",
        "A row starts at node #0, and follows the branch that describes it until it reaches a "
        "segment. A branch is as wide as its share of the training rows.",
    )
    for picture in pictures_for_paper(report.plot_data, report.event):
        if picture.width > _PORTRAIT_WIDTH:
            section.set("class", "wide")
        figure = add(section, "figure", kind="picture")
        figure.set("style", f"--width:{picture.width}px")
        figure.append(without_title(picture._drawing))


def _add_segments(section: Element, report: Report) -> None:
    tree, leaves = report.model.tree, report.segments["node"][:MOST_SEGMENTS]
    if report.event is None:
        values = tree.value[leaves, 0, 0]
        digits = digits_between(values.min(), values.max())
        are_means = np.allclose(values, report.segments["mean"][: len(leaves)], rtol=1e-9, atol=0)
        predictions = None if are_means else [rounded(value, digits) for value in values]
        words = "By falling mean in training. Lift is a segment's mean over that of all rows."
    else:
        predictions = [report.class_names[index] for index in tree.class_indices(leaves)[:, 0]]
        words = (
            f"By falling rate of {report.event_name} in training, with its 95% interval. Lift is a "
            "segment's rate over that of all rows."
        )
    add(section, "p", f"{words} Rules are in plain words; the SQL below is exact.")
    add_segments(section, report.segments, predictions)
    if report.held_out is not None:
        missed = report.held_out.n_rows - report.segments["holdout_n"].sum()
        if missed and not tree.is_binary:
            words = "are in no one segment, for they lack a tested value. The scores include them."
            add(section, "p", f"{missed:,} of the held-out rows {words}")


def _add_chart(section: Element, picture: Picture) -> None:
    add(section, "figure", kind="chart").append(without_title(picture._drawing))


def _add_sql(section: Element, report: Report) -> None:
    if isinstance(report.sql, ValueError):
        add(section, "p", f"There is no query for this tree. {report.sql}")
        return
    words = "gives the tree's prediction for every row, with missing values and new categories."
    add(section, "p", f"This query, in the dialect “{report.dialect}”, {words}")
    add(section, "pre").text = report.sql


def _add_settings(section: Element, report: Report) -> None:
    add(
        section,
        "p",
        "The folds and the choice of categorical columns are not listed. "
        "Other parameters have their defaults.",
    )
    add_table(section, ["Setting", "Value"], report.settings.items(), "settings")
    if report.edits:
        add(section, "h3", "Edits after the fit")
        add(section, "p", "Each has the node numbers of the tree before it.")
        edits = add(section, "ol", kind="edits")
        for edit in report.edits:
            add(edits, "li", edit)
