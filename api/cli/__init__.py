"""The command line. Results go to stdout and all else to stderr.

The exit status is 0 when done, 1 when a check failed, 2 for bad input and 130 after Ctrl-C. Each
command imports what it needs when it runs, so that help is instant.
"""

import sys

import typer

from opinionlab.cli import checking, console, demo, fitting, measuring

app = typer.Typer(
    help="LJST, Bi-LJST and TLCM: fit them, check their derivations, and compare methods.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(demo.demo, fitting.fit, fitting.predict, fitting.resume, checking.validate),
    *(checking.errata, measuring.evaluate, measuring.compare, measuring.fetch),
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn bad input into one sentence."""
    try:
        with console.plain_warnings():
            app(arguments, prog_name="opinionlab")
    except (ValueError, OSError, ImportError) as error:
        console.say(f"Error: {' '.join(str(error).split())}")
        sys.exit(2)
    except MemoryError:
        console.say("Error: The memory ran out; give less data, or fewer topics or chains.")
        sys.exit(2)
