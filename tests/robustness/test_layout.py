"""Only an array's values matter, and the caller's arrays stay the caller's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from tests.support import (
    ROWS,
    STAIRS,
    STEP,
    assert_close,
    assert_learns,
    assert_same_tree,
    classifier,
    column,
    every_kind,
    noisy,
    regressor,
)


def unaligned(array):
    raw = np.zeros(array.nbytes + 1, dtype=np.uint8)
    view = raw[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


def record_field(array):
    layout = [("flag", "u1"), ("value", array.dtype)]
    records = np.zeros(array.shape, dtype=layout)
    records["value"] = array
    return records["value"]


def read_only(array):
    return np.frombuffer(array.tobytes(), dtype=array.dtype).reshape(array.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda array: array.repeat(3, axis=0)[::3],
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "byteswapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "unaligned": unaligned,
    "record_field": record_field,
    "read_only": read_only,
}


@every_kind
@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layout(kind, layout):
    """Only an array's values matter, not how they are laid out in memory."""
    arrange = LAYOUTS[layout]
    X = np.column_stack([ROWS % 3, ROWS * 1.1])
    assert_close(regressor(kind).fit(X, STAIRS).predict(arrange(X)), STAIRS)
    weights = arrange(1.0 + ROWS % 4)
    model = regressor(kind).fit(arrange(X), arrange(STAIRS), sample_weight=weights)
    assert_close(model.predict(X), STAIRS)


@every_kind
def test_inputs_are_neither_changed_nor_kept(kind):
    """Fitting leaves its inputs alone, and later edits to them change nothing."""
    originals = (column(39.0 - ROWS), STAIRS, 1.0 + ROWS % 4)
    X, y, weights = arrays = [array.copy() for array in originals]
    model = regressor(kind).fit(X, y, sample_weight=weights)
    for array, original in zip(arrays, originals, strict=True):
        assert_array_equal(array, original)
        array[...] = 0
    assert_close(model.predict(originals[0]), STAIRS)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "i8"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_of_a_table_large_enough_for_histograms(layout, dtype):
    arrange = LAYOUTS[layout]
    X, y = noisy(3001, 19)
    X, y = (X * 1000).astype(dtype), np.digitize(y, [-1, 0, 1]).astype(dtype)
    expected = classifier(max_depth=6).fit(X, y)
    model = classifier(max_depth=6).fit(arrange(X), arrange(y))
    assert_same_tree(model, expected)
    assert_array_equal(model.predict(arrange(X)), expected.predict(X))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_of_several_outputs(layout):
    y = np.column_stack([STEP, STAIRS])
    for model in (regressor(), classifier()):
        assert_close(model.fit(column(ROWS), LAYOUTS[layout](y)).predict(column(ROWS)), y)


@every_kind
def test_broadcast_arrays(kind):
    """A stride of zero repeats one value."""
    X, weights = np.broadcast_to(column(ROWS, float), (40, 5)), np.broadcast_to(2.0, 40)
    assert_learns(regressor(kind), X, STAIRS, sample_weight=weights)
    assert_learns(regressor(kind), X, np.broadcast_to(3.0, 40))


@every_kind
def test_memory_mapped_files(kind, tmp_path):
    X, y = noisy()
    for name, array in {"X": X, "y": y}.items():
        np.save(tmp_path / name, array)
    mapped = [np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in "Xy"]
    assert_learns(regressor(kind), *mapped)


@every_kind
def test_sparse_input_is_not_tidied_in_place(kind):
    """Unsorted and repeated entries are legal, and the caller's arrays keep them."""
    X = sparse.csr_array(([1.0, 2.0, 3.0, 4.0], [1, 0, 0, 0], [0, 2, 4, 4]), shape=(3, 2))
    assert_learns(regressor(kind), X, [0.0, 1.0, 2.0])
    assert (X.data.tolist(), X.indices.tolist()) == ([1, 2, 3, 4], [1, 0, 0, 0])
