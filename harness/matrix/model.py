"""The matrix format, version 1, table by table. The docstrings become the JSON Schema's descriptions."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, create_model, model_validator

from harness.core.actions import PASSIVE, Action, By, Takes, Trait
from harness.core.outages import Outage
from harness.core.people import OtherPlace
from harness.core.user_actions import FileKind
from harness.core.values import PLACE_ALIASES, Format, Place, Platform
from harness.files.fields import Folded, Many, Name, Table, Text, as_text, folded
from harness.matrix.effects import ExpectedMember, HttpEntry, ProfileTable
from harness.matrix.fields import Contact, Duration, Point, Position, Positive, Words, shorthand, text_or
from harness.matrix.script import ModelLine


def _place(value: Any) -> Any:
    value = folded(value)
    return PLACE_ALIASES.get(value, value) if isinstance(value, str) else value


def _count(value: Any) -> Any:
    return value if isinstance(value, dict | Table) else {"min": value, "max": value}


class Count(Table):
    min: int = Field(default=1, ge=0)
    max: int | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.max == 0:
            raise ValueError('to expect no message, write `expect.silence = "5s"`')
        if self.max is not None and self.max < self.min:
            raise ValueError("`max` is below `min`")
        return self


class CallCount(Table):
    min: int = Field(default=0, ge=0)
    max: int | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.max is not None and self.max < self.min:
            raise ValueError("`max` is below `min`")
        if self.max is None and not self.min:
            raise ValueError("any number of calls would do, so this would check nothing")
        return self


class SeenFile(Table):
    type: Folded[Words]
    """A media type such as `image/*`."""


class ExpectedButton(Table):
    label: Words | None = None
    url: Words | None = None
    """The address that it opens. `*` stands for anything."""
    disabled: bool | None = None

    @model_validator(mode="after")
    def _named(self) -> Self:
        if not (self.label or self.url):
            raise ValueError("give the button's `label`, its `url`, or both")
        return self


class ExpectedFile(Table):
    """A file that the bot sends. It is downloaded, and an empty one never matches."""

    name: Words | None = None
    """A pattern with `*` and `?`."""
    type: Folded[Words] | None = None
    """A media type such as `image/png` or `audio/*`. The bytes must agree with it."""
    contains: Many[Words] = ()
    sha256: Folded[Words] | None = None
    min_size: Positive | None = None
    """In bytes."""


class Sequence(Table):
    """Numbered texts that must all appear, in order: proof that no part of a long answer was lost."""

    each: Words
    """A text in which `{n}` counts from 1."""
    count: int = Field(ge=1, le=10_000)

    @property
    def parts(self) -> list[str]:
        return [self.each.replace("{n}", str(n + 1)) for n in range(self.count)]


class Elsewhere(Table):
    """What the bot also posts in another chat. The other keys are those of `expect`."""

    place: Folded[OtherPlace]
    equals: Many[Words] = ()
    contains: Many[Words] = ()
    matches: Many[Words] = ()
    sequence: Sequence | None = None
    never: Many[Words] = ()
    messages: Annotated[Count, BeforeValidator(_count)] | None = None
    min_length: Positive | None = None
    formatting: Many[Folded[Format]] = ()
    button: Many[Annotated[Words | ExpectedButton, text_or(ExpectedButton)]] = ()
    link: Many[Words] = ()
    attachment: Many[Annotated[ExpectedFile, shorthand("name")]] = ()

    def as_expect(self) -> "Expect":
        return Expect.model_construct(**{key: value for key, value in self if key != "place"})


EFFECTS = frozenset({"member", "prompt", "elsewhere", "hook"})
"""The keys of `expect` that need no answer in the step's own chat."""
OF_THE_MODEL = frozenset({"model_saw", "model_never_saw", "model_calls"})


