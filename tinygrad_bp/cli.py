"""The `tinygrad-bp` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from tinygrad_bp.runner import run_script


def main(arguments: Sequence[str] | None = None) -> None:
    """Read the command line and carry it out."""
    parser = argparse.ArgumentParser(prog="tinygrad-bp")
    commands = parser.add_subparsers(dest="command", required=True)

    run = commands.add_parser("run", help="run a PyTorch script unchanged, on tinygrad_bp")
    run.add_argument("script", type=Path)
    run.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the script")

    options = parser.parse_args(arguments)
    if not options.script.is_file():
        run.error(f"there is no file {options.script}")
    run_script(options.script, options.arguments)
