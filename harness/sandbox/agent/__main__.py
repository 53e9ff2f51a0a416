"""`python -m harness.sandbox.agent`: run the example agent in the sandbox, on the scripted model."""

import os
from functools import partial

import click

from harness.drivers.addresses import is_loopback
from harness.sandbox.agent.agent import Agent
from harness.sandbox.agent.client import Client
from harness.sandbox.demo.launch import launch


@click.command()
@click.option("--patience", type=click.FloatRange(0.1), default=10.0, help="Seconds to wait for the model.")
@click.pass_obj
def main(kind: type[Agent] | None, patience: float) -> None:
    """Run the example agent against the sandbox."""
    if not is_loopback(url := os.environ.get("HARNESS_MODEL_URL", "")):
        raise click.UsageError("The example agent needs the scripted model. Add --model scripted.")
    launch(partial(kind or Agent, model=Client(url, patience)))


if __name__ == "__main__":
    main()
