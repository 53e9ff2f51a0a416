"""The slash commands that Lemon must have registered."""

from typing import Any

from harness.run.slash.registration import Expected

_SUBCOMMAND, _INTEGER, _BOOLEAN = 1, 4, 5
NAMES = (
    "lemon session model thinking resume redirect cancel checkpoint rollback goal kanban media trigger cwd "
    "reload topic file"
)
_CHECKPOINTS = {"status": "", "events": "limit", "diff": "checkpoint_id", "restore": "checkpoint_id confirm"}
SUBCOMMANDS = {
    "kanban": {
        "boards": "status owner limit",
        "create": "name workspace",
        "show": "board_id limit",
        "archive": "board_id",
        "task_create": "board_id title priority assignee worker_profile",
        "task_update": "task_id status priority assignee worker_profile",
        "comment": "task_id body",
        "dispatch_start": "board_id max_concurrency worker_profile",
        "dispatch_status": "board_id",
        "dispatch_stop": "board_id",
    },
    "checkpoint": _CHECKPOINTS,
    "rollback": _CHECKPOINTS,
    "media": {"status": ""},
}
_TYPES = {("events", "limit"): _INTEGER, ("restore", "confirm"): _BOOLEAN}


def _subcommand(name: str, options: str) -> dict[str, Any]:
    typed = (
        {"name": option, "type": _TYPES[name, option]} if (name, option) in _TYPES else {"name": option}
        for option in options.split()
    )
    return {"name": name, "type": _SUBCOMMAND, "options": list(typed)}


ALL = tuple(Expected({"name": name}) for name in NAMES.split())
SHAPES = {
    name: Expected({"name": name, "options": [_subcommand(*entry) for entry in subcommands.items()]})
    for name, subcommands in SUBCOMMANDS.items()
}