class Expect(Table):
    """All of these must hold."""

    model_config = ConfigDict(protected_namespaces=())

    reply: Literal[True] | None = None
    """The bot answers with anything."""
    started: Literal[True] | None = None
    """The bot is at work: it has said anything, or the scripted model has told it to use a tool."""
    equals: Many[Words] = ()
    """One surviving message, or one part of an embed, is this text, trimmed."""
    exactly: Many[Words] = ()
    """The whole answer: one text for each message, with its buttons. `{?}` stands for a word."""
    contains: Many[Words] = ()
    """The surviving messages, joined, hold this text."""
    matches: Many[Words] = ()
    """They match this regular expression. Named groups become variables."""
    sequence: Sequence | None = None
    never: Many[Words] = ()
    """No revision, draft or deleted message holds this text."""
    once: Many[Words] = ()
    """Exactly one message holds this text, from this step to the end of the run."""
    messages: Annotated[Count, BeforeValidator(_count)] | None = None
    """How many messages survive: a count, or `{ min, max }`."""
    min_length: Positive | None = None
    formatting: Many[Folded[Format]] = ()
    button: Many[Annotated[Words | ExpectedButton, text_or(ExpectedButton)]] = ()
    """A button with this label, or with this `{ label, url, disabled }`."""
    link: Many[Words] = ()
    """This address is behind text or a button. `*` stands for anything."""
    modal: Words | None = None
    """A modal with this title opens."""
    choices: Many[Words] = ()
    """These are among the inline results, the suggestions, a menu's options or a poll's answers."""
    attachment: Many[Annotated[ExpectedFile, shorthand("name")]] = ()
    reaction: Many[Words] = ()
    """The bot reacts to the prompt with this emoji."""
    replies_to_prompt: bool | None = None
    """Whether a message of the answer is a reply to the prompt."""
    first_within: Duration | None = None
    silence: Duration | None = None
    """The bot says nothing for this long, and is then shown to be alive."""
    typing: bool | None = None
    """True: typing shows, with no lapse, until the answer. False: none is renewed during the step."""
    as_said: Literal[True] | None = None
    """The chat shows what the scripted model finally said, and none of its reasoning."""
    model_saw: Many[Annotated[Words | SeenFile, text_or(SeenFile)]] = ()
    """A call of the scripted model for this step held this text, or a file of this type."""
    model_never_saw: Many[Annotated[Words | SeenFile, text_or(SeenFile)]] = ()
    model_calls: Annotated[CallCount, BeforeValidator(_count)] | None = None
    """How often the scripted model was called for this step: a count, or `{ min, max }`."""
    member: ExpectedMember | None = None
    """The other member is now in this `state`, and has this `role` or `no_role`."""
    prompt: Folded[Literal["deleted", "pinned"]] | None = None
    """What has become of the latest prompt."""
    elsewhere: Many[Annotated[Elsewhere, shorthand("place")]] = ()
    """The bot also posts in this other `place`."""
    hook: Name | None = None
    """This hook from harness.toml exits 0."""

    @property
    def given(self) -> frozenset[str]:
        return frozenset(key for key, value in self if value is not None and value != ())

    @property
    def present(self) -> frozenset[str]:
        """The keys that need the bot to show something."""
        return (
            self.given - EFFECTS - {"never", "silence", *OF_THE_MODEL, *(() if self.typing else ("typing",))}
        )

    @property
    def specific(self) -> bool:
        """It says what the answer is, not only that there is one."""
        return bool(
            self.present - {"reply", "started", "messages", "replies_to_prompt", "first_within", "typing"}
        )


