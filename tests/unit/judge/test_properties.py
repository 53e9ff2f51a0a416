import itertools

from hypothesis import example, given
from hypothesis import strategies as st

from harness.core.chat_events import Deleted, Seen
from harness.core.run_events import Acted
from harness.core.transcript import Entry, Transcript
from harness.core.values import Author, Role
from harness.judge.ledger import Ledger
from harness.judge.reading import CHUNK
from harness.run.transcripts import Plan, read_run, write_transcript
from tests.unit.judge.scripted_chat import GROUP, NONCE, THREAD, ScriptedChat, check_of, says, verdict

OK = f"OK {NONCE}"
TEXTS = st.sampled_from([OK, f"so {OK}", "Working…", "oops", "OK n▌", "```\nx", f"ping {NONCE}", ""])
CHECKS = st.sampled_from(
    [
        check_of(f'send = "ping {{nonce}}"\nexpect.{expect}')
        for expect in (
            'equals = "OK {nonce}"',
            'contains = "OK {nonce}"\nexpect.never = "oops"',
            "reply = true",
            "messages = 2",
            'silence = "2s"',
        )
    ]
)
DELAYS = st.floats(0.01, 3)
POSTS = st.lists(
    st.tuples(
        DELAYS,
        TEXTS,
        st.sampled_from([THREAD] * 6 + [GROUP]),
        st.booleans(),
        st.lists(st.tuples(DELAYS, TEXTS), max_size=2),
        st.booleans(),
    ),
    max_size=3,
)


def script_of(posts, **fields):
    def script(bot):
        for at, text, lane, reply, edits, deleted in posts:
            box = bot.say(at, text, lane=lane, reply=reply, **fields)
            for pause, edited in edits:
                bot.edit(at := at + pause, box, edited)
            if deleted:
                bot.delete(at + 0.2, box)

    return script


def played(check, posts):
    scripted = ScriptedChat(check)
    return scripted, scripted.play(script_of(posts), says("alive"), run_goes_on=12)


@given(CHECKS, POSTS, st.randoms(use_true_random=False))
def test_redelivered_events_change_no_verdict(check, posts, chance):
    scripted, result = played(check, posts)
    entries = list(scripted.entries)
    for entry in scripted.entries:
        if isinstance(entry.event, Deleted) or (
            isinstance(entry.event, Seen) and not entry.event.from_history
        ):
            entries.append(Entry(chance.uniform(entry.at + 1e-7, scripted.now), entry.event))
    again = Ledger(scripted.ledger.header, sorted(entries, key=lambda entry: entry.at))
    assert scripted.result(again).reason == result.reason


@given(CHECKS, POSTS, st.sampled_from([Role.PERSON, Role.OTHER_BOT, Role.WEBHOOK, Role.SENDER]))
def test_other_authors_never_make_a_pass(check, posts, role):
    script = script_of(posts, author=Author(99, role))
    assert ScriptedChat(check).play(script, script).reason == "no_reply"


@given(CHECKS, POSTS, POSTS)
def test_other_authors_change_no_verdict(check, posts, noise):
    def busy(bot):
        script_of(posts)(bot)
        script_of(noise, author=Author(99, Role.PERSON))(bot)

    assert (
        ScriptedChat(check).play(busy, says("alive"), run_goes_on=12).reason == played(check, posts)[1].reason
    )


@given(CHECKS, POSTS)
def test_a_reply_that_comes_before_the_sends_result_counts_the_same(check, posts):
    scripted, result = played(check, [(0.01, OK, THREAD, True, [], False), *posts])
    acted = next(entry for entry in scripted.entries if isinstance(entry.event, Acted))
    reply = next(e for e in scripted.entries if isinstance(e.event, Seen) and e.event.message.reply_to)
    swapped = {id(acted): reply.event, id(reply): acted.event}
    entries = [Entry(entry.at, swapped.get(id(entry), entry.event)) for entry in scripted.entries]
    assert scripted.result(Ledger(scripted.ledger.header, entries)).status == result.status


@given(check=CHECKS, posts=POSTS)
def test_a_replay_from_the_file_equals_its_run(tmp_path_factory, check, posts):
    scripted, result = played(check, posts)
    transcript = Transcript(scripted.ledger.header, tuple(scripted.entries))
    stored, _ = read_run(write_transcript(tmp_path_factory.mktemp("run"), transcript, Plan())[0])
    assert stored == transcript
    assert scripted.result(Ledger(stored.header, stored.entries)) == result


MORE = " And so on." * 15
BODY = "\n".join(f"Line {n} is here.{MORE}" for n in range(1, 21))
ANSWER = f"BEGIN {NONCE}\n{BODY}\nEND {NONCE}"
WHOLE = """send = "go {nonce}"
expect.contains = ["BEGIN {nonce}", "END {nonce}", "so on.\\nLine 10"]
expect.matches = 'END {nonce}'
expect.sequence = { each = "Line {n} is here.", count = 20 }"""


def chunks_at(cuts):
    """As a platform stores them: trimmed, and never empty."""
    pieces = (ANSWER[a:b].strip() for a, b in itertools.pairwise([0, *sorted(cuts), len(ANSWER)]))
    return [piece for piece in pieces if piece]


SIZES = st.lists(st.integers(CHUNK + 2, 900), min_size=1, max_size=3)


@given(SIZES)
@example([len(ANSWER) - 3])
@example([ANSWER.index("Line 10") + 2])
def test_how_a_long_answer_is_cut_does_not_matter(sizes):
    assert verdict(WHOLE, says(*chunks_at(itertools.accumulate(sizes)))) == "passed"


@given(SIZES, st.integers(0, 8))
def test_losing_any_chunk_fails(sizes, lost):
    chunks = chunks_at(itertools.accumulate(sizes))
    del chunks[lost % len(chunks)]
    assert verdict(WHOLE, says(*chunks)) == "wrong_text"


STEPS = st.sampled_from(
    [
        'send = "ping {nonce}"\nexpect.reply = true',
        'send = "ping {nonce}"\nexpect.never = "oops"',
        'send = "again"\nexpect.once = "OK {nonce}"',
        "send = 'id'\nexpect.matches = '(?P<word>\\w+)'",
        'wait = "1s"',
    ]
)


@given(st.lists(st.tuples(STEPS, st.one_of(st.just([]), POSTS)), min_size=4, max_size=7))
def test_a_run_that_judges_only_its_latest_steps_ends_as_one_that_judges_them_all(steps):
    check = check_of('send = "hi"\nexpect.reply = true', *(step for step, _ in steps))

    def ending(plain):
        scripted = ScriptedChat(check)
        scripted.plain = plain
        scripts = [
            lambda bot, n=n, posts=posts: (says(f"answer {n}")(bot), script_of(posts)(bot))
            for n, (_, posts) in enumerate([("", []), *steps])
        ]
        result = scripted.play(*scripts, run_goes_on=12)
        assert scripted.result(Ledger(scripted.ledger.header, scripted.entries)) == result
        return result.status

    assert ending(plain=False) == ending(plain=True)
