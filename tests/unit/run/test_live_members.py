"""The second account as a live run meets it. The sandbox's Telegram serves, and the run is not told so."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from harness.core.people import MemberState
from harness.core.reasons import Reason
from harness.core.run_events import ConversationBegan
from harness.core.transcript import Header
from harness.core.values import Environment, Platform
from harness.drivers.connect import connect
from harness.errors import Blocked
from harness.matrix.load import parse_matrix
from harness.matrix.select import select
from harness.run.effect_needs import effects_obstacle
from harness.run.people import choose_member, read_membership
from harness.run.recording import Recording
from harness.sandbox.base import Switches
from harness.sandbox.telegram.model import Standing
from harness.sandbox.telegram.rights import SENDING
from harness.sandbox.telegram.server import serve

pytestmark = pytest.mark.anyio


def cell_of(step, *names):
    matrix = parse_matrix(f'[[check]]\nname = "it"\n[[check.step]]\n{step}', "m.toml")
    return select([matrix], [Platform.TELEGRAM], names)[0]


BAN = 'send = "/ban {other}"\nexpect.member.state = "banned"'


@asynccontextmanager
async def as_if_live():
    recording = Recording(Header("0", Platform.TELEGRAM, Environment.LIVE))
    async with serve(Switches()) as server, connect(server.settings(), recording.add) as channel:
        context = SimpleNamespace(sandbox=None)
        yield (
            server,
            SimpleNamespace(channel=channel, context=context, recording=recording, platform=server.platform),
        )


async def test_a_check_that_could_ban_a_real_account_runs_only_when_named():
    async with as_if_live() as (server, session):

        def reason(step, *names):
            obstacle = effects_obstacle(session, cell_of(step, *names), server.group_lane())
            return obstacle and obstacle.reason

        assert [reason(BAN), reason(BAN, "i*"), reason(BAN, "it")] == [Reason.NEEDS_PERSON] * 2 + [None]
        assert reason('send = "/warn {other_id}"\nexpect.reply = true') is Reason.NEEDS_PERSON
        assert reason('send = "x"\nexpect.elsewhere = "log"', "it") is Reason.UNSUPPORTED
        assert reason('send = "x"\nexpect = { elsewhere = "dm", prompt = "deleted" }') is None


@pytest.mark.parametrize(
    ("standing", "state"),
    [(Standing("kicked"), MemberState.BANNED), (Standing("restricted", SENDING), MemberState.MUTED)],
)
async def test_the_account_reads_its_own_state_and_an_old_ban_blocks_the_next_check(standing, state):
    async with as_if_live() as (server, session):
        cell, world = cell_of(BAN, "it"), server.world
        session.recording.add(ConversationBegan("1", cell.id, 0, (server.group_lane(),), {"nonce": "n0"}))
        conversation = session.recording.ledger.conversations["1"]
        await choose_member(session, conversation, cell.check)
        assert conversation.began.variables["other"] == "@sandbox_bystander"
        world.group.standings[world.bystander] = standing
        assert (await read_membership(session, conversation)).state is state
        with pytest.raises(Blocked, match=f"was {state}"):
            await choose_member(session, conversation, cell.check)
