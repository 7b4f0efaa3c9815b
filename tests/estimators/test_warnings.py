"""A warning names the user's line, or else Python would show it only once for the whole program."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import DataConversionWarning

import dtrs
from tests.support import noisy

X, Y = noisy(30, 2)
CLASSIFIERS = [getattr(dtrs, name) for name in dtrs.__all__ if name.endswith("Classifier")]


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_warnings_point_at_the_caller(cls):
    with pytest.warns(UserWarning, match="unique classes|feature names") as caught:
        cls().fit(X, np.arange(len(X))).predict(pd.DataFrame(X, columns=["a", "b"]))
    assert [warning.filename for warning in caught] == [__file__] * 2


@pytest.mark.parametrize("container", [np.array, list, pd.DataFrame])
@pytest.mark.parametrize("cls", [dtrs.ID3Classifier, dtrs.GradientBoostingClassifier])
def test_a_column_of_labels_warns_in_any_container(cls, container):
    with pytest.warns(DataConversionWarning, match="column-vector") as caught:
        cls().fit(X, container([[target > 0] for target in Y]))
    assert [warning.filename for warning in caught] == [__file__]
