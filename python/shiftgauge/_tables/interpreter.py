"""Reads each column of a table by its type, and a target's by the type of the source's."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftgauge._tables import arrow, numbers, records, roles, spellings, vectors
from shiftgauge._tables.column import MISSING_CODE, Column
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.table import Table, is_declared_categorical
from shiftgauge._tables.text import TextReader

_PROBED_ROWS = 20


class Interpreter:
    """Reads the columns of one table. The options are those of `selection.Options`."""

    def __init__(self, table: Table, *, exact_labels: bool = False) -> None:
        self._table = table
        self._text = TextReader(table, exact_labels=exact_labels)
        self._last: tuple[int, Any] = -1, None

    def column(
        self,
        position: int,
        *,
        as_categories: bool = False,
        as_embedding: bool = False,
        insisted: bool = False,
        like: Column | None = None,
    ) -> Column:
        """Return the column at this position, marked as unfit if it should be left out.

        A column that the user has `insisted` on is left out by no guess. `like` is the source's
        column, if this table is a target: its type then rules, and cells of another are strays.
        """
        name, given = self._table.names[position], self._table.arrays[position]
        try:
            array = self._array(position)
        except arrow.UnreadableError as error:
            return Column.unread(name, self._table.size, f"holds {error}")
        if like is None or not len(like.levels):
            as_categories = as_categories or is_declared_categorical(given)
        elif like.kind == "categorical":
            as_categories = True
        if not as_categories and (embedding := self._embedding(name, array, as_embedding, like)):
            return embedding
        insisted = insisted or as_categories
        if as_categories and pa.types.is_nested(array.type):
            array = arrow.as_text(array.to_pylist())
        if arrow.is_time(array) and not insisted and like is None:
            return Column.unread(name, len(array), roles.TIMESTAMP)

        column = self._read(name, array, as_categories, insisted, like)
        if column.kind == "other":
            return column
        if as_categories:
            column = column.as_labels("categorical")
        if insisted:
            return dataclasses.replace(column, unfit=None)
        if column.unfit or not self._table.named:
            return column
        return dataclasses.replace(column, unfit=roles.unfit(name, column))

    def is_text(self, position: int) -> bool:
        """Return whether the column at this position holds text, whatever that may spell."""
        return self._holds(position, arrow.is_text)

    def is_time(self, position: int) -> bool:
        """Return whether the column at this position has a type for dates or times."""
        return self._holds(position, arrow.is_time)

    def _holds(self, position: int, test: Callable[[Any], bool]) -> bool:
        try:
            return test(self._array(position))
        except arrow.UnreadableError:
            return False

    def _array(self, position: int) -> Any:
        """Return a column in Arrow's form. The last one is kept, since it may be read again."""
        if self._last[0] != position:
            self._last = position, arrow.as_arrow(self._table.arrays[position])
        return self._last[1]

    def _read(
        self, name: Hashable, array: Any, as_categories: bool, insisted: bool, like: Column | None
    ) -> Column:
        dtype = array.type
        if arrow.is_text(array) or pa.types.is_null(dtype):
            texts = pc.cast(array, pa.large_string())
            if as_categories:
                return self._text.categories(name, texts, like)
            return self._text.column(name, texts, like, insisted=insisted)
        if arrow.is_time(array):
            codes, times = arrow.time_labels(array)
            return Column(name, "text", codes, np.array(times, object), unfit=roles.TIMESTAMP)
        if pa.types.is_boolean(dtype):
            column = self._text.categories(name, pc.cast(array, pa.large_string()))
            return dataclasses.replace(column, typed=True, oddity="it holds true and false")
        if pa.types.is_floating(dtype) or pa.types.is_integer(dtype) or pa.types.is_decimal(dtype):
            as_labels = as_categories or (
                like is not None and like.kind == "text" and len(like.levels) > 0
            )
            column = self._of_numbers(name, array, as_labels)
            return column.as_labels("text") if as_labels else column
        return Column.unread(name, len(array), records.without_keys(f"holds {dtype}"))

    def _of_numbers(self, name: Hashable, array: Any, as_labels: bool) -> Column:
        is_float = pa.types.is_floating(array.type)
        floats = array
        if not is_float:
            # A decimal goes by way of its text, to give the same float as it would in a file.
            exact = pc.cast(array, pa.string()) if pa.types.is_decimal(array.type) else array
            floats = pc.cast(exact, pa.float64(), safe=False)
        column = numbers.column_of(name, floats.to_numpy(zero_copy_only=False))
        levels = column.levels
        is_whole = not is_float and getattr(array.type, "scale", 0) <= 0
        if is_whole and numbers.may_have_lost_digits(levels):
            encoded = array.dictionary_encode()
            column = dataclasses.replace(column, codes=arrow.codes_of(encoded))
            levels = np.array([int(whole) for whole in encoded.dictionary.to_pylist()], object)
        elif as_labels and levels.itemsize < 8:
            levels = numbers.as_printed(levels)
        return dataclasses.replace(column, levels=levels, unit=self._table.units.get(name, ""))

    def _embedding(
        self, name: Hashable, array: Any, asked: bool, like: Column | None
    ) -> Column | None:
        """Return the column as an embedding, or None if it is none and nobody has asked for one."""
        expected = like.levels.shape[1] if like is not None and like.kind == "embedding" else None
        if like is not None and len(like.levels) and expected is None:
            return None
        lists = array
        if arrow.is_text(array):
            probe = spellings.without_missing(array[:_PROBED_ROWS], self._table.missing).drop_null()
            if asked or expected or pc.all(vectors.are_lists(probe)).as_py():
                array = spellings.without_missing(array, self._table.missing)
                lists = vectors.parsed(array)
        width = vectors.usual_width(lists) if vectors.is_list(lists.type) else None
        is_one_whole = width == 1 and not pa.types.is_floating(lists.type.value_type)
        if not width or (is_one_whole and not asked and not expected):
            if asked and like is None:
                raise self._no_embedding(name, "it holds no lists of numbers")
            return None
        found = vectors.of_width(lists, width)
        if (
            expected
            and expected != width
            and (fitting := vectors.of_width(lists, expected)).rows.size
        ):
            found, width = fitting, expected
        codes = np.where(found.is_vector, np.cumsum(found.is_vector) - 1, MISSING_CODE)
        column = Column(name, "embedding", codes.astype(np.int32), found.rows)
        is_stray = ~found.is_vector & array.is_valid().to_numpy(zero_copy_only=False)
        if not is_stray.any():
            return column
        oddity = f"{self._table.place(int(is_stray.argmax()))} has no {width} finite numbers"
        if expected:
            return dataclasses.replace(column, oddity=oddity, n_strays=int(is_stray.sum()))
        if (
            pc.all(pc.equal(pc.list_value_length(lists), width)).as_py()
            and found.rows.size
            and lists.null_count == array.null_count
        ):
            return column  # A list with NaN in it is a missing value, as NaN is.
        if asked:
            raise self._no_embedding(name, oddity)
        return None

    def _no_embedding(self, name: Hashable, why: str) -> TableError:
        return TableError(
            Option("embeddings"), f" names column {name!r} of {self._table.label}, but {why}"
        )
