"""The `texseg` command."""

import sys
import warnings
from io import TextIOWrapper
from typing import Any

import click

from ..errors import InputError
from . import applying, demo, inspecting, learning, measuring


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"Note: {message}", err=True)
                return super().invoke(context)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="napari-texseg")
def main() -> None:
    """Segment microscopy images by texture."""
    if isinstance(sys.stdout, TextIOWrapper):  # for file names that are not UTF-8
        sys.stdout.reconfigure(errors="backslashreplace")


for command in (
    demo.demo,
    learning.train,
    learning.cluster,
    applying.run,
    applying.segment,
    applying.features,
    measuring.measure,
    measuring.audit,
    inspecting.info,
):
    main.add_command(command)
