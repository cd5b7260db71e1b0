"""Why a function cannot be compiled."""


class Untraceable(BaseException):
    """The function does something that machine code could not repeat.

    It is no Exception, so that an `except Exception` in the traced code does not swallow it.
    `place` is the file and line to blame, where a traceback would not show them.
    """

    def __init__(self, reason: str, place: tuple[str, int] | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.place = place
