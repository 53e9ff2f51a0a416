"""The proof format, version 1. It is an allow-list: no field can hold a message, an id, a nonce or a path."""

from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_serializer

from harness.core.reasons import Reason, Status
from harness.core.results import Bot, ClickSource
from harness.core.values import Environment, Place, Platform, SenderKind

VERSION = 1
SIZE_LIMIT = 16 * 1024 * 1024

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
RunId = Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")]
Count = Annotated[int, Field(ge=0)]
# Anything but ASCII punctuation and controls, which is where paths, tokens and markup live.
Label = Annotated[str, Field(max_length=100, pattern=r"^[^\x00-\x1f!-,/:-@\[-^`{-\x9f]+$")]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Try(_Part):
    status: Status
    reason: Reason | None = None
    first_reply_ms: Count | None = None
    duration_ms: Count
    throttled_ms: Count = 0


class Latency(_Part):
    p50: Count
    p95: Count


class Click(_Part):
    source: ClickSource
    command_verified: bool


class HashedSetting(_Part):
    name: Label
    hash: Digest = Field(description="HMAC-SHA256 of its name and its value.")
    overridden: bool = Field(default=False, description="The run chose it, and not harness.toml.")


class ProofCell(_Part):
    platform: Platform
    place: Place
    check: Label
    matrix: Label
    digest: Digest = Field(description="SHA-256 of the check's meaning.")
    status: Status
    reason: Reason | None
    pass_rate: Annotated[float, Field(ge=0, le=1)] | None = Field(
        description="Passed tries over those that passed or failed."
    )
    latency_ms: Latency | None = Field(description="Time to the first reply, over the tries that had one.")
    sequential: bool = Field(default=False, description="Wald's sequential test decided it.")
    click: Click | None = Field(default=None, description="How a slash command's click was seen.")
    uses: tuple[Label, ...] = Field(default=(), description="The settings with a dotted name that affect it.")
    tries: tuple[Try, ...]

    @property
    def name(self) -> str:
        return f"{self.platform}/{self.place}/{self.check}"

    @property
    def unsigned(self) -> bool:
        """It rests on the bot's own word, which our signature does not vouch for."""
        return self.click is not None and self.click.source is ClickSource.AFTER_THE_FACT


class Shard(_Part):
    index: int = Field(ge=1)
    count: int = Field(ge=1)
    selection: Digest
    platforms: tuple[Platform, ...]


class Code(_Part):
    digest: Digest = Field(description="SHA-256 over the files that a commit of the folder would contain.")
    local_hash: Digest = Field(description="HMAC-SHA256 over the source and settings that git ignores.")
    bot: Bot = Field(default=Bot.OWN, description="Whose bot answered.")
    edited: bool = Field(default=False, description="The files changed while the run lasted.")


class Proof(_Part):
    """What one run found on one platform."""

    version: Literal[1]
    generated_at: AwareDatetime
    environment: Environment
    status: Status
    platform: Platform
    run: RunId
    harness_version: str = Field(pattern=r"^[0-9][0-9a-z.+]{0,39}$")
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{4,64}$")] | None
    dirty: bool = Field(description="The files differed from the commit.")
    code: Code | None = Field(default=None, description="What a sandbox run found in the project's folder.")
    sender: SenderKind
    target_hash: Digest | None = Field(description="HMAC-SHA256 of the bot and its chat.")
    hash_key_id: str = Field(pattern=r"^[0-9a-f]{16}$", description="Tells hash keys apart.")
    transcript_sha256: Digest | None
    shard: Shard | None = None
    settings: tuple[HashedSetting, ...] | None = Field(
        default=None, description="Absent when they are not known."
    )
    model: Literal["scripted"] | None = Field(default=None, description="Absent for the bot's own model.")
    server: Literal["test"] | None = Field(default=None, description="Set for Telegram's test environment.")
    dismisses: RunId | None = Field(default=None, description="No run: this sets that run's failures aside.")
    cells: tuple[ProofCell, ...]

    @field_serializer("generated_at", when_used="json")
    def _fixed_width(self, value: AwareDatetime) -> str:
        return value.isoformat(timespec="microseconds").replace("+00:00", "Z")


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Proof.model_json_schema()}
