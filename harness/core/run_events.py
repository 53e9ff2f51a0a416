"""What the harness itself did. A try has one conversation, or one for each lane, under its own nonce."""

from dataclasses import dataclass

from harness.core.actions import Action, By
from harness.core.people import Membership, MemberState, OtherPlace
from harness.core.reasons import Reason
from harness.core.results import CellId
from harness.core.user_actions import Offer
from harness.core.values import Lane, Message


@dataclass(frozen=True, slots=True)
class ConversationBegan:
    conversation: str
    cell: CellId
    attempt: int
    lanes: tuple[Lane, ...]
    variables: dict[str, str]
    newest: tuple[int, ...] = ()
    """For each lane, the id of the newest message there, when no prompt will mark the start."""
    solo: bool = False
    """It repeats the try with this `attempt`, to find out whose a trace or a message was."""


@dataclass(frozen=True, slots=True)
class MemberChosen:
    """Who the conversation's other member is."""

    conversation: str
    id: int
    dm: Lane
    variables: dict[str, str]
    uses_dm: bool = False
    """The conversation is in a DM, so the member acts in their own."""
    newest: int = 0
    """With `uses_dm`, the id of the newest message there."""


@dataclass(frozen=True, slots=True)
class PlaceWatched:
    """The step that is about to begin expects a message in this other chat."""

    conversation: str
    step: int
    place: OtherPlace
    lane: Lane
    newest: int = 0
    is_extra: bool = False
    """No check runs there, so nothing that the bot posts there is an answer in the wrong place."""


@dataclass(frozen=True, slots=True)
class StepBegan:
    conversation: str
    step: int
    action: Action
    lane: Lane
    text: str = ""
    """The prompt without its address, the label, the emoji or the hook's name."""
    nonce: str = ""
    """Set when the step has a nonce of its own, as a control prompt does."""
    subject: int | None = None
    """The message that is clicked, reacted to or edited."""
    by_person: bool = False
    notice: int | None = None
    """The message in which the harness asked a person to act. Nothing older counts."""
    needs_record: bool = False
    """Only the bot's click record can prove this slash command."""
    by: By = By.SENDER


@dataclass(frozen=True, slots=True)
class Acted:
    """The step's action is known to have happened."""

    conversation: str
    step: int
    prompt: int | None = None
    variables: dict[str, str] | None = None
    toast: str = ""
    """What Telegram showed the user for a button press."""
    album: tuple[int, ...] = ()
    """The prompt's other messages."""


@dataclass(frozen=True, slots=True)
class ActionRefused:
    """The platform did not let the other member take the step."""

    conversation: str
    step: int
    state: MemberState


@dataclass(frozen=True, slots=True)
class Inspected:
    """What was found of the effects that the step expects. The rest was not looked at."""

    conversation: str
    step: int
    began: float
    membership: Membership | None = None
    prompt: str = ""
    """`deleted`, `pinned`, or words for neither."""
    hook: str = ""
    hook_failure: str = ""


@dataclass(frozen=True, slots=True)
class Offered:
    conversation: str
    step: int
    offer: Offer


@dataclass(frozen=True, slots=True)
class Unanswered:
    """The app told the user that the bot did not respond to their press or command."""

    conversation: str
    step: int


@dataclass(frozen=True, slots=True)
class ClickRecorded:
    """The state of the bot's click record during a wait. With no `problem` it is fresh and valid."""

    conversation: str
    step: int
    problem: Reason | None = None
    detail: str = ""
    command_verified: bool = False


@dataclass(frozen=True, slots=True)
class StepEnded:
    conversation: str
    step: int


@dataclass(frozen=True, slots=True)
class Stopped:
    """The harness could not go on with this conversation."""

    conversation: str
    reason: Reason
    cause: str
    fix: str | None = None
    """Advice in place of the reason's own."""


@dataclass(frozen=True, slots=True)
class HistoryRead:
    """Every message of the lane with an id above `after` has been reported again."""

    lane: Lane
    after: int
    began: float
    present: tuple[int, ...] | None
    """None from an observer that has no history but cannot miss a message."""


@dataclass(frozen=True, slots=True)
class FoundElsewhere:
    """A message of the bot's in a DM that no check used, read at the end. It is shown, and not judged."""

    message: Message


@dataclass(frozen=True, slots=True)
class Downloaded:
    attachment: str
    size: int = 0
    sha256: str = ""
    sniffed_type: str = ""
    head: str = ""
    """The start of the file as text."""
    whole: bool = True
    """`head` is the whole file."""
    searched: dict[str, bool] | None = None
    """For each text that a check wanted, whether it is anywhere in the file."""
    leaks: bool = False
    problem: Reason | None = None
    cause: str = ""


@dataclass(frozen=True, slots=True)
class Leaked:
    """The next observation held a configured secret, which was masked before it was recorded."""


@dataclass(frozen=True, slots=True)
class FellBehind:
    """The harness has just been unable to act or to listen for this long."""

    seconds: float
    uncounted: bool = False
    """The run's clock stood still meanwhile. It did not in transcripts that lack this field."""


@dataclass(frozen=True, slots=True)
class SoloBegan:
    """From now until `SoloEnded`, the bot hears from one try or from nobody, on every platform."""


@dataclass(frozen=True, slots=True)
class SoloEnded:
    pass


@dataclass(frozen=True, slots=True)
class RunEnded:
    """Nothing after this was watched."""


Act = (
    ConversationBegan
    | StepBegan
    | Acted
    | MemberChosen
    | PlaceWatched
    | ActionRefused
    | Inspected
    | Offered
    | Unanswered
    | ClickRecorded
    | StepEnded
    | Stopped
    | HistoryRead
    | FoundElsewhere
    | Downloaded
    | Leaked
    | FellBehind
    | SoloBegan
    | SoloEnded
    | RunEnded
)
