"""The command line of `tinygrad-bp learn`."""

import argparse
import sys
from pathlib import Path

from tinygrad_bp.exercises import learn
from tinygrad_bp.exercises.exercise import ExerciseError

_ACTIONS = {
    "init": "write the exercises into a folder; nothing there is overwritten",
    "check": "mark an exercise",
    "watch": "mark it again whenever it is saved, and move on when it passes",
    "list": "show how far each exercise has got",
    "hint": "show a hint",
    "solution": "show the worked key and a model answer",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Give the parser a command for each action."""
    actions = parser.add_subparsers(dest="action", required=True)
    for name, purpose in _ACTIONS.items():
        action = actions.add_parser(name, help=purpose, description=purpose)
        if name == "init":
            action.add_argument("folder", type=Path, metavar="DIR")
        else:
            where = "the folder of exercises (default: this one)"
            action.add_argument("--dir", dest="folder", metavar="DIR", default=".", help=where)
        if name not in ("init", "list"):
            which = "a number, name or file (default: the first not yet passed)"
            action.add_argument("exercise", nargs="?", help=which)
        if name == "hint":
            action.add_argument("--count", type=int, default=1, help="how many hints to show")
        action.add_argument("--course", metavar="FILE.py", help="in place of the built-in ladder")


def run(options: argparse.Namespace) -> None:
    """Carry out an action. The exit status is 1 after an error, or a check that did not pass."""
    place = {"folder": options.folder, "course": options.course}
    try:
        match options.action:
            case "init":
                learn.init(**place)
            case "check":
                if not learn.check(options.exercise, **place):
                    sys.exit(1)
            case "watch":
                learn.watch(options.exercise, **place)
            case "list":
                learn.overview(**place)
            case "hint":
                learn.hint(options.exercise, options.count, **place)
            case "solution":
                learn.solution(options.exercise, **place)
    except (ExerciseError, OSError) as error:
        sys.exit(f"tinygrad-bp learn: {error}")
    except KeyboardInterrupt as stop:
        print("\nStopped.", *getattr(stop, "__notes__", []), file=sys.stderr)
        sys.exit(130)
