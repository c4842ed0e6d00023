"""The command line as a whole."""

import click
import pytest
from click.testing import CliRunner

from attest.cli import main


def commands(command=main, path=()):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*path, name))


def test_every_help_is_whole():
    for path, command in commands():
        result = CliRunner().invoke(main, [*path, "--help"], terminal_width=78)
        assert result.exit_code == 0, path
        assert "..." not in result.stdout.partition("Commands:")[2], path
        assert [option.name for option in command.params if isinstance(option, click.Option) and not option.help] == []


@pytest.mark.parametrize(
    "line",
    [
        "pack run --out",
        "circuit canon bell.qasm --out",
        "policy sign --key owner.key --out",
        "calibrate batches pool.csv --key owner.key --out",
        "report run --out",
        "verify run --junit",
        "verify run --markdown",
        "verify run --key auditor.key --summary",
    ],
)
def test_an_output_is_kept_without_force(line, tmp_path):
    (out := tmp_path / "out").write_text("mine")
    result = CliRunner().invoke(main, [*line.split(), str(out)])
    assert (result.exit_code, out.read_text()) == (2, "mine")
    assert "add --force to replace it" in result.stderr


def test_force_leaves_no_earlier_summary(keys, tmp_path):
    import attest

    with attest.Run(tmp_path / "run", key=keys / "operator.key"):
        pass
    (out := tmp_path / "summary.json").write_text("earlier")
    line = ["verify", tmp_path / "run", "--summary", out, "--key", keys / "owner.key", "--force", "--signer"]

    CliRunner().invoke(main, list(map(str, [*line, keys / "operator.pub"])))
    assert "dsseEnvelope" in out.read_text()
    assert CliRunner().invoke(main, list(map(str, [*line, keys / "stranger.pub"]))).exit_code == 1
    assert not out.exists()