class File(Table):
    """A file to send: `text` under a `name`, or a `path` below the matrix's folder.

    A sticker or a photo with neither is a small built-in one.
    """

    name: Words | None = None
    text: Text | None = None
    path: Words | None = None
    kind: Folded[FileKind] = FileKind.DOCUMENT
    """How it is sent. Several photos are an album."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.is_sample:
            return self
        if (self.path is None) == (self.text is None) or not (self.name or self.path):
            raise ValueError("give either `path`, or `name` and `text`")
        if self.text is not None and self.kind is not FileKind.DOCUMENT:
            raise ValueError(f"text cannot be sent as a {self.kind}; give the `path` of a real file")
        return self

    @property
    def is_sample(self) -> bool:
        return self.path is None and self.text is None and self.kind in (FileKind.STICKER, FileKind.PHOTO)


class Timing(Table):
    timeout: Duration | None = None
    """How long a step waits for its answer."""
    settle: Duration | None = None
    """The quiet time that ends a turn."""


_SHAPES: dict[Takes, Any] = {
    Takes.TEXT: Words,
    Takes.NAME: Name,
    Takes.DURATION: Duration,
    Takes.TRUE: Literal[True],
    Takes.TEXTS: Annotated[Many[Words], Field(min_length=1)],
    Takes.BUTTON: Annotated[Words | Position, text_or(Position)],
    Takes.FIELDS: dict[str, Text | bool | Many[Words]],
    Takes.POINT: Point,
    Takes.CONTACT: Contact,
}

if TYPE_CHECKING:

    class _Actions(Timing):
        send: str | None = None
        hook: str | None = None

else:
    _keys = {str(a): (_SHAPES[a.takes] | None, Field(None, description=a.does)) for a in Action}
    _Actions = create_model("_Actions", __base__=Timing, **_keys)


class Step(_Actions):
    """One action, and what must follow from it."""

    attach: Many[Annotated[File, shorthand("path")]] = ()
    mention: bool = True
    """Address the bot outside DMs."""
    reply: Annotated[bool | Words, Field(union_mode="left_to_right")] = False
    """Send the prompt as a reply: to the bot's latest message, or to the latest that holds this text."""
    by: Folded[By] | None = None
    """Who acts."""
    overlap: bool = False
    """Go on as soon as the expectations hold, while the bot is still working."""
    fault: Annotated[Folded[Outage], BeforeValidator(as_text)] = Outage.CUT
    """How the connections fail in an `outage`."""
    lane: Positive | None = None
    """Which of the check's `lanes` this step uses, from 1."""
    model: Many[ModelLine] = ()
    """What the scripted model answers to this step's calls, in order."""
    times: int = Field(default=1, ge=1, le=5)
    """With `click`: this many presses reach the bot before it answers any."""
    in_menu: (
        Annotated[Annotated[int, Field(ge=1, strict=True)] | Words, Field(union_mode="left_to_right")] | None
    ) = None
    """With `choose`: which of the message's menus, by its placeholder or by its number from 1."""
    http: Many[HttpEntry] = ()
    """What outside APIs answer, from this step to the end of the check."""
    expect: Expect = Field(default_factory=Expect)

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        given = [action for action in Action if getattr(self, action) is not None]
        given = given or [Action.SEND] * bool(self.attach)
        if len(given) != 1:
            found = " and ".join(f"`{action}`" for action in given) or "none"
            raise ValueError(f"a step has one action of {', '.join(Action)}; this has {found}")
        if given != [Action.SEND] and (self.reply or (self.attach and given != [Action.SLASH])):
            raise ValueError("`attach` and `reply` go with `send`, and `attach` also with `slash`")
        if self.in_menu and given != [Action.CHOOSE]:
            raise ValueError("`in_menu` goes with `choose`")
        if given != [Action.OUTAGE] and self.fault is not Outage.CUT:
            raise ValueError("`fault` goes with `outage`")
        if self.times > 1 and given != [Action.CLICK]:
            raise ValueError("`times` goes with `click`")
        if (self.model or self.by) and given[0] in PASSIVE:
            raise ValueError(
                f"`{given[0]}` sends the bot nothing, so it takes no `{'by' if self.by else 'model'}`"
            )
        if given[0].has(Trait.MEMBERSHIP) and self.by is By.SENDER:
            raise ValueError("the sender must stay in the group to watch it; leave `by` out")
        return self

    @property
    def needs_model(self) -> bool:
        """It means nothing without the scripted model."""
        return bool(self.expect.given & {"as_said", *OF_THE_MODEL}) or any(line.fails for line in self.model)

    @property
    def action(self) -> Action:
        return next((action for action in Action if getattr(self, action) is not None), Action.SEND)

    @property
    def actor(self) -> By:
        return self.by or (By.OTHER if self.action.has(Trait.MEMBERSHIP) else By.SENDER)

    @property
    def values(self) -> dict[str, str]:
        """The parts of the action's value, by their names or their places, if it has parts."""
        value = getattr(self, self.action)
        parts = (
            dict(enumerate(value))
            if isinstance(value, tuple)
            else dict(value)
            if isinstance(value, dict | Table)
            else {}
        )
        return {
            str(name): "\n".join(part) if isinstance(part, tuple) else str(part)
            for name, part in parts.items()
        }

    @property
    def argument(self) -> str:
        value = getattr(self, self.action)
        return value if isinstance(value, str) else ", ".join(self.values.values())


