"""What commands give back."""

import copy
import html
from functools import cached_property
from typing import Any

import pandas as pd

from . import _native
from ._inputs import Loans, Named, Path
from ._running import Outcome, follow
from .errors import InputError
from .model import Model


class Fields:
    """The fields that the program prints with `--json`, as attributes. A list of records is a data frame."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain lists and dictionaries."""
        return copy.deepcopy(self._fields)

    def table(self, name: str, inner: str | None = None) -> pd.DataFrame:
        """A list of records, or all the lists that those hold under `inner`, as in `table("columns", "by_owner")`."""
        if inner is None:
            return pd.json_normalize(self._fields[name])
        parts = {
            own.get("name", at): pd.json_normalize(own.get(inner) or []) for at, own in enumerate(self._fields[name])
        }
        return pd.concat(parts, names=[name, None]).droplevel(1) if parts else pd.DataFrame()

    def __getattr__(self, name: str) -> Any:
        fields = self.__dict__.get("_fields", {})
        if name not in fields:
            raise AttributeError(f"this result has no {name!r}; it has {', '.join(fields)}")
        value = fields[name]
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return self.table(name)
        return Fields(value) if isinstance(value, dict) else value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        return repr(self._fields)


class Result(Fields, Named):
    """A command's result. It prints as the program does, and a notebook shows its report if it has one.

    A result with an `id` may stand for that study, job or model in another call.
    """

    def __init__(self, outcome: Outcome) -> None:
        fields = outcome.json()
        super().__init__(fields if isinstance(fields, dict) else {})
        self._files, self._text = outcome.files, outcome.text
        if isinstance(fields, list):
            self.predictions = outcome.answers()
            self._text = str(self.predictions)

    @cached_property
    def model(self) -> Model:
        """The model that was trained, unless the servers keep it."""
        if not self._files.get("model.onnx"):
            raise AttributeError("model")
        return Model(self._files["model.onnx"])

    @property
    def html(self) -> str | None:
        """The report, as a whole page."""
        return next((page.decode() for name, page in self._files.items() if name.endswith(".html")), None)

    def save(self, folder: Path) -> None:
        """Writes the result's files, as the keyword `out` does."""
        if not self._files:
            raise InputError("this result has no files; `to_dict` gives its fields")
        follow(_native.Running.saving(list(self._files.items()), folder))

    def _word(self, loans: Loans) -> str:
        if "id" not in self._fields:
            raise InputError("this result stands for no study, job or offer; for its model, give `result.model`")
        return str(self._fields["id"])

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        if (page := self.html) is None:
            return f'<pre style="white-space: pre-wrap">{html.escape(repr(self))}</pre>'
        # The frame keeps the report's styles from the notebook, and the sandbox allows no script.
        style = "width: 100%; height: 40em; border: 0; resize: vertical"
        return f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


class Review(Result):
    """All that approving a job or a model's offer would allow. Once it has been shown, `Owner.approve` takes it."""

    def __init__(self, outcome: Outcome, reviewer: str) -> None:
        super().__init__(outcome)
        self._reviewer, self._was_shown = reviewer, False

    def __repr__(self) -> str:
        self._was_shown = True
        return super().__repr__()


class Schema(Named):
    """A study's public description of its table, as the text of a schema file. It may stand wherever that file does."""

    def __init__(self, text: str) -> None:
        self.text = text

    def _word(self, loans: Loans) -> str:
        return loans.lend(self.text.encode(), "memory/schema", ".toml")

    def __repr__(self) -> str:
        return self.text
