"""The plugin at work: one bot for the session's chats, and matrices as tests."""

import hashlib
import json
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from harness.api.bot import Bot
from harness.api.chat import Chat, end_each
from harness.api.checks import results_of, run_request
from harness.api.dialogue import Dialogue
from harness.api.loop import masked, public_error, shielded
from harness.api.requests import base_request, choice, several
from harness.api.values import Blocked, Cell, Failed, error_of
from harness.chat.values import Place, Platform
from harness.config.layers import variable
from harness.config.project import CONFIG
from harness.errors import HarnessError, InputError
from harness.matrix import select
from harness.matrix.checks import Matrix
from harness.matrix.load import builtin_names, load_matrices
from harness.pytest_plugin_report import VENUE, LateFailure, label
from harness.run.request import RunRequest

_CHAT_OPTIONS = ("where", "guards", "never", "control", "timeout", "settle")
_CHATS = pytest.StashKey[list[Chat]]()
_PASSED = pytest.StashKey[bool]()
_LATE = "This test had passed, and then:\n"


@contextmanager
def _collecting() -> Iterator[None]:
    try:
        yield
    except HarnessError as error:
        raise pytest.Collector.CollectError(masked(str(error))) from None


def _known(options: dict[str, Any], *more: str) -> dict[str, Any]:
    for name in options.keys() - {*_CHAT_OPTIONS, *more}:
        raise InputError(f"harness_chat has no option `{name}`", f"Use {', '.join((*more, *_CHAT_OPTIONS))}.")
    return options


def _marked(node: pytest.Item) -> dict[str, Any]:
    """A test's own marker beats its class's and its module's, option by option."""
    options: dict[str, Any] = {}
    for marker in node.iter_markers("harness_chat"):
        if marker.args:
            raise InputError("the harness_chat marker takes only named options", 'Write where="group".')
        options = {**marker.kwargs, **options}
    return _known(options, "platforms")


def _conclude(item: pytest.Item) -> None:
    """Closed chats too: a test that caught a verdict has not passed."""
    __tracebackhide__ = True
    end_each(chat._conclude for chat in item.stash.get(_CHATS, []))


