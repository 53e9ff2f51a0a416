"""The fixtures at work: one bot for all the session's chats."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pytest

from harness.api.bot import Bot
from harness.api.chat import Chat, end_each
from harness.api.dialogue import Dialogue
from harness.api.loop import shielded
from harness.api.requests import choice, several
from harness.api.values import Blocked, Cell, Failed
from harness.core.values import Place, Platform
from harness.errors import InputError
from harness.pytest_plugin.report import WHERE, LateFailure, label
from harness.pytest_plugin.settings import Settings, collecting

_CHAT_OPTIONS = (
    "where",
    "guards",
    "never",
    "notices",
    "expected_errors",
    "control",
    "profile",
    "timeout",
    "settle",
)
_CHATS = pytest.StashKey[list[Chat]]()
_PASSED = pytest.StashKey[bool]()
_LATE = "This test had passed, and then:\n"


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


class Chats:
    def __init__(self, config: pytest.Config) -> None:
        self.settings = Settings(config)
        self._bot: Bot | BaseException | None = None
        self._owners: dict[Dialogue, pytest.Item] = {}
        self._late: list[tuple[pytest.Item, Cell]] = []
        self._worker: dict[str, Any] | None = getattr(config, "workerinput", None)

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        with collecting():
            options = _marked(metafunc.definition)
            wanted = [choice(Platform, name) for name in several(options.get("platforms") or tuple(Platform))]
            places = [choice(Place, name) for name in several(options.get("where") or "any")]
            cells = [
                (p.value, place.value)
                for p in self.settings.request.platforms
                if p in wanted
                for place in places
            ]
        ids = [platform if place == "any" else f"{platform}-{place}" for platform, place in cells]
        metafunc.parametrize("harness_platform", cells, indirect=True, ids=ids)

    def opener(self, item: pytest.Item, platform: str) -> Iterator[Callable[..., Chat]]:
        __tracebackhide__ = True
        item.stash[WHERE] = self.settings.where
        opened = item.stash[_CHATS] = []
        item.stash[_PASSED] = False

        def new_chat(where: str | None = None, **options: Any) -> Chat:
            __tracebackhide__ = True
            marked = {name: value for name, value in _marked(item).items() if name in _CHAT_OPTIONS[1:]}
            bot, name = self.connected(item.session), getattr(item, "originalname", item.name)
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

    def connected(self, session: pytest.Session) -> Bot:
        """A bot that does not start is not started again for each test."""
        __tracebackhide__ = True
        if self._bot is None:
            session.addfinalizer(self._end_session)
            # A bot for one platform need not start on the other, if no test that is run asks for it.
            used = {_cell_of(item)[0] for item in session.items}
            platforms = tuple(platform for platform in self.settings.request.platforms if platform in used)
            # Sharing the bot's files costs a copy of the project, so it is done only for tests that ask.
            shared = any("harness_bot_files" in getattr(item, "fixturenames", ()) for item in session.items)
            isolation = replace(self.settings.request.isolation, shared_project=shared)
            try:
                self._bot = Bot(
                    replace(self.settings.request, platforms=platforms, isolation=isolation)
                ).__enter__()
            except (InputError, Blocked, Failed) as error:
                self._bot = error
        if isinstance(self._bot, Bot):
            return self._bot
        raise self._bot.with_traceback(None)

    def disconnect(self) -> None:
        __tracebackhide__ = True
        bot, self._bot = self._bot, None
        if isinstance(bot, Bot):
            try:
                self._late += [(self._owners[dialogue], fault) for dialogue, fault in bot._finish()]
            finally:
                shielded(bot._stop)

    def _end_session(self) -> None:
        __tracebackhide__ = True
        self.disconnect()
        # An xdist worker may report only on the test that it is running.
        if self._worker and self._late:
            late, self._late = self._late, []
            raise LateFailure("\n\n".join(f"{item.nodeid}: {_LATE}{cell.explanation}" for item, cell in late))


def _cell_of(item: pytest.Item) -> tuple[str, str]:
    """The platform and the place of a test that uses the fixtures."""
    params = getattr(getattr(item, "callspec", None), "params", {})
    platform, place = params.get("harness_platform", ("", ""))
    return platform, place
