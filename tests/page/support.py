"""Starting `harness chat`, and looking at it in a browser."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path

BOT = shlex.join([sys.executable, str(Path(__file__).with_name("bot.py"))])
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def serving(folder, *args):
    """Yields the page's address."""
    with tempfile.TemporaryFile("w+") as errors:
        command = [sys.executable, "-m", "harness", "chat", "--no-open", *map(str, args)]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True)
        try:
            address = process.stdout.readline().strip()
            if address:
                yield address
        finally:
            process.send_signal(signal.SIGINT)
            code = process.wait(30)
            process.stdout.close()
            errors.seek(0)
            said = errors.read()
            print(said, file=sys.stderr)
        assert (code, "Traceback" in said) == (130, False), said


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    # No name resolves, so that nothing but loopback can be reached.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags, chromium_sandbox=False)


class Chat:
    """The page, as a person uses it. `problems` holds what the browser complained of."""

    def __init__(self, browser, address, **options):
        self.page = browser.new_page(**{"viewport": {"width": 1200, "height": 800}, **options})
        self.page.set_default_timeout(float(os.environ.get("PAGE_TIMEOUT_MS", 30_000)))
        self.problems, self.requests = [], []
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("console", self._logged)
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(address)

    def _logged(self, message):
        if message.type == "error" and "status of 4" not in message.text:
            self.problems.append(message.text)

    def tab(self, *names):
        for name in names:
            self.page.get_by_role("tab").filter(has=self.page.get_by_text(name, exact=True)).or_(
                self.page.get_by_role("tab", name=name)
            ).first.click()

    def say(self, text):
        self.type(self.page.locator("#text"), text)
        self.page.keyboard.press("Enter")

    def type(self, box, text):
        """With a click and real keys, in place of what the box holds."""
        box.click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.type(text)

    def field(self, label):
        return self.page.locator("dialog").get_by_label(label)

    def select(self, box, label):
        """As with a keyboard: the start of an option's label selects it."""
        box.focus()
        self.page.keyboard.type(label)

    def paste(self, name, data, kind=""):
        """A headless browser has no clipboard that can hold a file."""
        self.page.locator("#text").evaluate(
            """(text, [name, data, type]) => {
                const clipboardData = new DataTransfer();
                clipboardData.items.add(new File([new Uint8Array(data)], name, { type }));
                text.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
            }""",
            [name, data if isinstance(data, int) else list(data), kind],
        )

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).last.click()

    def see(self, selector, text=None):
        found = self.page.locator(selector, has_text=text).last
        found.wait_for()
        return found

    def answer(self, text):
        return self.see("#messages .row:has(.bot)", text)

    def on(self, row, *entries):
        row.get_by_role("button", name="Message actions").click()
        for entry in entries:
            self.page.get_by_role("menuitem", name=entry).click()

    def toml(self, holding):
        return self.see("#toml", holding).inner_text()

    def run(self):
        self.press("Run")
        self.see("#trial .busy")
        return self.see("#trial:has(.verdict, .error)").inner_text()


def steps(chat, holding):
    """Of the recorded check, once its text has this in it."""
    return tomllib.loads(chat.toml(holding))["check"][0]["step"]
