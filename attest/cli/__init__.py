"""The `qattest` command. Each subcommand has a module here, which imports its heavy libraries on use."""

import importlib
import os
import sys

import click

from attest.cli.output import FAILED, plain

COMMANDS = (
    *("demo", "init", "share", "key", "policy", "run", "exec", "submit", "resume", "calibrate", "anchor", "witness"),
    *("verify", "labels", "circuit", "audit", "report", "drill", "diff", "pack", "list"),
)


class Commands(click.Group):
    """Loads `command` from the module of the same name, and turns errors into exit status 2."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS]  # here the name `list` becomes the submodule, once that is imported

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"attest.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        from provenance.errors import OUT_OF_MEMORY, QattestError

        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # the reader has left; click's own status for that would be 1
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(FAILED)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (KeyboardInterrupt, click.Abort):
            message = "Interrupted."
        except MemoryError:
            message = OUT_OF_MEMORY
        except (QattestError, OSError) as error:
            message = str(error)
        except Exception as error:  # Python's own status for this would be 1, which means block
            if ctx.params["debug"]:
                raise
            message = f"Unexpected {type(error).__name__}: {error}. `qattest --debug` shows where."
        click.echo(f"Error: {plain(message, lines=True)}", err=True)
        sys.exit(FAILED)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--debug", is_flag=True, help="Show a traceback for an unexpected error.")
@click.version_option(package_name="qattest")
def main(debug: bool) -> None:
    """Sign quantum jobs, and decide whether to believe their results.

    Exit status: 0 allow, 1 block, 3 hold, 2 the command could not do its job.
    """
