"""Trees, forests and boosting on Dask arrays and frames, trained where the partitions are."""

from dtrs._utils.optional import require

require("dask.array", "dtrs.dask")
require("dask.dataframe", "dtrs.dask")
require("distributed", "dtrs.dask")

from dtrs.dask._boosting import (  # noqa: E402
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from dtrs.dask._forests import RandomForestClassifier, RandomForestRegressor  # noqa: E402
from dtrs.dask._trees import DecisionTreeClassifier, DecisionTreeRegressor  # noqa: E402

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
