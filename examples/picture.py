"""Draw the picture in docs/pictures.md: python examples/picture.py [PATH]"""

import sys
from pathlib import Path

from customers import customers

import dtrs

DEFAULT_PATH = Path(__file__).parents[1] / "docs" / "images" / "churn.svg"


if __name__ == "__main__":
    X, y = customers()
    tree = dtrs.DecisionTreeClassifier(ccp_alpha="cv-1se").fit(X, y)
    path = sys.argv[1] if len(sys.argv) > 1 else DEFAULT_PATH
    tree.plot(path, X, y, title="Which customers cancel?")
    print(f"Wrote {path}")
