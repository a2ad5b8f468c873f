"""Runs a command, and passes on its notes, warnings, questions and progress."""

import inspect
import json
import os
import sys
import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from . import _native, errors
from ._commands import COMMANDS, reworded
from ._inputs import Loans, Path
from ._progress import Progress

STOP_SECONDS = 1
"""How long Ctrl-C waits for a command. One that is stuck in a request stops before it sends another."""

PREFIXES = {"probabilities": "probability", "risks": "risk", "scores": "score"}


@dataclass(frozen=True)
class Outcome:
    output: bytes
    text: str
    files: dict[str, bytes]

    def json(self) -> Any:
        return json.loads(self.output)

    def answers(self, data: object = None) -> pd.DataFrame:
        """Rows of predictions, under the index of `data` if that has a row for each."""
        # Each row has a line, whether the rows are a JSON array or not.
        lines = (line.rstrip(b",") for line in self.output.splitlines() if line.startswith(b"{"))
        rows = pd.DataFrame(json.loads(b"[" + b",".join(lines) + b"]"))
        parts = [rows[[name for name in ("id", "prediction") if name in rows]]]
        parts += [
            pd.DataFrame([cell or {} for cell in rows[name]]).add_prefix(f"{own}_")
            for name, own in PREFIXES.items()
            if name in rows
        ]
        rows = pd.concat([*parts, rows.drop(columns=["id", "prediction", *PREFIXES], errors="ignore")], axis=1)
        return rows.set_axis(data.index) if isinstance(data, pd.DataFrame) and len(data) == len(rows) else rows


def run(words: str, arguments: Iterable[object], flags: Mapping[str, object], home: Path | None = None) -> Outcome:
    loans = Loans()
    line = ["blindprop", *words.split(), "--json", *([] if home is None else [f"--home={os.path.expanduser(home)}"])]
    # The arguments come first, so that the first of several frames has the plain name.
    positional = [word for argument in arguments if argument is not None for word in loans.words(argument)]
    line += [*COMMANDS[words].flag_words(flags, loans), "--", *positional]
    return follow(_native.Running(line, loans.by_name))


def follow(running: _native.Running) -> Outcome:
    progress = Progress()
    try:
        while (news := running.wait())[0] != "end":
            kind, text = news
            if kind == "busy" and running.progress:
                progress.show(*running.progress)
                continue
            progress.clear()
            if kind == "note":
                print(reworded(text), file=sys.stderr)
            elif kind == "warning":
                warnings.warn(reworded(text), errors.BlindpropWarning, _callers_level())
            elif kind == "question":
                running.answer(_ask(reworded(text)))
    except BaseException:
        running.interrupt()
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline:
            if running.wait()[0] == "end":
                running.join()
                break
        raise
    finally:
        progress.clear()
    outcome = Outcome(running.output(), running.text, dict(running.files))
    if failure := running.join():
        error: errors.Error = getattr(errors, failure[0])(reworded(failure[1]))
        if b'"prediction":' in outcome.output:
            error.answers = outcome.answers()
        raise error
    return outcome


def _ask(question: str) -> str:
    try:
        return input(f"{question} [y/N] ")
    except (EOFError, OSError, NotImplementedError):
        # Nobody is there to answer.
        return ""


def _callers_level() -> int:
    """A warning names the line that called this package."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    return level


class Runner:
    """Runs commands with one home folder."""

    def __init__(self, home: Path | None = None, *, quiet: bool = False) -> None:
        """`home` is by default `$BLINDPROP_HOME`, or `~/.blindprop`. A `quiet` owner shows no progress or notes."""
        self.home, self.quiet = home, quiet

    def _run(self, words: str, /, *arguments: object, **flags: object) -> Outcome:
        return run(words, arguments, {"quiet": self.quiet, **flags}, self.home)
