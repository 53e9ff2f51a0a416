"""Cutting an answer into messages, and turning its Markdown into Telegram's HTML."""

import html
import re

FENCE = "```"
_MARKUP = re.compile(r"```\w*\n(?P<pre>.*?)\n?```|`(?P<code>[^`\n]+)`|\*\*(?P<b>[^*\n]+)\*\*", re.DOTALL)


def cut(text: str, limit: int) -> list[str]:
    """Chunks of at most `limit` characters, cut at a line end or a space where there is one."""
    chunks = []
    while len(text) > limit:
        at = next((at for gap in "\n " if (at := text.rfind(gap, limit // 2, limit + 1)) > 0), None)
        chunks.append(text[: at or limit])
        text = text[at + 1 if at else limit :]
    return [*chunks, text]


def split(text: str, limit: int) -> list[str]:
    """As `cut`, but a code block that spans chunks is closed in one and opened again in the next."""
    if len(text) <= limit:
        return [text]
    chunks, inside = [], False
    for chunk in cut(text, limit - 2 * len(f"{FENCE}\n")):
        opening = f"{FENCE}\n" if inside else ""
        inside ^= chunk.count(FENCE) % 2 == 1
        chunks.append(opening + chunk + (f"\n{FENCE}" if inside else ""))
    return chunks


def as_html(markdown: str) -> str:
    def tagged(match: re.Match[str]) -> str:
        tag = str(match.lastgroup)
        return f"<{tag}>{match[tag]}</{tag}>"

    return _MARKUP.sub(tagged, html.escape(markdown, quote=False))
