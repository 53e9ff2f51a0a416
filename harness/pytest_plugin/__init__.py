"""The pytest plugin. Every pytest run loads it, so its other modules are imported on use."""

import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from harness import Chat
    from harness.pytest_plugin.chats import Chats
    from harness.pytest_plugin.matrices import Matrices

_CHATS = pytest.StashKey["Chats"]()
_MATRICES = pytest.StashKey["Matrices"]()
_ORDER = ("failed", "blocked", "passed", "skipped")
_OPTIONS = {
    "bot_cmd": ("CMD", "The command that starts your bot in the sandbox. Default: harness.toml's."),
    "model": ("KIND", "scripted or own: the model that the bot gets. Default: harness.toml's."),
    "config": ("PATH", "A harness.toml, or its folder."),
    "timeout": ("TIME", "How long a step waits for its answer."),
    "settle": ("TIME", "The quiet time that ends a turn."),
}
_REPEATABLE = {
    "platform": ("NAME", "Test on telegram or discord. Repeatable. Default: each that is configured."),
    "matrix": ("NAME_OR_PATH", "Collect a matrix as tests, one for each cell. Repeatable."),
    "var": ("KEY=VALUE", "Set a variable. Repeatable."),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("channel-harness", "testing chat bots with harness")
    group.addoption("--harness-live", action="store_true", help="Test the real bot, not the sandbox.")
    for options, action in ((_OPTIONS, "store"), (_REPEATABLE, "append")):
        for name, (metavar, text) in options.items():
            group.addoption(f"--harness-{name.replace('_', '-')}", action=action, metavar=metavar, help=text)
    parser.addini("harness_matrices", "Matrices to collect when no test is named.", type="linelist")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "harness_chat(platforms, where, guards, never, notices, expected_errors, control, profile, timeout, "
        "settle): "
        "where and how the harness_chat fixture talks to the bot",
    )
    spread = getattr(config.option, "numprocesses", None) or getattr(config.option, "tx", None)
    if config.getoption("harness_live") and spread:
        raise pytest.UsageError("--harness-live cannot be used with -n: the workers would share their chats.")
    config.pluginmanager.register(_Tally(), "channel-harness-tally")


def _chats(config: pytest.Config) -> "Chats":
    from harness.pytest_plugin.chats import Chats

    if _CHATS not in config.stash:
        config.stash[_CHATS] = Chats(config)
        config.pluginmanager.register(config.stash[_CHATS], "channel-harness-run")
    return config.stash[_CHATS]


def _matrices(config: pytest.Config) -> "Matrices":
    from harness.pytest_plugin.matrices import Matrices

    return config.stash.setdefault(_MATRICES, Matrices(config, _chats(config)))


@pytest.fixture
def harness_platform(request: pytest.FixtureRequest) -> str:
    """`telegram` or `discord`. A test that uses this runs once for each platform."""
    if not hasattr(request, "param"):
        pytest.fail("Name the harness fixture among the test's arguments, to run on each platform.", False)
    return str(request.param[0])


@pytest.fixture
def harness_new_chat(
    request: pytest.FixtureRequest, harness_platform: str
) -> "Iterator[Callable[..., Chat]]":
    """Opens one more chat on the test's platform. It takes `where` and the marker's other options."""
    __tracebackhide__ = True
    yield from _chats(request.config).opener(request.node, harness_platform)


@pytest.fixture
def harness_chat(harness_new_chat: "Callable[..., Chat]") -> "Chat":
    """A conversation with the bot, judged as a matrix's check is."""
    __tracebackhide__ = True
    return harness_new_chat()


@pytest.fixture
def harness_bot_files(request: pytest.FixtureRequest, harness_platform: str) -> Path:
    """The project's folder as the bot has it, to seed or inspect its files."""
    __tracebackhide__ = True
    return _chats(request.config).connected(request.session).files(harness_platform)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "harness_platform" in metafunc.fixturenames:
        _chats(metafunc.config).parametrize(metafunc)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Only a file that was named is taken: a folder's other TOML files are not ours."""
    named = file_path.suffix == ".toml" and parent.session.isinitpath(file_path)
    if named and b"[[check" in file_path.read_bytes().replace(b"\0", b"").replace(b" ", b""):
        return _matrices(parent.config).matrix_file(parent, file_path)
    return None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, items: list[pytest.Item]
) -> Generator[None, None, None]:
    config = session.config
    unasked = config.args_source is not pytest.Config.ArgsSource.ARGS
    listed = [(name, config.rootpath) for name in config.getini("harness_matrices") if unasked]
    given = [(name, config.invocation_params.dir) for name in config.getoption("harness_matrix") or ()]
    for name, folder in given or listed:
        known = {item.nodeid for item in items}
        items += [
            item for item in _matrices(config).matrix_items(session, name, folder) if item.nodeid not in known
        ]
    return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    # A test may use the API with none of the fixtures.
    if "harness.api.loop" in sys.modules:
        from harness.pytest_plugin.report import amend

        amend(report, item, call)
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report: pytest.TestReport) -> tuple[str, str, str] | None:
    if report.failed and getattr(report, "harness_status", None) == "blocked":
        return "failed" if report.when == "call" else "error", "B", "BLOCKED"
    return None


class _Tally:
    """Reads only reports, so that it also works where xdist gathers them."""

    def __init__(self) -> None:
        self._statuses: dict[str, str] = {}
        self._lines: dict[str, None] = {}
        self._where = ""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not (where := getattr(report, "harness_where", None)):
            return
        self._where = where
        if status := getattr(report, "harness_status", None):
            earlier = self._statuses.get(report.nodeid, status)
            self._statuses[report.nodeid] = min(status, earlier, key=_ORDER.index)
        if status == "skipped" and isinstance(report.longrepr, tuple):
            self._lines[f"{report.nodeid}: {report.longrepr[2]}"] = None

    @property
    def _judged_nothing(self) -> bool:
        return set(self._statuses.values()) == {"skipped"}

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._judged_nothing and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if not (counts := Counter(self._statuses.values())):
            return
        for line in self._lines:
            terminalreporter.write_line(line, yellow=True)
        tally = ", ".join(f"{counts[status]} {status}" for status in _ORDER if counts[status])
        ending = "; nothing was judged, so this run fails" if self._judged_nothing else ""
        terminalreporter.write_line(f"harness ({self._where}): {tally}{ending}", red=self._judged_nothing)
