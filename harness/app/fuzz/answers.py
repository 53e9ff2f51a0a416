"""What models really write. The same seed gives the same answers."""

import re
from collections.abc import Callable
from random import Random

from harness.core.platforms import RULES

PAUSE = "\x1f"
"""Stands in an answer where its stream pauses."""

_WORDS = (
    "amber badger cedar dune ember fjord garnet harbour iris juniper kettle lantern meadow nickel orchard "
    "pebble quartz river saffron timber umber velvet walnut yarrow zephyr the of and to in"
)
_FOREIGN = (
    "שלום עולם",
    "مرحبا بالعالم",
    "你好世界",
    "привет",
    "café",
    "cafe\u0301",
    "नमस्ते",
    "𝒳𝓎",
    "İstanbul",
)
_EMOJI = ("🦊", "👩‍👩‍👧", "🇳🇴", "👍🏽", "✅", "❤️", "1️⃣")
_STRAY = (
    *("6 * 7", "2 ** 8", "a < b", "b > a", "x <= 3", "R&D", "a_b", "snake_case_name", "file_*.txt", "[sic"),
    *(
        "(aside",
        "a | b",
        "~5",
        "100%",
        "$5 or $10",
        "#1",
        "C#",
        "v1.2.3",
        "wait...",
        "yes!",
        "1+1=2",
        "{a: 1}",
    ),
    *("List<String>", "items[0]", "C:\\Users\\me", "-5", '"quoted"', "it's", "-->", "a * b * c", "\\*", "<3"),
)
_CODE = (
    *("x = a * b * c", "__init__", "a<b && c>d", "**kwargs", "<div>hi</div>", "&amp;", "[a](b)", "# note"),
    *("- item", "> out.txt", "a | b | c", "\\d+\\.\\w*", "my_var_name", "~/.config", "print('é')", "$HOME"),
)
_ADDRESSES = ("docs", "a_b_c", "find?q=one&page=2", "v1.2/notes#top", "my-page_v2")
_LANGUAGES = ("", "python", "sh", "json", "c++")


class _Writer:
    def __init__(self, seed: str) -> None:
        self.random = Random(seed)
        self.pick = self.random.choice

    def some(self, make: Callable[[], str], most: int, gap: str = " ") -> str:
        return gap.join(make() for _ in range(self.random.randint(1, most)))

    def words(self) -> str:
        return self.some(lambda: self.pick(_WORDS.split()), 3)

    def address(self) -> str:
        return f"https://example.com/{self.pick(_ADDRESSES)}"

    def phrase(self, marks: tuple[str, ...] = ("**", "*", "_", "~~")) -> str:
        def marked() -> str:
            mark = self.pick(marks)
            inner = f" {self.phrase(tuple(m for m in marks if m != mark))} {self.words()}"
            return f"{mark}{self.words()}{inner * (self.random.random() < 0.3)}{mark}"

        makers: list[Callable[[], str]] = [
            *[self.words] * 3,
            *[lambda: self.pick(_STRAY)] * 2,
            *[marked] * (len(marks) // 2),
            lambda: self.pick(self.pick((_FOREIGN, _EMOJI))),
            lambda: f"`{self.pick(_CODE)}`",
            lambda: self.pick((f"[{self.words()}]({self.address()})", self.address())),
        ]
        return self.pick(makers)()

    def line(self) -> str:
        return f"{self.words().capitalize()} {self.some(self.phrase, 4)}"

    def code_line(self) -> str:
        return "    " * self.random.randint(0, 2) + f"{self.pick(_CODE)} {self.words()}"

    def fence(self, body: str) -> str:
        return f"```{self.pick(_LANGUAGES)}\n{body}\n```"

    def items(self, indent: str = "") -> str:
        numbered, lines = self.random.random() < 0.4, []
        bullet = self.pick(("- ", "- ", "* ", "- [ ] "))
        for number in range(1, self.random.randint(2, 4)):
            lines.append(indent + (f"{number}. " if numbered else bullet) + self.line())
            if not indent and self.random.random() < 0.3:
                lines.append(self.items(" " * (2 + numbered)))
        return "\n".join(lines)

    def table(self) -> str:
        def row(cell: Callable[[], str]) -> str:
            return "| " + " | ".join(cell().replace("|", "/") for _ in range(columns)) + " |"

        columns = self.random.randint(2, 3)
        rule = row(lambda: self.pick(("---", ":--", "--:")))
        return "\n".join([row(self.words), rule, self.some(lambda: row(self.phrase), 3, "\n")])

    def block(self) -> str:
        makers: list[Callable[[], str]] = [
            *[lambda: self.some(self.line, 2, self.pick((". ", "\n")))] * 3,
            lambda: f"{'#' * self.random.randint(1, 4)} {self.line()}",
            lambda: self.some(lambda: f"> {self.line()}", 2, "\n"),
            lambda: self.fence(self.some(self.code_line, 4, "\n")),
            lambda: f"{self.line()}\n\n---\n\n{self.line()}",
            self.items,
            self.table,
        ]
        return self.pick(makers)()

    def long(self) -> str:
        """Its length is close to a platform's limit, or something that must stay whole lies across it."""
        size = self.pick([rules.text_limit for rules in RULES.values()]) + self.random.randint(-40, 3)
        make, gap = self.pick(
            ((self.words, " "), (self.line, "\n"), (self.code_line, "\n"), (self.line, " "))
        )
        text, number = "", 0
        while len(text) < size - 120:
            number += 1
            text += f"{make()} n{number}{gap}"
        filler = " ".join(f"w{n}" for n in range(60))[: max(size - len(text), 1)].strip()
        text = self.fence(text + filler) if make == self.code_line else text + filler
        return text + self.pick(
            ("", f"\n\n{self.block()}", "" if text.endswith("`") else f" **{self.words()}**")
        )

    def paused(self, text: str) -> str:
        """In a mark if there is one, since half of a mark is what a stream's preview trips on."""
        places = [found.end() for found in re.finditer(r"[*_`~\[(<&|](?=.)", text)] or range(1, len(text))
        for at in sorted({self.pick(places) for _ in range(2)}, reverse=True):
            text = text[:at] + PAUSE + text[at:]
        return text


def answer(seed: int, case: int) -> str:
    writer = _Writer(f"{seed}/{case}")
    text = writer.long() if writer.random.random() < 0.12 else writer.some(writer.block, 3, "\n\n")
    return writer.paused(text) if writer.random.random() < 0.15 else text
