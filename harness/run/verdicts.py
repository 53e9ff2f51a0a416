"""Final results from a finished transcript. A run and its replay both get theirs here."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from harness.core.reasons import Reason, Status
from harness.core.results import CellId, CellResult, Explanation, TryResult
from harness.errors import Blocked
from harness.judge.ledger import Ledger
from harness.judge.records import Conversation
from harness.judge.repeats import cell_result
from harness.judge.solos import judge_with_solo
from harness.judge.troubles import SYMPTOMS
from harness.matrix.checks import Check
from harness.run.transcripts import Plan


def unplayed(blocked: Blocked) -> TryResult:
    own_fix = blocked.fix if blocked.fix != blocked.reason.fix else None
    explanation = Explanation(cause=blocked.cause, fix=own_fix)
    return TryResult(blocked.reason.status, blocked.reason, explanation=explanation)


def final_results(
    ledger: Ledger, plan: Plan, checks: Mapping[tuple[str, str], Check]
) -> tuple[CellResult, ...]:
    """`checks` is keyed by the names of the matrix and the check."""
    played: dict[CellId, dict[int, list[Conversation]]] = defaultdict(lambda: defaultdict(list))
    for conversation in ledger.conversations.values():
        played[conversation.began.cell][conversation.began.attempt].append(conversation)
    others = {result.id: result.tries for result in plan.unplayed}
    missing = unplayed(Blocked(Reason.NOT_RECORDED, "The transcript has no verdict on it."))
    results = []
    for cell in plan.cells:
        check, tries = checks.get((cell.matrix, cell.check)), []
        for _, conversations in sorted(played[cell].items()):
            result = (check and judge_with_solo(ledger, conversations, check)) or missing
            if result.reason and (reason := plan.renamed.get(cell.check, {}).get(result.reason)):
                result = replace(result, status=reason.status, reason=reason)
            tries.append(result)
        tries += others.get(cell, ())
        results.append(cell_result(cell, tries or [missing], plan.sprt if played[cell] else None))
    failed = {key for cell in results for key in _failed_conversations(cell)}
    return tuple(_naming_what_came_before(ledger, cell, failed) for cell in results)


def _failed_conversations(cell: CellResult) -> list[str]:
    return [key for attempt in cell.tries if attempt.status is Status.FAILED for key in attempt.conversations]


def _naming_what_came_before(ledger: Ledger, cell: CellResult, failed: set[str]) -> CellResult:
    """A check that failed may have spoiled the next in its lane."""
    tries = []
    for attempt in cell.tries:
        previous = _failed_just_before(ledger, attempt, failed)
        if previous and attempt.explanation:
            note = (
                f"{previous.began.cell.name} failed in this chat just before, and may have left a dialogue "
                "open or an answer still to come. If this check passes alone, fix that one first."
            )
            cause = "\n".join(filter(None, (attempt.explanation.cause, note)))
            tries.append(replace(attempt, explanation=replace(attempt.explanation, cause=cause)))
        else:
            tries.append(attempt)
    return replace(cell, tries=tuple(tries))


def _failed_just_before(ledger: Ledger, attempt: TryResult, failed: set[str]) -> Conversation | None:
    if attempt.status is not Status.FAILED or attempt.reason not in (*SYMPTOMS, Reason.UNEXPECTED_REPLY):
        return None
    for conversation in (ledger.conversations[key] for key in attempt.conversations):
        previous = conversation.previous
        if not previous or previous.began.conversation not in failed:
            continue
        # After a restart no late answer can come, but a dialogue may have been kept on disk.
        restarted = any(previous.last_busy < at < conversation.at for at in ledger.starts)
        spoke = (bool(previous.posts), bool(conversation.posts))
        plausible = all(spoke) if restarted else any(spoke)
        if plausible and previous.began.cell.check != conversation.began.cell.check:
            return previous
    return None
