"""The object that `--json` prints for a run or a replay. It holds no message and no id."""

from collections.abc import Sequence
from typing import Any

from harness.core.reasons import Status
from harness.core.results import CellResult
from harness.core.values import Environment
from harness.report.terminal import statistics


def _cell(cell: CellResult) -> dict[str, Any]:
    shown = cell.shown
    fields: dict[str, Any] = {
        "platform": cell.id.platform,
        "place": cell.id.place,
        "check": cell.id.check,
        "matrix": cell.id.matrix,
        "status": cell.status,
        "reason": cell.reason,
        "first_reply_ms": shown.first_reply_ms,
        "duration_ms": sum(attempt.duration_ms for attempt in cell.tries),
        "throttled_ms": sum(attempt.throttled_ms for attempt in cell.tries),
    }
    if shown.click:
        fields["click"] = {"source": shown.click.source, "command_verified": shown.click.command_verified}
    return fields | (statistics(cell.tries) if len(cell.tries) > 1 else {})


def summary(
    status: Status, environment: Environment, cells: Sequence[CellResult], proofs: Sequence[str], run: str
) -> dict[str, Any]:
    return {
        "version": 1,
        "status": status,
        "environment": environment,
        "run": run,
        "proofs": list(proofs),
        "cells": list(map(_cell, cells)),
    }
