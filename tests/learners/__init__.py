"""ID3, C4.5, pruning by held-out rows, and the arithmetic that explains a split."""

import pytest

pytest.register_assert_rewrite("tests.learners.editing", "tests.learners.helpers")
