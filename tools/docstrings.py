"""Write the Parameters and Attributes of each estimator's docstring, from docstrings.toml.

Editors read docstrings from the source without running it, so the full text has to stand there.
"""

import inspect
import re
import tomllib
from pathlib import Path
from textwrap import fill, indent

import dtrs

_SOURCE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_ENTRY = re.compile(r"^(\w+) : (.*)\n((?:    .*\n)+)", re.MULTILINE)
_WIDTH = 92  # Of a description, which is indented by eight.
_COMMON_ATTRIBUTES = [
    "feature_importances_",
    "feature_names_in_",
    "is_categorical_",
    "n_features_in_",
]


def sections(estimator: type) -> str:
    """Return the two sections, indented as they are in the class."""
    listed = _SOURCE["estimators"][estimator.__name__]
    entries = {
        name: (kind, description)
        for group in listed["entries"]
        for name, kind, description in _ENTRY.findall(_SOURCE["entries"][group])
    }

    def describe(name: str, suffix: str = "") -> str:
        kind, description = entries[name]
        body = fill(" ".join(description.split()), _WIDTH, break_on_hyphens=False)
        return f"{name} : {kind}{suffix}\n{indent(body, '    ')}\n"

    parameters = "".join(
        describe(name, f", default={parameter.default!r}")
        for name, parameter in inspect.signature(estimator).parameters.items()
    )
    attributes = "".join(map(describe, sorted(listed["attributes"] + _COMMON_ATTRIBUTES)))
    text = f"Parameters\n----------\n{parameters}\nAttributes\n----------\n{attributes}\n"
    return indent(text, "    ")


def render() -> dict[Path, str]:
    """Return each file that defines an estimator, as it should read."""
    files: dict[Path, str] = {}
    for name in _SOURCE["estimators"]:
        estimator = getattr(dtrs, name)
        path = Path(inspect.getfile(estimator))
        source = files.get(path) or path.read_text(encoding="utf-8")
        start = source.index("    Parameters\n", source.index(f"class {name}("))
        end = source.index("    Examples\n", start)
        files[path] = source[:start] + sections(estimator) + source[end:]
    return files


if __name__ == "__main__":
    for path, source in render().items():
        path.write_text(source, encoding="utf-8")
