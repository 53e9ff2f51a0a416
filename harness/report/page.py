"""What `harness report` shows, whatever its format."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from harness.core.reasons import Reason, Status
from harness.core.results import overall
from harness.doctor.cells import GateStatus, worst_first
from harness.doctor.evidence import Build
from harness.doctor.verdict import Verdict
from harness.proof.schema import Proof, ProofCell, Try
from harness.report import wording
from harness.report.chats import ShownChat

Key = tuple[str, str]

# Smaller changes of latency are noise.
_NOTABLE_SHARE, _NOTABLE_MS = 0.25, 100


def key_of(cell: ProofCell) -> Key:
    return (cell.matrix, cell.name)


@dataclass(frozen=True, slots=True)
class EarlierProblem:
    """A result from another run than the report's, which still keeps a gate from passing."""

    status: GateStatus
    text: str
    """The cell, what happened to it, and when."""
    reason: Reason | None
    run: str


@dataclass(frozen=True, slots=True)
class Report:
    proofs: Sequence[Proof]
    previous: Mapping[Key, tuple[ProofCell, Proof]]
    """Each cell as it was last judged before this, and in which proof."""
    verdict: Verdict
    chats: Sequence[ShownChat] | None = None
    """With these the report is private."""

    @property
    def cells(self) -> list[ProofCell]:
        return [cell for proof in self.proofs for cell in proof.cells]

    @property
    def status(self) -> Status:
        """Of the runs that are shown. Whether the bot can ship is `verdict`."""
        return overall(cell.status for cell in self.cells)

    @property
    def caveats(self) -> list[str]:
        settings = (setting for proof in self.proofs for setting in proof.settings or ())
        return wording.caveats(settings, scripted=any(proof.model for proof in self.proofs))

    @property
    def problems(self) -> dict[Reason, list[ProofCell]]:
        """The cells that ran and did not pass, by reason, worst first."""
        found: dict[Reason, list[ProofCell]] = {}
        for cell in wording.worst_first(self.cells):
            if cell.reason and cell.status is not Status.SKIPPED:
                found.setdefault(cell.reason, []).append(cell)
        return found

    @property
    def earlier_problems(self) -> list[EarlierProblem]:
        """Worst first, and each once, however many gates need its cell."""
        runs = {proof.run for proof in self.proofs}
        found = []
        for ruling in worst_first(ruling for gate in self.verdict.gates for ruling in gate.standing):
            result = ruling.result
            if result and (result.origin.run not in runs or result.reason is None):
                found.append(
                    EarlierProblem(ruling.status, ruling.text, result.reason, result.origin.run[:12])
                )
        return list(dict.fromkeys(found))

    @property
    def changes(self) -> list[tuple[ProofCell, str]]:
        return [(cell, change) for cell in wording.worst_first(self.cells) if (change := self.change(cell))]

    def try_of(self, chat: ShownChat) -> Try | None:
        """The try that the conversation was a part of."""
        wanted = chat.cell and (chat.cell.matrix, chat.cell.name)
        tries = next((cell.tries for cell in self.cells if key_of(cell) == wanted), ())
        return tries[chat.attempt] if chat.attempt < len(tries) else None

    def change(self, cell: ProofCell) -> str:
        if key_of(cell) not in self.previous:
            return "new" if self.previous and cell.status is not Status.SKIPPED else ""
        before, earlier = self.previous[key_of(cell)]
        parts = []
        if (before.status, before.reason) != (cell.status, cell.reason):
            was = f"was {before.status}" + (f" ({before.reason})" if before.reason else "")
            heading = {Status.PASSED: "fixed: ", Status.FAILED: "regressed: "}.get(cell.status, "")
            if {before.status, cell.status} == {
                Status.PASSED,
                Status.FAILED,
            } and before.digest == cell.digest:
                heading = self._not_the_bot(earlier) or heading
            parts.append(was if before.status is cell.status else heading + was)
        if None not in (before.pass_rate, cell.pass_rate) and len(cell.tries) > 1:
            parts += [f"pass rate was {before.pass_rate:.0%}"] * (before.pass_rate != cell.pass_rate)
        if before.digest != cell.digest:
            parts.append("the check's text changed")
        return "; ".join(parts)

    def _not_the_bot(self, earlier: Proof) -> str:
        """If the build is the same, nothing was fixed and nothing was broken."""
        now = next(proof for proof in self.proofs if proof.platform is earlier.platform)
        if now.target_hash != earlier.target_hash or not Build.of(now).is_same(Build.of(earlier)):
            return ""
        same = (now.settings, now.sender, now.model) == (earlier.settings, earlier.sender, earlier.model)
        return "flaky: " if same else "under other settings: "

    def drift(self, cell: ProofCell) -> str:
        """The change of latency. It is kept apart from `change`, which it would drown."""
        before, _ = self.previous.get(key_of(cell), (None, None))
        if not (before and before.latency_ms and cell.latency_ms):
            return ""
        more = cell.latency_ms.p50 - before.latency_ms.p50
        notable = abs(more) >= max(_NOTABLE_MS, before.latency_ms.p50 * _NOTABLE_SHARE)
        return f"{wording.milliseconds(abs(more))} {'slower' if more > 0 else 'faster'}" if notable else ""


def previous_cells(
    cells: Iterable[ProofCell], earlier: Iterable[Proof]
) -> dict[Key, tuple[ProofCell, Proof]]:
    """`earlier` is newest first, and is read only as far as needed."""
    wanted = {key_of(cell) for cell in cells if cell.status is not Status.SKIPPED}
    found: dict[Key, tuple[ProofCell, Proof]] = {}
    for proof in earlier:
        for cell in proof.cells:
            if cell.status is not Status.SKIPPED:
                found.setdefault(key_of(cell), (cell, proof))
        if wanted <= found.keys():
            break
    return found