class SetupStep(Step):
    """A step that runs once, before the checks."""

    where: Annotated[Literal[Place.DM, Place.GROUP, Place.ANY], BeforeValidator(_place)] = Place.ANY
    """Left out: the group, or the DM if there is no group."""
    platforms: Annotated[Many[Folded[Platform]], Field(min_length=1)] = (Platform.TELEGRAM, Platform.DISCORD)


class Guards(Table):
    """Faults that fail any turn. Each is on unless set to false."""

    duplicates: bool = True
    wrong_place: bool = True
    code_fences: bool = True
    mass_mentions: bool = True
    secrets: bool = True
    presses: bool = True
    raw_markup: bool = True
    raw_errors: bool = True
    exceptions: bool = True
    refusals: bool = True


class Defaults(Timing):
    guards: Guards = Field(default_factory=Guards)
    never: Many[Words] = ()
    """Added to every step's `expect.never`."""
    notices: Many[Words] = ()
    """Patterns. A message that matches one is no answer and no duplicate."""
    expected_errors: Many[Words] = ()
    """Patterns. A stack trace that matches one is no fault."""
    control: Words | None = None
    """The prompt that shows the bot is alive after a silence. The default is `ping {nonce}`."""


class CheckTable(Defaults):
    name: Name
    description: str = ""
    where: Many[Annotated[Place, BeforeValidator(_place)]] = (Place.ANY,)
    """One cell for each place. Left out: one cell, in any free lane."""
    platforms: Many[Folded[Platform]] = (Platform.TELEGRAM, Platform.DISCORD)
    level: int = Field(default=1, ge=1, le=4)
    """1, one round trip; 2, several steps; 3, concurrent; 4, fault and recovery."""
    lanes: Annotated[Annotated[int, Field(ge=1, le=32)] | Literal["all"], BeforeValidator(folded)] = 1
    """Hold this many lanes, or every configured lane of the place. The steps run in all of them at once,
    each under its own nonce, unless they name a `lane`."""
    new_thread: bool = False
    """Run in a thread made for this check."""
    opt_in: bool = False
    """Run only when named with `--check`."""
    cleanup: Many[Name] = ()
    """Hooks that run when the check ends, however it ends."""
    profile: ProfileTable | None = None
    """Who the other member is. Sandbox only."""
    step: Many[Step] = Field(min_length=1)


class MatrixTable(Table):
    version: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)] = 1
    name: Name | None = None
    """Left out: the file's name."""
    description: str = ""
    vars: dict[str, Text] = Field(default_factory=dict)
    """Variables and their default values. `--var` overrides them."""
    defaults: Defaults = Field(default_factory=Defaults)
    setup: Many[SetupStep] = ()
    """Steps that run once, before the checks, and also when one check runs alone."""
    check: Many[CheckTable] = Field(min_length=1)