class Run:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._bot: Bot | BaseException | None = None
        self._owners: dict[Dialogue, pytest.Item] = {}
        self._late: list[tuple[pytest.Item, Cell]] = []
        self._verdicts: dict[str, dict[str, Cell] | BaseException] = {}
        self._worker: dict[str, Any] | None = getattr(config, "workerinput", None)

    @cached_property
    def request(self) -> RunRequest:
        config, option = self._config, self._config.option
        here = config.invocation_params.dir
        nearest = next(
            (f for f in (here, *here.parents) if (f / CONFIG).exists() or f == config.rootpath), here
        )
        for pair in (pair for pair in option.harness_var or () if "=" not in pair):
            raise InputError(f"--harness-var {pair} has no value", "Write KEY=VALUE.")
        return base_request(
            platforms=option.harness_platform or (),
            live=option.harness_live,
            bot_cmd=option.harness_bot_cmd,
            config=here / (option.harness_config or variable("HARNESS_CONFIG") or nearest),
            variables=dict(pair.split("=", 1) for pair in option.harness_var or ()),
            timeout=option.harness_timeout,
            settle=option.harness_settle,
        )

    @cached_property
    def venue(self) -> str:
        from harness.sandbox.control import running_sandbox

        request = self.request
        if not request.sandbox:
            return "live"
        if not request.bot and running_sandbox(request.project.root):
            return "the running sandbox"
        return masked(
            f"sandbox, {request.bot.text if request.bot else request.project.bot_cmd or 'the demo bot'}"
        )

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        with _collecting():
            options = _marked(metafunc.definition)
            wanted = [choice(Platform, name) for name in several(options.get("platforms") or tuple(Platform))]
            places = [choice(Place, name) for name in several(options.get("where") or "any")]
            cells = [
                (p.value, place.value) for p in self.request.platforms if p in wanted for place in places
            ]
        ids = [platform if place == "any" else f"{platform}-{place}" for platform, place in cells]
        metafunc.parametrize("harness_platform", cells, indirect=True, ids=ids)

    def chats(self, item: pytest.Item, platform: str) -> Iterator[Callable[..., Chat]]:
        __tracebackhide__ = True
        item.stash[VENUE] = self.venue
        opened = item.stash[_CHATS] = []
        item.stash[_PASSED] = False

        def new_chat(where: str | None = None, **options: Any) -> Chat:
            __tracebackhide__ = True
            marked = {name: value for name, value in _marked(item).items() if name in _CHAT_OPTIONS[1:]}
            bot, name = self._connected(item.session), getattr(item, "originalname", item.name)
            place = where or _cell_of(item)[1]
            chat = shielded(lambda: bot._open_chat(platform, place, name, marked | _known(options)))
            self._owners[chat._dialogue] = item
            opened.append(chat)
            return chat

        yield new_chat
        try:
            # Another fixture's teardown may have added steps. A test that did not pass is left as it is.
            if item.stash[_PASSED]:
                _conclude(item)
        finally:
            for chat in opened:
                chat._abandon()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """The verdict is given within the test: in a teardown it would be an error after a pass."""
        __tracebackhide__ = True
        try:
            yield
        except Blocked as blocked:
            if blocked.status == "skipped":
                with suppress(InputError):
                    _conclude(item)
            raise
        _conclude(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        item.stash[_PASSED] = report.when == "call" and report.passed
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        result = yield
        while self._late and not self._worker:
            item, fault = self._late.pop(0)
            text = _LATE + fault.explanation
            report = pytest.TestReport(item.nodeid, item.location, {}, "failed", text, "teardown")
            label(report, item, "failed" if fault.status == "failed" else "blocked")
            item.ihook.pytest_runtest_logreport(report=report)
        return result

    def _connected(self, session: pytest.Session) -> Bot:
        """A bot that does not start is not started again for each test."""
        __tracebackhide__ = True
        if self._bot is None:
            session.addfinalizer(self._end_session)
            # A bot for one platform need not start on the other, if no test that is run asks for it.
            used = {_cell_of(item)[0] for item in session.items}
            platforms = tuple(platform for platform in self.request.platforms if platform in used)
            try:
                self._bot = Bot(replace(self.request, platforms=platforms)).__enter__()
            except (InputError, Blocked, Failed) as error:
                self._bot = error
        if isinstance(self._bot, Bot):
            return self._bot
        raise self._bot.with_traceback(None)

    def _disconnect(self) -> None:
        __tracebackhide__ = True
        bot, self._bot = self._bot, None
        if isinstance(bot, Bot):
            try:
                self._late += [(self._owners[dialogue], fault) for dialogue, fault in bot._finish()]
            finally:
                shielded(bot._stop)

    def _end_session(self) -> None:
        __tracebackhide__ = True
        self._disconnect()
        # An xdist worker may report only on the test that it is running.
        if self._worker and self._late:
            late, self._late = self._late, []
            raise LateFailure("\n\n".join(f"{item.nodeid}: {_LATE}{cell.explanation}" for item, cell in late))

    def matrix_file(self, parent: pytest.Collector, path: Path) -> pytest.Collector:
        return MatrixFile.from_parent(parent, path=path, run=self, source=path)

    def matrix_items(self, session: pytest.Session, name: str, folder: Path) -> Iterator[pytest.Item]:
        root = self._config.rootpath
        path = (folder / name).resolve()
        is_path = name not in builtin_names() and path.exists()
        nodeid = (
            (path.relative_to(root) if path.is_relative_to(root) else path).as_posix() if is_path else name
        )
        source = path if is_path else name
        return session.genitems(
            MatrixFile.from_parent(session, path=path, nodeid=nodeid, run=self, source=source)
        )

    def verdict(self, item: "CellItem") -> Cell:
        """The first of a matrix's tests runs all that were selected, so that their lanes run side by side."""
        __tracebackhide__ = True
        if item.batch not in self._verdicts:
            # The run needs the bot, the Telegram session and the lanes to itself.
            self._disconnect()
            mates = [other for other in item.session.items if getattr(other, "batch", None) == item.batch]
            try:
                cells = self._once(item.batch, lambda: self._play(item.matrix, mates))
                self._verdicts[item.batch] = {cell.name: cell for cell in cells}
            except Exception as error:
                self._verdicts[item.batch] = public_error(error)
        if isinstance(verdicts := self._verdicts[item.batch], dict):
            return verdicts[item.cell.id.name]
        raise verdicts.with_traceback(None)

    def _play(self, matrix: Matrix, items: Iterable[pytest.Item]) -> list[Cell]:
        ids = [item.cell.id for item in items if isinstance(item, CellItem)]
        whole = set(ids) == {cell.id for cell in select.select([matrix], self.request.platforms)}
        # As patterns: a check that is given by its very name may wait for a person.
        patterns = tuple(f"{id.platform}/{id.place}/[{id.check[0]}]{id.check[1:]}" for id in ids)
        request = replace(self.request, matrices=(matrix,), checks=() if whole else patterns)
        outcome = run_request(request)
        if outcome.unwritten:
            raise Blocked(masked("\n".join(outcome.unwritten)))
        results = results_of(request, outcome)
        notes = "".join(f"\n\nnote: {note}" for note in results.notes)
        return [replace(cell, explanation=cell.explanation + notes) for cell in results.cells]

    def _once(self, batch: str, play: Callable[[], list[Cell]]) -> list[Cell]:
        """xdist deals a matrix's tests out to several workers, and the first to come runs it for all."""
        if not (self._worker and self._config.option.basetemp):
            return play()
        from filelock import FileLock

        key = hashlib.sha256(f"{self._worker['testrunuid']} {batch}".encode()).hexdigest()[:16]
        path = Path(self._config.option.basetemp).parent / f"harness-{key}.json"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                text = json.dumps([asdict(cell) for cell in play()])
                path.touch(0o600)
                path.write_text(text)
            return [Cell(**fields) for fields in json.loads(path.read_text())]


def _cell_of(item: pytest.Item) -> tuple[str, str]:
    """The platform and the place of a test that uses the fixtures."""
    params = getattr(getattr(item, "callspec", None), "params", {})
    platform, place = params.get("harness_platform", ("", ""))
    return platform, place


class MatrixFile(pytest.File):
    def __init__(self, *, run: Run, source: str | Path, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.run, self._source = run, source

    def collect(self) -> Iterator[pytest.Item]:
        with _collecting():
            request = self.run.request
            matrices = load_matrices([self._source], request.variables, request.project.root)
            chosen = [(matrix, select.select([matrix], request.platforms)) for matrix in matrices]
        for matrix, cells in chosen:
            for cell in cells:
                name = f"{matrix.name}/{cell.id.name}" if len(matrices) > 1 else cell.id.name
                yield CellItem.from_parent(self, name=name, run=self.run, matrix=matrix, cell=cell)


class CellItem(pytest.Item):
    def __init__(self, *, run: Run, matrix: Matrix, cell: select.Cell, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._run, self.matrix, self.cell = run, matrix, cell
        self.batch = matrix.origin
        self.stash[VENUE] = run.venue

    def runtest(self) -> None:
        __tracebackhide__ = True
        if error := error_of(self._run.verdict(self)):
            raise error

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, Failed | Blocked | HarnessError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        check = self.cell.check
        return self.path, check.document.line(("check", check.index)) - 1, self.name
