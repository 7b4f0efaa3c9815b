import os
import shutil
import socket
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import psycopg
import pymysql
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
        settings = f"-h 127.0.0.1 -p {port} -k '' -F -c timezone=Asia/Tokyo"
        run("pg_ctl", "-l", "log", "-o", settings, "start")
        try:
            with psycopg.connect(host="127.0.0.1", port=port, user="dtrs", dbname="postgres") as db:
                yield db
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def mariadb():
    """A connection to a server of the tests' own, which listens only on a private socket."""
    server = shutil.which("mariadbd", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if not server:
        pytest.skip("MariaDB is not installed")
    with tempfile.TemporaryDirectory() as folder:
        address = Path(folder, "socket")
        options = ["--no-defaults", f"--datadir={folder}", f"--socket={address}", "--user=root"]
        options += ["--skip-networking", "--skip-grant-tables", "--innodb-log-file-size=4M"]
        # The zone in which the clocks go back within `tables.COLUMNS`.
        with subprocess.Popen([server, *options], env={"TZ": "Europe/Paris"}) as process:
            try:
                while not address.exists():
                    assert process.poll() is None, "MariaDB did not start"
                    time.sleep(0.05)
                with pymysql.connect(unix_socket=str(address), user="dtrs") as db:
                    db.query("CREATE DATABASE dtrs CHARACTER SET utf8mb4")
                    db.select_db("dtrs")
                    yield db
            finally:
                process.kill()


@pytest.fixture(params=[*engines.SQL_ENGINES, "python", "onnx"])
def target(request):
    return request.param


@pytest.fixture
def run_sql(request, target):
    if target == "postgresql":
        return partial(engines.run_postgres, request.getfixturevalue("postgres"))
    if target == "mysql":
        return partial(engines.run_mysql, request.getfixturevalue("mariadb"))
    return {"sqlite": engines.run_sqlite, "duckdb": engines.run_duckdb}.get(target)


@pytest.fixture
def check(target, run_sql):
    """Assert that a model's export to each target in turn equals the model on some rows."""
    if run_sql:
        return partial(engines.check_sql, run=run_sql, dialect=target)
    return engines.check_python if target == "python" else engines.check_onnx
