"""Evidence that every tree is the one that an exhaustive search would grow.

The properties are derandomised. DTRS_EXAMPLES_FACTOR=50 tries fifty times as many examples.
"""

import pytest

pytest.register_assert_rewrite("tests.exactness.audit", "tests.exactness.comparing")
