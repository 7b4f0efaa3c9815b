import os
import shutil
import socket
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import psycopg
import pytest

pytest.register_assert_rewrite("tests.exports.engines")

from tests.exports import engines  # noqa: E402


@pytest.fixture(scope="session")
def postgres():
    """A connection to a server of the tests' own."""
    installed = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not installed[0]:
        pytest.skip("PostgreSQL is not installed")
    programs = Path(installed[0]).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder)

        run("initdb", "--no-sync", "--auth=trust", "-U", "dtrs", "-E", "UTF8", "--no-locale")
        settings = f"-h 127.0.0.1 -p {port} -k '' -F -c jit=off -c timezone=Asia/Tokyo"
        run("pg_ctl", "-l", "log", "-o", settings, "start")
        try:
            with psycopg.connect(host="127.0.0.1", port=port, user="dtrs", dbname="postgres") as db:
                yield db
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "duckdb", "postgresql", "python", "onnx"])
def target(request):
    return request.param


@pytest.fixture
def run_sql(request, target):
    if target == "postgresql":
        return partial(engines.run_postgres, request.getfixturevalue("postgres"))
    return {"sqlite": engines.run_sqlite, "duckdb": engines.run_duckdb}.get(target)


@pytest.fixture
def check(target, run_sql):
    """Assert that a model's export to each target in turn equals the model on some rows."""
    if run_sql:
        return partial(engines.check_sql, run=run_sql, dialect=target)
    return engines.check_python if target == "python" else engines.check_onnx
