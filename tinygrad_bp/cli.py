"""The `tinygrad-bp` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from tinygrad_bp.exercises import commands as learning
from tinygrad_bp.exercises import grading
from tinygrad_bp.runner import run_script


def main(arguments: Sequence[str] | None = None) -> None:
    """Read the command line and carry it out."""
    parser = argparse.ArgumentParser(prog="tinygrad-bp")
    commands = parser.add_subparsers(dest="command", required=True)

    run = commands.add_parser("run", help="run a PyTorch script unchanged, on tinygrad_bp")
    run.add_argument("script", type=Path)
    run.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the script")
    learning.add_arguments(commands.add_parser("learn", help="do exercises in backpropagation"))
    grading.add_arguments(commands.add_parser("grade", help="mark a folder of submissions"))

    options = parser.parse_args(arguments)
    if options.command == "learn":
        learning.run(options)
    elif options.command == "grade":
        grading.run(options)
    elif options.script.is_file():
        run_script(options.script, options.arguments)
    else:
        run.error(f"there is no file {options.script}")
