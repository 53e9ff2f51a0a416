"""`harness proofs`."""

import json
from pathlib import Path

import click

from harness.app.evidence import printable, shown
from harness.app.proofs import (
    complaint,
    description,
    dismiss,
    find,
    given_key,
    listing,
    proofs_at,
    remove,
    superseded,
    write_bundle,
)
from harness.cli.evidence import ENVIRONMENT, commit_option, open_evidence, proof_dir_option
from harness.cli.options import json_option
from harness.config.project import load_project
from harness.config.secrets import load_secrets
from harness.core.values import Environment
from harness.doctor.verdict import plural
from harness.errors import InputError
from harness.files.durations import parse_duration
from harness.proof import folder, keys
from harness.proof.folder import Flawed, Verified

env_option = click.option("--env", type=ENVIRONMENT, help="Only this environment.  [default: both]")


@click.group()
def proofs() -> None:
    """List, show, verify, dismiss, prune and bundle proofs."""


@proofs.command("list")
@env_option
@proof_dir_option
@json_option
def list_proofs(env: Environment | None, proof_dir: Path | None, as_json: bool) -> None:
    """List the proofs, oldest first."""
    evidence = open_evidence(proof_dir)
    rows = list(map(listing, evidence.read(env)))
    evidence.warn_of_strays()
    rows.sort(key=lambda row: (not row["verified"], row.get("generated_at", "")))
    if as_json:
        click.echo(json.dumps({"version": 1, "proofs": rows}))
        return
    for row in rows:
        if row["verified"]:
            line = "{generated_at:.19}Z  {environment:7}  {platform:8}  {status:7}  {cells:4} cells  {path}"
            click.echo(
                printable(line.format(**row) + (f"  dismisses {row['dismisses']}" * bool(row["dismisses"])))
            )
        else:
            click.echo(printable(f"not evidence: {row['path']} {row['detail']}"))
    if not rows:
        click.echo(f"There are no proofs in {shown(evidence.proof_dir)}.")


@proofs.command()
@click.argument("which", metavar="[PATH_OR_RUN]", required=False)
@env_option
@proof_dir_option
@json_option
def show(which: str | None, env: Environment | None, proof_dir: Path | None, as_json: bool) -> None:
    """Show a proof, if it verifies. By default the newest."""
    found = find(open_evidence(proof_dir), which, env, most=2 if which and not as_json else 1)
    if as_json and sum(isinstance(item, Verified) for item in found) > 1:
        raise InputError("--json shows one proof, and that folder has several", "Name one of its files.")
    for item in found:
        if isinstance(item, Flawed):
            click.echo(complaint(item), err=True)
        else:
            click.echo(item.data.decode() if as_json else description(item), nl=not as_json)
    raise click.exceptions.Exit(any(isinstance(item, Flawed) for item in found) * 1)


@proofs.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--key", "given", multiple=True, help="Trust only this public key, or the key in this file. Repeatable."
)
@proof_dir_option
@json_option
def verify(paths: tuple[Path, ...], given: tuple[str, ...], proof_dir: Path | None, as_json: bool) -> None:
    """Verify proofs, or folders of them. By default all.

    Exits 1 if any is invalid or untrusted. A failed run's proof verifies too: see `harness doctor`.
    """
    evidence = open_evidence(proof_dir)
    if given:
        evidence.trusted = list(map(given_key, given))
    rows = []
    for item in (item for path in paths or [evidence.proof_dir] for item in proofs_at(path, evidence)):
        rows.append(listing(item))
        if isinstance(item, Flawed) and not as_json:
            click.echo(complaint(item))
        elif isinstance(item, Verified) and not as_json:
            what = f"{item.proof.environment}, {item.proof.status}, key {item.key.id[:16]}"
            click.echo(printable(f"verified  {shown(item.path)} ({what})"))
    if not rows:
        raise InputError("there is no proof there to verify", "`harness proofs list` lists them.")
    good = all(row["verified"] for row in rows)
    if as_json:
        click.echo(json.dumps({"version": 1, "verified": good, "proofs": rows}))
    raise click.exceptions.Exit(0 if good else 1)


