"""`harness doctor`."""

import json
from pathlib import Path

import click

from harness.app.evidence import printable
from harness.cli.evidence import ENVIRONMENT, commit_option, open_evidence, proof_dir_option
from harness.cli.options import json_option
from harness.core.values import Environment
from harness.doctor.cells import GateStatus
from harness.doctor.verdict import Verdict
from harness.proof.folder import list_names
from harness.redact import scrub

_COLOURS = {GateStatus.PASS: "green", GateStatus.WARN: "yellow", GateStatus.FAIL: "red"}


@click.command()
@click.option(
    "--env", type=ENVIRONMENT, default="live", show_default=True, help="Read live or sandbox proofs."
)
@commit_option
@proof_dir_option
@click.option(
    "--strict", is_flag=True, expose_value=False, help="Has no effect: the doctor is always strict."
)
@json_option
def doctor(env: Environment, commit: str | None, proof_dir: Path | None, as_json: bool) -> None:
    """Say whether a build is ready to release, from its proofs. Offline, and needs no secret.

    Exits 0 only when it says Ready. In a release job, name the build with --commit.
    """
    evidence = open_evidence(proof_dir)
    verdict = evidence.verdict(env, commit)
    evidence.warn_of_strays()
    if as_json:
        click.echo(scrub(json.dumps(verdict.as_json())))
        raise click.exceptions.Exit(verdict.exit_code)
    click.echo(gate_table(verdict))
    no_live_proofs = env is Environment.LIVE and not list_names(evidence.folder(env))
    if no_live_proofs and list_names(evidence.folder(Environment.SANDBOX)):
        click.echo("\nThere are only sandbox proofs. To judge those: harness doctor --env sandbox")
    elif verdict.count(GateStatus.SKIP) == len(verdict.gates) - 1 and verdict.gates[-1].next_action:
        click.echo(f"\nnext: {verdict.gates[-1].next_action}")
    raise click.exceptions.Exit(verdict.exit_code)


def gate_table(verdict: Verdict) -> str:
    lines = [click.style(verdict.headline, fg=_COLOURS[verdict.status], bold=True)]
    lines += [f"Judged: {verdict.judged}.", ""]
    width = max(len(gate.id) for gate in verdict.gates)
    for gate in verdict.gates:
        status = click.style(gate.status, fg=_COLOURS.get(gate.status), dim=gate.status is GateStatus.SKIP)
        lines.append(f"  {status}  {gate.id:{width}}  {printable(gate.reason)}")
        if gate.next_action and gate.status is not GateStatus.SKIP:
            lines.append(f"        {click.style('next:', dim=True)} {printable(gate.next_action)}")
    if verdict.notes:
        lines += ["", *map(printable, verdict.notes)]
    return "\n".join(lines)
