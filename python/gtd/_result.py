"""Results, whose attributes are the keys of the command's JSON document.

To type a JSON object, subclass `Record`, or `Result` for a whole document, and annotate each key. An annotation that
mentions another `Record` class, as in `list[Check] | None`, gives nested objects that class.
"""

from __future__ import annotations

import functools
import html
import io
import json
import keyword
import os
import typing
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._keywords import PathLike
from ._native import Report

if TYPE_CHECKING:
    import pandas

FloatArray: TypeAlias = NDArray[np.float64]
IntegerArray: TypeAlias = NDArray[np.int64]


def _is_numeric(items: list[Any]) -> bool:
    first = next((item for item in items if item is not None), 0.0 if items else None)
    return _is_numeric(first) if isinstance(first, list) else type(first) in (int, float)


def _wrap_value(value: Any, record_type: type[Record]) -> Any:
    if isinstance(value, dict):
        return record_type(value)
    if not isinstance(value, list):
        return value
    if _is_numeric(value):
        return np.array(value, dtype=np.int64 if all(type(item) is int for item in value) else np.float64)
    return [_wrap_value(item, record_type) for item in value]


def _find_record_type(annotation: Any) -> type[Record]:
    """The subclass of `Record` that `annotation` mentions, or else `Record` itself."""
    if typing.get_origin(annotation) is None:
        return annotation if isinstance(annotation, type) and issubclass(annotation, Record) else Record
    candidates = map(_find_record_type, typing.get_args(annotation))
    return next((candidate for candidate in candidates if candidate is not Record), Record)


class Record:
    """A JSON object, by attribute or by key. Lists of numbers are numpy arrays, with NaN for null.

    A declared attribute that the object lacks is None. A key that has no declared attribute is still there at run
    time, and in `to_dict()`.

    Example:
        >>> record = gtd.Record({"lambda": 0.5, "mean": [1.0, None]})
        >>> record.lambda_, record["mean"]
        (0.5, array([ 1., nan]))
    """

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    @classmethod
    @functools.cache
    def _map_declared_keys(cls) -> dict[str, type[Record]]:
        """Each annotated key, with the class of the objects in it. `lambda_` stands for the key `lambda`."""
        return {name.removesuffix("_"): _find_record_type(hint) for name, hint in typing.get_type_hints(cls).items()}

    def __getitem__(self, key: str) -> Any:
        return _wrap_value(self._fields[key], self._map_declared_keys().get(key, Record))

    def _get_attribute(self, name: str) -> Any:
        key = name.removesuffix("_")
        if not name.startswith("_") and key in self._fields:
            return self.__dict__.setdefault(name, self[key])
        if key in self._map_declared_keys():
            return None
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    # A type checker must not see it, or it would accept every misspelt attribute.
    if not TYPE_CHECKING:
        __getattr__ = _get_attribute

    def __dir__(self) -> Iterable[str]:
        keys = {*self._fields, *self._map_declared_keys()}
        return {*super().__dir__(), *(key + "_" * keyword.iskeyword(key) for key in keys)}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._fields!r})"

    def to_dict(self) -> dict[str, Any]:
        """A copy of the JSON object, in plain Python types."""
        fields: dict[str, Any] = json.loads(json.dumps(self._fields))
        return fields


class Result(Record):
    """A command's result. `to_dict()` equals its `--json` document, and printing it gives its table.

    Example:
        >>> result = gtd.describe("baird")
        >>> result.to_dict()["states"], list(result.to_pandas().columns)
        (7, ['state', 'xi', 'value'])
    """

    def __init__(self, report: Report, list_rows: Callable[[dict[str, Any]], Any] | None = None) -> None:
        super().__init__(json.loads(report.json))
        self._report: Report | None = report
        self._text = report.text.rstrip()
        self._list_rows = list_rows
        self._forms: dict[str, str | None] = {}
        for message in report.warnings:
            warnings.warn(message, stacklevel=3)

    def __repr__(self) -> str:
        return self._text

    def __getstate__(self) -> dict[str, Any]:
        self._render_form("csv")
        self._render_form("areas")
        return {**self.__dict__, "_report": None}

    def _render_form(self, form: str) -> str | None:
        if form not in self._forms and self._report is not None:
            self._forms[form] = self._report.render(form)
        return self._forms.get(form)

    def _read_csv_form(self, form: str) -> pandas.DataFrame:
        import pandas

        return pandas.read_csv(io.StringIO(self._render_form(form) or ""))

    def _repr_html_(self) -> str | None:
        page = self.to_html()
        # The frame keeps the page's style sheet out of the notebook.
        return page and f'<iframe srcdoc="{html.escape(page)}" style="width:100%;height:640px;border:0"></iframe>'

    def to_html(self) -> str | None:
        """The report of `fit`, `verify` or `compare`. A pickled result keeps it only if it was rendered before."""
        return self._render_form("html")

    def to_svg(self) -> str | None:
        """The first plot in the report of `verify` or `compare`. Pickling treats it as it does the report."""
        return self._render_form("svg")

    def to_pandas(self) -> pandas.DataFrame:
        """A table, with a row for each policy, state, family of bounds, checked measure or point of a curve."""
        import pandas

        if self._list_rows is not None:
            return pandas.DataFrame(self._list_rows(self._fields))
        return self._read_csv_form("csv")

    def _write_files(self, **paths: PathLike | None) -> Self:
        for form, path in paths.items():
            if path is not None and (text := self._render_form(form)) is not None:
                Path(path).write_text(text, encoding="utf-8", newline="")
            elif path is not None:
                warnings.warn(f"the result has no {form} form, so {path} was not written", stacklevel=3)
        return self


def check_outputs(inputs: Iterable[Any], **paths: PathLike | None) -> None:
    """Refuses an output that has no directory, or would replace an input or another output, before any work is done."""
    input_paths = [Path(path) for path in inputs if isinstance(path, str | os.PathLike) and os.path.exists(path)]
    outputs = {name: Path(path).resolve() for name, path in paths.items() if path is not None}
    for name, path in outputs.items():
        if not path.parent.is_dir():
            raise ValueError(f"{name}: the directory of {path} does not exist")
        if path.exists() and any(path.samefile(input_path) for input_path in input_paths):
            raise ValueError(f"{name}: {path} is also an input")
        if any(path.is_relative_to(input_path.resolve()) for input_path in input_paths):
            raise ValueError(f"{name}: {path} is in the input directory, whose files are the log's parts")
        if list(outputs.values()).count(path) > 1:
            raise ValueError(f"{name}: {path} is also another output")
