import os
from contextlib import ExitStack
from itertools import cycle

import pytest
from pyarrow.fs import S3FileSystem

pytest.register_assert_rewrite("tables")

from engines import PAYLOAD, HudiRs, Parka, Spark  # noqa: E402
from minio_server import minio  # noqa: E402
from private_network import inside_private_network, private_network  # noqa: E402
from releases import RELEASES  # noqa: E402
from spark_hudi import Sessions  # noqa: E402
from tables import Table  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--short", action="store_true", help="run only the cases that CI runs")
    parser.addoption("--every-case", action="store_true", help="run the whole matrix")


def pytest_configure(config):
    config.addinivalue_line("markers", "short: part of the short form")
    config.addinivalue_line("markers", "covering: part of the default form")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--every-case"):
        form = "short" if config.getoption("--short") else "covering"
        config.hook.pytest_deselected(items=[i for i in items if not i.get_closest_marker(form)])
        items[:] = [item for item in items if item.get_closest_marker(form)]


def pytest_terminal_summary(terminalreporter):
    if not private_network():
        terminalreporter.write_line(
            "Hudi ran without its timeline server: no network namespace can be made here."
        )


@pytest.fixture(scope="session")
def sessions(tmp_path_factory):
    sessions = Sessions(tmp_path_factory.mktemp("spark"))
    yield sessions
    sessions.close()


@pytest.fixture(scope="module")
def private():
    """One network for a module's tests and servers, with nothing else in it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(inside_private_network())
        except PermissionError:
            pytest.skip("needs root, or `unshare --net --map-root-user` before the command")
        yield


@pytest.fixture(scope="module")
def store(private, tmp_path_factory):
    with minio(tmp_path_factory.mktemp("minio") / "data"):
        yield S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])


@pytest.fixture
def new_table(case, tmp_path):
    return lambda **shape: Table(tmp_path / "trips", case.type, case.version, **shape)


@pytest.fixture
def new_ordered_table(case, new_table):
    """For tests of event-time ordering, which a job before Hudi 1.0 must ask for."""
    settings = {PAYLOAD: "org.apache.hudi.common.model.DefaultHoodieRecordPayload"}
    return lambda **shape: new_table(settings=settings if case.version == 6 else {}, **shape)


@pytest.fixture
def parka():
    return Parka()


@pytest.fixture
def spark(case, sessions):
    return Spark(sessions, RELEASES[case.version])


@pytest.fixture
def newest_spark(sessions):
    return Spark(sessions, RELEASES[max(RELEASES)])


@pytest.fixture
def hudi_rs():
    return HudiRs()


@pytest.fixture
def writers(case, parka, spark):
    """The writer of each commit in turn."""
    return cycle({"parka": parka, "hudi": spark}[name] for name in case.writers.split("+"))
