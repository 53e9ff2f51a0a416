"""Names for options that share a label."""

from collections import Counter
from collections.abc import Sequence


def distinct(labels: Sequence[str]) -> list[str]:
    """A name for each. Two options labelled `Tea` are `Tea [1]` and `Tea [2]`; any other keeps its label."""
    total, so_far = Counter(labels), Counter[str]()
    names = []
    for label in labels:
        name = label
        while total[label] > 1 and name in total:
            so_far[label] += 1
            name = f"{label} [{so_far[label]}]"
        names.append(name)
    return names
