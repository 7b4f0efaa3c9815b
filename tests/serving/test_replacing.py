"""A file is replaced whole or not at all."""

import errno
import os
import time

import pytest

import dtrs
from tests.serving.models import fitted
from tests.support import posix_only, run_child

WRITERS = {
    "model.dtrs": "tree.save(path)",
    "tree.svg": "tree.plot(path)",
    "tree.html": "tree.plot().save(path)",
    "importances.svg": "tree.plot_importances(path)",
    "pruning.svg": "tree.plot_pruning(path)",
    "tree.dot": "dtrs.tree.export_graphviz(tree, path)",
}


@posix_only
def test_a_file_that_cannot_be_finished_leaves_the_old_one(tmp_path):
    run_child(f"""
        import resource, signal
        tree = dtrs.DecisionTreeRegressor(max_depth=2).fit(*noisy(50))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
        for name, write in {WRITERS}.items():
            path = Path({str(tmp_path)!r}, name)
            path.write_text("old")
            with pytest.raises(OSError, match="too large"):
                exec(write)
    """)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(
        WRITERS, "old"
    )


@pytest.fixture
def reader(monkeypatch):
    """As on Windows, no file can be replaced while the reader has `seconds` left to read."""
    replace = os.replace

    class Reader:
        seconds = 0.0

    def replace_unless_open(source, target):
        if Reader.seconds > 0:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    def sleep(seconds):
        Reader.seconds -= seconds

    monkeypatch.setattr(os, "replace", replace_unless_open)
    monkeypatch.setattr(time, "sleep", sleep)
    return Reader


def test_saving_waits_for_a_reader(reader, tmp_path):
    reader.seconds = 3
    fitted("DecisionTreeRegressor").save(tmp_path / "model")
    assert dtrs.load(tmp_path / "model").n_outputs_ == 1


def test_a_reader_that_stays_keeps_its_file(reader, tmp_path):
    reader.seconds = 60
    (tmp_path / "model").write_text("old")
    with pytest.raises(PermissionError, match=r"open in another program.*model"):
        fitted("DecisionTreeRegressor").save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
