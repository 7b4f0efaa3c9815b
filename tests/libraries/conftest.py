import os

import pytest

pytest.register_assert_rewrite("tests.libraries.helpers", "tests.exports.engines")

os.environ["MLFLOW_DISABLE_TELEMETRY"] = os.environ["DO_NOT_TRACK"] = "true"
