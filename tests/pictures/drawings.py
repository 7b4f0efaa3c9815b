"""Reading pictures back, and trees that are awkward to draw."""

import re
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, load_digits

import dtrs

SVG = "{http://www.w3.org/2000/svg}"

ODD_TEXTS = [
    "<script>window.ran = 1</script>",
    '"><img src=x onerror="window.ran = 1">',
    "a & b's ]]> $script $x^2$ <!--",
    "two\nlines\x00\ud800",
    "顧客の年齢と契約の種類",
    "العمر بالسنوات",
    "Возраст клиента",
    "ग्राहक की आयु",
    "W" * 300,
]


def parse(picture):
    return ElementTree.fromstring(picture.to_svg())


def find(element, kind):
    return [found for found in element.iter() if found.get("class") == kind]


def texts(element):
    return [text.text for text in element.iter(f"{SVG}text")]


def nodes(picture):
    return {int(node.get("data-node")): node for node in find(parse(picture), "node")}


def labels(picture):
    return {n: " ".join(texts(find(node, "label")[0])) for n, node in nodes(picture).items() if n}


def cards(picture):
    """Return each card's own lines: all but its number and its histogram's."""
    found = {n: find(node, "card")[0] for n, node in nodes(picture).items()}
    return {n: [text.text for text in card.findall(f"{SVG}text")] for n, card in found.items()}


def fills(picture):
    found = {n: find(node, "card")[0] for n, node in nodes(picture).items()}
    return {n: card.find(f"{SVG}rect").get("fill") for n, card in found.items()}


def footnotes(picture):
    return " ".join(texts(find(parse(picture), "footnotes")[0]))


def notes(picture):
    return " ".join(texts(find(parse(picture), "heading")[0]))


def text_boxes(element, x=0.0, y=0.0):
    """Yield each line's left, top, right and bottom."""
    dx, dy = map(float, re.findall(r"[-\d.]+", element.get("transform", "0 0")))
    if element.tag == f"{SVG}text":
        left, base, size, width = (
            float(element.get(name)) for name in ("x", "y", "font-size", "textLength")
        )
        yield x + left, y + base - 0.85 * size, x + left + width, y + base + 0.2 * size
    for child in element:
        yield from text_boxes(child, x + dx, y + dy)


def overlaps(boxes):
    """Return the pairs of boxes that share some area."""
    left, top, right, bottom = np.array(boxes).T
    meet = (left[:, None] < right) & (top[:, None] < bottom)
    return np.argwhere(np.triu(meet & meet.T, 1)).tolist()


def customers(rows=600):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(45, 15, rows)),
            "town": rng.choice([f"Town number {n}" for n in range(12)], rows),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, rows), "D"),
            "seen": pd.to_datetime(rng.integers(16e17, 17e17, rows), utc=True),
            "wait": pd.to_timedelta(rng.integers(0, 10**6, rows), "s"),
            "size": pd.Categorical(rng.choice(list("SML"), rows), list("SML"), ordered=True),
            "paid": rng.random(rows) < 0.5,
        }
    )
    score = 1.0 * (X.age > 50) + (X.joined > "2021-06") + X.paid + (X["size"] > "S")
    score += 1.0 * (X.town < "Town number 4") + (X.seen > "2022-06") + (X.wait > "5D")
    return X, pd.Series(np.where(score + rng.normal(0, 0.3, rows) > 3.5, "left", "stayed"))


def odd_table():
    codes = np.random.default_rng(0).integers(len(ODD_TEXTS), size=(400, len(ODD_TEXTS)))
    values = np.array(ODD_TEXTS, object)
    X = pd.DataFrame(values[codes], columns=pd.Index(ODD_TEXTS, dtype=object), dtype=object)
    return X, values[codes[:, :4].sum(axis=1) // 2 % len(values)]


@cache
def chain(depth):
    """Return a tree that peels off one row at each level, and its rows."""
    X = np.arange(depth + 1.0)[:, None]
    model = dtrs.DecisionTreeClassifier().fit(X, np.arange(depth + 1) % 2)
    assert model.get_depth() == depth
    return model, X


def drawn(model, X, y, **options):
    return model.fit(X, y).plot(X=X, y=y, **options)


def _extremes(**options):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 3)) * [1.7e308, 1e-300, 1.0]
    X[:20, 2], X[20:40, 2] = np.inf, -np.inf
    return drawn(
        dtrs.DecisionTreeRegressor(max_depth=4), X, np.sign(X).sum(axis=1) * 1e150, **options
    )


def _outputs(**options):
    X, y = load_digits(return_X_y=True)
    return drawn(
        dtrs.DecisionTreeClassifier(max_depth=3), X, y[:, None] % np.arange(2, 9), **options
    )


def _wide(**options):
    X = pd.DataFrame({"id": [f"shop {n % 300}" for n in range(900)]})
    return drawn(dtrs.ID3Classifier(), X, np.arange(900) % 300 % 40, **options)


GALLERY = {
    "cart": lambda: drawn(dtrs.DecisionTreeClassifier(), *customers(), highlight=3),
    "whole": lambda: drawn(dtrs.DecisionTreeClassifier(), *customers(), max_depth=99),
    "id3": lambda: drawn(dtrs.ID3Classifier(max_depth=3), *customers(), max_depth=3),
    "c45": lambda: drawn(dtrs.C45Classifier(), *customers(), highlight=[None] * 7),
    "odd": lambda: drawn(dtrs.DecisionTreeClassifier(), *odd_table(), title=ODD_TEXTS[0] * 9),
    "odd-id3": lambda: drawn(dtrs.ID3Classifier(), *odd_table(), highlight=0),
    "regression": lambda: drawn(dtrs.DecisionTreeRegressor(), *load_diabetes(return_X_y=True)),
    "digits": lambda: drawn(dtrs.DecisionTreeClassifier(), *load_digits(return_X_y=True)),
    "one-leaf": lambda: drawn(dtrs.DecisionTreeRegressor(), [[0], [0]], [1, 1]),
    "extremes": _extremes,
    "outputs": _outputs,
    "wide": _wide,
    "event": lambda: drawn(dtrs.DecisionTreeClassifier(), *customers(), event="left", highlight=3),
    "down": lambda: drawn(dtrs.DecisionTreeClassifier(), *customers(), layout="down", highlight=3),
    "down-c45": lambda: drawn(dtrs.C45Classifier(), *customers(), layout="down", event="left"),
    "down-odd": lambda: drawn(
        dtrs.DecisionTreeClassifier(), *odd_table(), layout="down", event=ODD_TEXTS[-1]
    ),
    "down-extremes": lambda: _extremes(layout="down"),
    "down-outputs": lambda: _outputs(layout="down"),
    "down-wide": lambda: _wide(layout="down"),
    "gains": lambda: dtrs.C45Classifier().fit(*customers()).plot_gains(None, *customers(900)),
    "pruning": lambda: dtrs.DecisionTreeClassifier(ccp_alpha="cv").fit(*customers()).plot_pruning(),
    "no-pruning": lambda: dtrs.DecisionTreeRegressor().fit([[0]], [1]).plot_pruning(),
    "importances": lambda: dtrs.DecisionTreeClassifier().fit(*odd_table()).plot_importances(),
}


@cache
def example(name):
    return GALLERY[name]()
