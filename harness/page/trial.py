"""Running a recorded check as `harness run --sandbox` would: in a new sandbox, but storing nothing."""

from collections.abc import Mapping
from dataclasses import replace

from harness.authoring.toml_writing import without_place
from harness.matrix.load import parse_matrix
from harness.page.cells import by_conversation, shown_cell
from harness.run.execute import execute
from harness.run.request import RunRequest


def trial_request(request: RunRequest, check: str, files: Mapping[str, bytes], timeout: float) -> RunRequest:
    with without_place():
        matrix = parse_matrix(check, "recorded.toml", request.variables)
    (parsed,) = matrix.checks
    return replace(
        request,
        matrices=(replace(matrix, checks=(replace(parsed, files=dict(files)),)),),
        platforms=tuple(platform for platform in request.platforms if platform in parsed.table.platforms),
        timeout=request.timeout or timeout,
    )


async def run_trial(request: RunRequest) -> list[dict[str, object]]:
    outcome = await execute(replace(request, store=False))
    chats = {platform: by_conversation(transcript) for platform, transcript in outcome.transcripts.items()}
    return [shown_cell(cell, chats[cell.id.platform]) for cell in outcome.cells]
