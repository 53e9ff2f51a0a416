"""A recorded step as the Check panel shows it."""

from typing import Any

from harness.authoring.toml_writing import expect_table, inline, lines_of
from harness.matrix.snapshots import has_holes
from harness.page.recorded_step import ANY_REPLY, RecordedStep


def shown_step(index: int, taken: RecordedStep, table: dict[str, Any]) -> dict[str, object]:
    expect = [
        {
            "key": key,
            "typed": typed,
            "value": inline(expect_table([(key, typed)])[key]),
            "holds": taken.holds.get((key, typed), True),
        }
        for key, typed in taken.expect
    ]
    return {
        "index": index,
        "does": list(lines_of({key: value for key, value in table.items() if key != "expect"})),
        "expect": expect,
        "edited": taken.edited,
        "remarks": _remarks(taken),
    }


def _remarks(taken: RecordedStep) -> list[str]:
    """Above all, whatever a broken bot could get wrong and still pass."""
    left_out = [*taken.unchecked, *taken.effects]
    if taken.shown and not taken.snapshot:
        left_out.insert(0, "the rest of the answer")
    elif any(has_holes(text) for _, text in taken.snapshot):
        left_out.insert(0, "the words at the marked holes")
    remarks = [taken.remark, taken.doubt, f"Not checked: {'; '.join(left_out)}." if left_out else ""]
    if taken.expect == [ANY_REPLY] and not taken.doubt:
        remarks.append("Any answer would pass this step.")
    return [remark for remark in remarks if remark]
