import pytest

from tests.page.bot import PASSWORD
from tests.page.support import BOT, CHROMIUM, Chat, chromium, serving


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("there is no browser: install chromium to test the chat page")
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser):
    chats = []

    def visit(address, **options):
        chats.append(Chat(browser, address, **options))
        return chats[-1]

    yield visit
    for chat in chats:
        assert chat.page.evaluate("window.hacked") is None
        chat.page.close()
        assert chat.problems == []
        assert all(url.startswith("http://127.0.0.1:") for url in chat.requests)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def address(browser, project):
    (project / "harness.toml").write_text('settle = "200ms"\ntimeout = "3s"\n')
    (project / "secrets.toml").write_text(f'[never_show]\ndatabase = "{PASSWORD}"\n')
    (project / "secrets.toml").chmod(0o600)
    with serving(project, "--bot-cmd", BOT) as page:
        yield page


@pytest.fixture
def enter(visit, address):
    def enter(*tabs, **options):
        chat = visit(address, **options)
        chat.tab(*tabs)
        if chat.page.is_enabled("#start-over"):
            chat.press("Start over")
            chat.see("#no-steps")
        return chat

    return enter
