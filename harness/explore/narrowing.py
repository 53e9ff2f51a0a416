"""From the paths on which a fault showed to the fewest steps that show it on a bot that has just started."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from harness.core.reasons import Reason
from harness.explore import faults
from harness.explore.faults import Fault
from harness.explore.ground import Ground, open_ground
from harness.explore.moves import Kind, Path
from harness.explore.search import Search, fault_of
from harness.run.request import Listener

_MOST_SHORTENINGS = 6
_MOST_STORES, _MOST_COMMANDS = 8, 20


class Narrowing:
    """Each try starts the bot afresh, since other users may have left the state that the fault needs."""

    def __init__(self, search: Search, fault: Fault) -> None:
        self._search, self._fault = search, fault

    async def shortened(self, path: Path) -> Path:
        """Paths are explored from the shortest up, so most shorter ones are known to be harmless."""
        tried = {each for each, screen in self._search.plan.screens.items() if screen.answered}
        tried -= set(self._search.sightings.on_path)
        for _ in range(_MOST_SHORTENINGS):
            simpler = (replace(path, place=self._search.plan.home, stranger=False), *_without_some(path))
            shorter = next((each for each in simpler if each not in tried and each != path), None)
            if shorter is None:
                break
            tried.add(shorter)
            path = await self._first_to_show([shorter]) or path
        return path

    async def with_what_it_needs(self, path: Path) -> Path | None:
        """For a path that shows nothing on a fresh bot: a longer one that does, if there is one."""
        plan = self._search.plan
        usual = [each for each, screen in plan.screens.items() if each.is_plain and screen.answered]
        stores = [each for each in plan.stores if each.place is path.place][:_MOST_STORES]
        commands = [each for each in usual if each.flow and each.place is path.place][:_MOST_COMMANDS]
        reads = path.last.kind is Kind.PLAIN
        beginnings = [*stores, *commands] if reads else [*commands, *stores]
        return await self._first_to_show([replace(path, moves=b.moves + path.moves) for b in beginnings])

    async def _first_to_show(self, paths: Sequence[Path]) -> Path | None:
        search, waiting = self._search, list(paths)
        while waiting:
            lanes = Counter(path.place for path in waiting)
            async with open_ground(
                search.request, search.platform, lanes, search.patience, Listener()
            ) as ground:
                while waiting:
                    if await self._shows(ground, path := waiting.pop(0)):
                        return path
                    if ground.is_down:
                        break
        return None

    async def _shows(self, ground: Ground, path: Path) -> bool:
        walker, alarms = await ground.walk_alone(path, may_exit=self._fault.reason is Reason.BOT_EXITED)
        if walker.stuck:
            return False
        seen = [fault for index, fault in walker.look()[1] if index == len(path) - 1]
        seen += filter(None, [fault_of(alarms, path)])
        if walker.unacknowledged and self._fault.reason in (Reason.PRESS_UNANSWERED, Reason.NO_REPLY):
            seen.append(faults.unanswered(path))
        return self._fault in seen


def _without_some(path: Path) -> Iterator[Path]:
    """Without the last command's arguments, without a command and its dialogue, and without one move."""
    if path.last.command and path.last.step.send not in (None, path.last.command):
        bare = replace(path.last.changed(send=path.last.command), kind=Kind.PLAIN)
        yield path.first(len(path) - 1).then(bare)
    starts = [index for index, move in enumerate(path.moves) if move.command or index == 0]
    spans = [*pairwise(starts), *((index, index + 1) for index in range(len(path) - 1))]
    for start, end in dict.fromkeys(spans):
        shorter = replace(path, moves=path.moves[:start] + path.moves[end:])
        if shorter.can_begin:
            yield shorter
