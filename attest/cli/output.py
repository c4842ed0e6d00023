"""What every command shares on its way out: exit statuses, JSON, output files, and text that stays text."""

import json
import os

import click

from provenance.text import plain as plain

EXIT_STATUS = {"allow": 0, "block": 1, "hold": 3}
FAILED = 2

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
json_lines_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each run.")
verbose_option = click.option("--verbose", "-v", is_flag=True, help="List the checks that passed, too.")
force_option = click.option("--force", is_flag=True, help="Replace output files that exist.")


def print_json(value: object, *, one_line: bool = False) -> None:
    click.echo(json.dumps(value, indent=None if one_line else 2))


def check_output(path: str, *runs: str, force: bool) -> None:
    """Fail before any work is done if `path` lies inside one of `runs`, or is there already and may not be replaced."""
    from provenance.errors import InputError
    from provenance.files import refuse_inside

    refuse_inside(path, *runs)
    if not force and os.path.lexists(path):
        raise InputError(f"{path} already exists. Choose another name, or add --force to replace it.")