@proofs.command("dismiss")
@click.argument("run")
@click.option(
    "--check",
    "checks",
    metavar="NAME",
    multiple=True,
    help="Only this check, such as ping or telegram/dm/ping. Repeatable.",
)
@proof_dir_option
def dismiss_failures(run: str, checks: tuple[str, ...], proof_dir: Path | None) -> None:
    """Record that a run's failures were not the bot's fault, so that they no longer fail a gate.

    The run's proof stays, and the doctor says that a failure was dismissed. A gate still needs a pass.
    """
    for record, cells in dismiss(open_evidence(proof_dir), run.strip(), checks):
        click.echo("\n".join(printable(f"dismissed {cell}") for cell in cells))
        click.echo(printable(f"record: {shown(record)}"))


@proofs.command()
@click.option("--keep", type=click.IntRange(0), default=0, metavar="N", help="Also keep the newest N proofs.")
@click.option(
    "--older-than",
    type=parse_duration,
    default="0",
    metavar="AGE",
    help="Remove only proofs older than this, such as 30d.",
)
@click.option("--dry-run", is_flag=True, help="List what would be removed, and remove nothing.")
@click.option("--transcripts", is_flag=True, help="Remove their private transcripts too.")
@env_option
@proof_dir_option
def prune(
    keep: int,
    older_than: float,
    dry_run: bool,
    transcripts: bool,
    env: Environment | None,
    proof_dir: Path | None,
) -> None:
    """Remove proofs that newer ones have superseded. No gate's verdict changes."""
    evidence = open_evidence(proof_dir)
    unneeded, total, flawed = superseded(evidence, env, keep, older_than)
    for base in unneeded:
        if not dry_run:
            remove(evidence, base, transcript=transcripts)
        click.echo(printable(f"{'would remove' if dry_run else 'removed'} {shown(base + folder.PROOF)}"))
    click.echo(f"{'Would remove' if dry_run else 'Removed'} {len(unneeded)} of {plural(total, 'proof')}.")
    if flawed:
        click.echo(f"Left {flawed} that did not verify; see `harness proofs verify`.")


@proofs.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    default="harness-support.zip",
    show_default=True,
    help="A .zip or a .tar.gz file.",
)
@click.option(
    "--last",
    type=click.IntRange(0),
    default=100,
    show_default=True,
    help="How many live proofs, and how many sandbox proofs, to include.",
)
@env_option
@commit_option
@proof_dir_option
def bundle(
    output: Path, last: int, env: Environment | None, commit: str | None, proof_dir: Path | None
) -> None:
    """Pack an archive for a bug report: gates, proofs, versions and config keys. Safe to share."""
    if str(output) == "-":
        raise InputError("a bundle is not written to stdout", "Name a .zip or a .tar.gz file.")
    packed = write_bundle(open_evidence(proof_dir), env, commit, last, output)
    click.echo(f"Packed {plural(packed, 'proof')}; the search for secrets and ids found none.", err=True)
    click.echo(output)


@proofs.command()
@click.option("--pem", is_flag=True, help="Print only the public key, as cosign reads it.")
def key(pem: bool) -> None:
    """Print the public key and the target pins for harness.toml. Makes the keys if there are none."""
    project = load_project()
    secrets = load_secrets(project)
    signing, hashing = keys.ensure_keys(project.root, secrets.signing_key, secrets.hash_key)
    if pem:
        click.echo(signing.public.pem, nl=False)
        return
    click.echo(f'trusted_keys = ["{signing.public}"]')
    if pins := open_evidence(None, project).pins(hashing):
        lines = (f'  "{pin}",  # {printable(name)}' for pin, name in pins.items())
        click.echo("\n".join(["target_pins = [", *lines, "]"]))
