"""Python's values as the words of a command line. Tables and models stay in memory, under a name."""

import datetime
import io
import numbers
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from . import _native
from .errors import InputError, KeywordError


class ArrowStream(Protocol):
    """A data frame of polars, pyarrow or any other library with Arrow's C stream interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class Named(ABC):
    """An object that can stand for a name or a file in a command."""

    @abstractmethod
    def _word(self, loans: "Loans") -> str: ...


Path: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = pd.DataFrame | ArrowStream | Path
Tables: TypeAlias = Table | Sequence[Table] | Mapping[str, Table]
Name: TypeAlias = str | Named
Value: TypeAlias = Table | Named | bool | float | datetime.date | Iterable[object] | None


def is_frame(value: object) -> bool:
    return isinstance(value, pd.DataFrame) or (hasattr(value, "__arrow_c_stream__") and not hasattr(value, "dtype"))


def to_arrow(frame: object) -> pa.Table:
    if isinstance(frame, pd.DataFrame):
        return _from_pandas(frame)
    try:
        return pa.RecordBatchReader.from_stream(frame).read_all()
    except pa.ArrowException as error:
        raise InputError(f"the {type(frame).__name__} cannot be read as a table: {error}") from None


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    """A named index comes first, as in a CSV file. One without a name only numbers the rows."""
    levels = [(at, name) for at, name in enumerate(frame.index.names) if name is not None and name not in frame]
    columns = [(name, pd.Series(frame.index.get_level_values(at))) for at, name in levels] + list(frame.items())
    return pa.Table.from_arrays([_column(cells) for _, cells in columns], [str(name) for name, _ in columns])


def _column(cells: "pd.Series") -> pa.Array:
    """A column that Arrow has no plain type for, such as one of mixed values or of intervals, becomes its text."""
    try:
        array = pa.array(cells, from_pandas=True)
        plain = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if pa.types.is_boolean(plain):
            # pandas writes these with a capital, and a class keeps its spelling.
            return pc.if_else(array.cast(plain), "True", "False")
        if not isinstance(plain, pa.BaseExtensionType):
            return array
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    return pa.array([None if is_empty else str(cell) for cell, is_empty in zip(cells, cells.isna())], pa.string())


class Loans:
    """What a command borrows in place of files."""

    def __init__(self) -> None:
        self.by_name: dict[str, _native.Frame | bytes] = {}

    def lend(self, content: _native.Frame | bytes, name: str, ending: str = "") -> str:
        """Returns the name, with a number if it is taken."""
        whole, number = name + ending, 1
        while whole in self.by_name:
            number += 1
            whole = f"{name} {number}{ending}"
        self.by_name[whole] = content
        return whole

    def frame(self, frame: object, name: str = "data frame") -> str:
        table, stream = to_arrow(frame), io.BytesIO()
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
        return self.lend(_native.Frame(stream.getvalue()), name)

    def words(self, value: object) -> list[str]:
        """One word, or one for each item of a collection."""
        if isinstance(value, Named):
            return [value._word(self)]
        if isinstance(value, (str, bytes, os.PathLike)):
            return [os.fsdecode(value)]
        if is_frame(value):
            return [self.frame(value)]
        if isinstance(value, Mapping):
            return [self._entry(str(key), item) for key, item in value.items()]
        if isinstance(value, Iterable) and getattr(value, "ndim", 1) == 1:
            return [word for item in value for word in self.words(item)]
        if isinstance(value, float) and value.is_integer():
            # R has no other numbers.
            return [str(int(value))]
        if isinstance(value, (numbers.Number, datetime.date)):
            return [str(value)]
        raise KeywordError(f"a {type(value).__name__} cannot be used here; give text, a number or a data frame")

    def _entry(self, key: str, item: object) -> str:
        if is_frame(item):
            return self.frame(item, key)
        return f"{key}={self.words(item)[0]}" if isinstance(item, numbers.Number) else self.words(item)[0]
