"""Scripts and the model's expectations from Python, and the methods for each action."""

import pytest

import harness
from harness.api.chat import Chat
from harness.core.actions import Action
from harness.matrix.model import Step
from tests.support import ROOT


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    with harness.connect("discord", model="scripted", config=folder, settle="100ms", timeout=20) as bot:
        yield bot


def test_a_script_is_played_and_both_ends_are_judged(agent):
    script = [{"runs": "echo a cat"}, {"thinks": "Private.", "says": "It holds **{result}**"}]
    with agent.chat(where="thread") as chat:
        turn = chat.send("What is in the box?", model=script, as_said=True, model_calls=2, model_saw="box")
        picture = {"a.png": (ROOT / "matrices/red.png").read_bytes()}
        chat.send("", attach=picture, kind="photo", model={"says": "Red."}, model_saw={"type": "image/*"})
        chat.send("And this?", as_reply="It holds", model_saw="In reply to: It holds")
    assert turn.text.startswith("It holds **a cat**")


@pytest.mark.parametrize(
    ("expect", "reason"),
    [
        ({"model": {"runs": "echo a"}, "model_calls": 1}, "wrong_context"),
        ({"as_said": True, "model": [{"runs": "echo a > x"}, {"says": "See\nMEDIA:x"}]}, "not_as_said"),
        ({"model_saw": "absent"}, "wrong_context"),
        ({"model_never_saw": "Hello"}, "wrong_context"),
    ],
)
def test_an_unmet_expectation_of_the_model_fails(agent, expect, reason):
    with pytest.raises(harness.Failed) as failure, agent.chat() as chat:
        chat.send("Hello {nonce}", timeout=1.5, **expect)
    assert failure.value.reason == reason


def test_an_unknown_model_is_refused(tmp_path):
    with pytest.raises(harness.InputError, match="`gpt` is not a model"):
        harness.connect(model="gpt", config=tmp_path)


ARGUMENTS = {
    **dict.fromkeys(("delete", "pay", "join", "leave", "block", "migrate"), ()),
    "location": (59.9, 10.7),
    "contact": ("Ada", "+100"),
    "fill": ({"Name": "Ada"},),
    "click": ({"row": 1, "column": 2},),
    "wait": ("1s",),
    "outage": ("1s",),
}


@pytest.mark.parametrize("action", [action for action in Action if action is not Action.RECALL])
def test_each_action_has_a_method_that_writes_its_step(action):
    class Writing(Chat):
        def step(self, *, attach=None, kind="", **keys):
            return Step.model_validate(keys)

    step = getattr(Writing(None, None, None), action)(*ARGUMENTS.get(action, ("x",)), link="https://a.b/*")
    assert (step.action, step.expect.link) == (action, ("https://a.b/*",))
