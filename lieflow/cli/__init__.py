"""The `lieflow` command. Its modules import nothing heavy until they run."""

import argparse
import sys

from lieflow.cli import discover, reproduce, turntable
from lieflow.errors import InputError, NumericalError


def main(argv: list[str] | None = None) -> int:
    """Run the command in `argv`, and return 0, 2 for bad input, or 130 if interrupted."""
    raw_arguments = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="lieflow", description="Find the symmetry group of data by flow matching."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    discover.add_arguments(commands.add_parser("discover", help="name the symmetry of your data"))
    turntable.add_arguments(
        commands.add_parser("turntable", help="animate an object from one image")
    )
    commands.add_parser("reproduce", help="make the papers' tables and figures in this directory")
    try:
        # The options of `reproduce` are Snakemake's, so they are not parsed here.
        if raw_arguments[:1] == ["reproduce"]:
            reproduce.run(raw_arguments[1:])
        arguments = parser.parse_args(raw_arguments)
        {"discover": discover, "turntable": turntable}[arguments.command].run(arguments)
        return 0
    except (InputError, NumericalError, OSError) as error:
        print(f"lieflow: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
