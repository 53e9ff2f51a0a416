"""Addresses in embeds and components, which may name one of the message's own files."""

from collections.abc import Sequence

from harness.sandbox.discord import cdn
from harness.sandbox.discord.model import Attachment
from harness.sandbox.discord.world import World

SCHEMES = ("http", "https", "attachment")


class Media:
    """Resolves `attachment://name`, and remembers which files were used that way."""

    def __init__(self, world: World, files: Sequence[Attachment]) -> None:
        self.world = world
        self._files = files
        self.used: set[int] = set()

    def file(self, url: str) -> Attachment | None:
        for file in self._files:
            if url == f"attachment://{file.filename}" or f"/{file.id}/{file.filename}" in url:
                self.used.add(file.id)
                return file
        return None

    def address(self, url: str) -> str | None:
        """None when it names a file that the message lacks."""
        if file := self.file(url):
            return cdn.url(self.world, file)
        return None if url.startswith("attachment:") else url
