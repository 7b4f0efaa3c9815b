"""Print a pin of the oldest release that pyproject.toml allows of each dependency, for pip."""

import tomllib
from itertools import chain
from pathlib import Path

PYPROJECT = Path(__file__).parent.parent / "pyproject.toml"

if __name__ == "__main__":
    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
    print(*sorted({requirement.replace(">=", "==") for requirement in requirements}), sep="\n")
