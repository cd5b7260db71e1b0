"""What grading finds."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    """How one exercise of one submission fared."""

    PASSED = "passed"
    WRONG = "wrong"
    UNFINISHED = "unfinished"
    ERROR = "error"
    TIMED_OUT = "timed out"
    OUT_OF_MEMORY = "out of memory"
    ABSENT = "not handed in"
    AMBIGUOUS = "several files"


@dataclass(frozen=True)
class Result:
    """A status, a message for the student, and the kind of mistake under which it is tallied."""

    status: Status
    message: str = ""
    kind: str = ""


@dataclass(frozen=True)
class Grade:
    """A submission's results, in the order of the course, and a note for the instructor."""

    name: str
    results: list[Result]
    note: str = ""

    @property
    def score(self) -> int:
        """The number of exercises passed."""
        return sum(result.status is Status.PASSED for result in self.results)
