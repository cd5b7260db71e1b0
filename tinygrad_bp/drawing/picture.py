"""A Digraph that renders with the Graphviz inside pygraphviz, so the system needs none."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import graphviz

from tinygrad_bp.extras import require

# Sharp on a slide. For PNG only, since in SVG and PDF it would change the size of the page.
PNG_DPI = 192


class Picture(graphviz.Digraph):  # type: ignore[misc]
    """A graphviz.Digraph whose pipe(), render(), view() and notebook display need no `dot`.

    The three methods here are the places where the base class would run that program.
    """

    def _pipe_lines(self, engine: str, format: str, lines: Iterable[str], **options: Any) -> bytes:
        source = "".join(lines)
        if format == "png":
            # At the top, so that a dpi that the user has set comes later and wins.
            source = source.replace("{\n", f"{{\n\tdpi={PNG_DPI}\n", 1)
        pygraphviz = _pygraphviz()
        if pygraphviz is None:
            encoding = options.pop("input_encoding")
            return bytes(graphviz.pipe(engine, format, source.encode(encoding), **options))

        if options.get("neato_no_op"):
            engine = f"nop{int(options['neato_no_op'])}"
        output = ":".join(filter(None, [format, options["renderer"], options["formatter"]]))
        return bytes(pygraphviz.AGraph(string=source).draw(format=output, prog=engine))

    def _pipe_lines_string(self, *args: Any, encoding: str, **options: Any) -> str:
        return self._pipe_lines(*args, input_encoding=encoding, **options).decode(encoding)

    def _render(
        self,
        engine: str,
        format: str,
        filepath: str,
        *,
        outfile: Path | None,
        raise_if_result_exists: bool,
        overwrite_filepath: bool,
        **options: Any,
    ) -> str:
        suffixes = filter(None, [options["formatter"], options["renderer"], format])
        target = Path(outfile or ".".join([filepath, *suffixes]))
        if target.resolve() == Path(filepath).resolve() and not overwrite_filepath:
            raise ValueError(f"{target} holds the DOT source; give the picture another name")
        if raise_if_result_exists and target.exists():
            raise graphviz.FileExistsError(f"{target} exists already")
        rendered = self._pipe_lines(engine, format, self, input_encoding=self.encoding, **options)
        target.write_bytes(rendered)
        return str(target)


def _pygraphviz() -> ModuleType | None:
    """pygraphviz, or None if a `dot` on PATH has to do instead."""
    try:
        return require("pygraphviz", "draw")
    except ImportError:
        if shutil.which("dot") is None:
            raise
        return None
