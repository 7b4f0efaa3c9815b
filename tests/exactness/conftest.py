import warnings

import pytest


@pytest.fixture(autouse=True)
def many_classes_are_intended():
    warnings.filterwarnings("ignore", "The number of unique classes")
