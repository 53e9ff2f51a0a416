"""`harness schema`."""

import importlib
import json

import click


@click.command(epilog="\b\nExample:\n  harness schema matrix > matrix.schema.json")
@click.argument("kind", type=click.Choice(["matrix", "proof"], case_sensitive=False), default="matrix")
def schema(kind: str) -> None:
    """Print the JSON Schema of matrices, for editors, or of proofs."""
    click.echo(json.dumps(importlib.import_module(f"harness.{kind}.schema").json_schema(), indent=2))
