"""What an outside API answers while a check runs, and the calls that the bot makes to it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class HttpAnswer:
    step: int
    entry: int
    """Its place in the step's `http`."""
    url: str
    """`*` stands for anything."""
    status: int = 200
    body: str = ""
    is_json: bool = False
    hangs: bool = False


@dataclass(frozen=True, slots=True)
class HttpScript:
    """One step's answers. Those of the earlier steps with this nonce stay in force."""

    nonce: str
    answers: tuple[HttpAnswer, ...]


@dataclass(frozen=True, slots=True)
class HttpCalled:
    """The bot called a host that a check has scripted."""

    nonce: str
    method: str
    url: str
    """Without its scheme, and without the values of parameters that look like credentials."""
    step: int | None = None
    entry: int | None = None
    """With `step`, the answer that it got. None if no `url` fitted."""
    status: int = 0
    """0 if it was left to hang."""

    @property
    def failed_on_purpose(self) -> bool:
        return self.entry is not None and not 0 < self.status < 400
