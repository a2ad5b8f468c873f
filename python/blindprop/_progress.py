"""Progress, as a bar in a notebook, a changing line in a terminal, or an occasional line in a log."""

import html
import sys
import time
from typing import Any

LOG_SECONDS = 10


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    def __init__(self) -> None:
        self._bar: Any = None
        self._line = ""
        self._logged = time.monotonic()

    def show(self, doing: str, share: float | None, left: str) -> None:
        line = doing if share is None else f"{doing}: {share:.0%}, {left}".rstrip(", ")
        if _is_notebook():
            value = "" if share is None else f' value="{share:.3f}"'
            self._display(f"<progress{value}></progress> {html.escape(line)}")
        elif sys.stderr.isatty():
            print(f"\r{line:{len(self._line)}}", end="", file=sys.stderr, flush=True)
            self._line = line
        elif time.monotonic() - self._logged > LOG_SECONDS:
            print(line, file=sys.stderr, flush=True)
            self._logged = time.monotonic()

    def clear(self) -> None:
        if self._bar:
            self._display("")
        if self._line:
            print(f"\r{'':{len(self._line)}}\r", end="", file=sys.stderr, flush=True)
            self._line = ""

    def _display(self, markup: str) -> None:
        data = {"text/html": markup, "text/plain": ""}
        if self._bar:
            self._bar.update(data, raw=True)
        else:
            self._bar = sys.modules["IPython.display"].display(data, raw=True, display_id=True)
