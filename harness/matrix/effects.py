"""The tables that say who the other member is, what becomes of them, and what outside APIs answer."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from harness.core.http import HttpAnswer
from harness.core.people import Profile
from harness.files.fields import Folded, Many, Table, Text
from harness.matrix.fields import Words
from harness.matrix.templates import fill

OTHER_VARIABLES = frozenset({"other", "other_id"})
_ADDRESS = re.compile(r"https?://[a-z0-9.-]+(?::\d{1,5})?(?:/.*)?", re.IGNORECASE)


def _language(tag: str) -> str:
    if not re.fullmatch(r"[a-z]{2,3}(?:-[A-Za-z0-9]{2,4})?", tag):
        raise ValueError('write a language tag, such as "de" or "pt-BR"')
    return tag


class ProfileTable(Table):
    """Who the other member is."""

    name: Annotated[Words, Field(max_length=64)] = "Bystander"
    username: bool = True
    """False leaves a Telegram user without one."""
    language: Annotated[str, AfterValidator(_language)] = "en"
    admin: bool = False
    roles: Many[Words] = ()
    """Discord's roles, by name."""

    def as_profile(self) -> Profile:
        return Profile(self.name, self.username, self.language, self.admin, self.roles)


class ExpectedMember(Table):
    """What the other member is after the step."""

    state: Folded[Literal["banned", "kicked", "muted", "present"]] | None = None
    role: Many[Words] = ()
    """They have this role."""
    no_role: Many[Words] = ()

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if not (self.state or self.role or self.no_role):
            raise ValueError("give `state`, `role` or `no_role`")
        if both := set(self.role) & set(self.no_role):
            raise ValueError(f"`{min(both)}` is both in `role` and in `no_role`")
        if self.role and self.state in ("banned", "kicked"):
            raise ValueError(f"a member who was {self.state} has no role")
        return self

    @property
    def needs_a_change(self) -> bool:
        """A bot that does nothing cannot meet it."""
        return bool(self.role) or self.state not in (None, "present")


def check_url(url: str) -> str:
    if not _ADDRESS.fullmatch(url):
        raise ValueError(f"`{url}` is not an address such as https://api.example/v1/*, with its host in full")
    port = re.match(r"\w+://[^/:]+:(\d+)", url)
    if port and not 0 < int(port[1]) < 2**16:
        raise ValueError(f"{port[1]} is not a port")
    scheme, _, rest = url.partition("://")
    return f"{scheme.lower()}://{rest}"


def _url(url: str) -> str:
    """One with a variable is checked once that is filled in."""
    return url if "{" in url else check_url(url)


class HttpEntry(Table):
    """What an outside API answers. The bot must make this call."""

    url: Annotated[Words, AfterValidator(_url)]
    """`*` stands for anything after the host."""
    status: int = Field(default=200, ge=200, le=599)
    json_body: Any = Field(default=None, alias="json")
    text: Text | None = None
    fails: Folded[Literal["hang"]] | None = None

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if self.json_body is not None and self.text is not None:
            raise ValueError("give `json` or `text`, not both")
        if self.fails and self.model_fields_set & {"status", "json_body", "text"}:
            raise ValueError("a call that hangs gets no `status`, `json` or `text`")
        return self

    def answer(self, step: int, entry: int, variables: Mapping[str, str]) -> HttpAnswer:
        is_json = self.json_body is not None
        if is_json:
            body = json.dumps(_filled_json(self.json_body, variables), default=str)
        else:
            body = fill(self.text or "", variables)
        url = check_url(fill(self.url, variables))
        return HttpAnswer(step, entry, url, self.status, body, is_json, hangs=bool(self.fails))


def _filled_json(value: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled_json(inner, variables) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_filled_json(inner, variables) for inner in value]
    return fill(value, variables) if isinstance(value, str) else value
