"""The model file: versioned JSON, checked as it is read."""

import json
import os
import re
from typing import Any

import msgspec
import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.core.errors import TallybayesError
from tallybayes.core.files import replacing, system_fault, user_path
from tallybayes.core.fitted import Fitted
from tallybayes.core.model_checks import Suits, check

FORMAT = "tallybayes"
VERSION = 1
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".arff", ".jsonl", ".db", ".sqlite")


class _File(msgspec.Struct):
    format: str = ""
    version: int = 0
    model: msgspec.Raw = msgspec.Raw(b"null")


def encode(fitted: Fitted) -> bytes:
    model = msgspec.Raw(msgspec.json.encode(fitted, enc_hook=_as_lists))
    return msgspec.json.encode(_File(FORMAT, VERSION, model)) + b"\n"


def write(fitted: Fitted, path: str | os.PathLike[str]) -> None:
    target = user_path(path)
    if target.suffix.lower() in _TABLE_SUFFIXES and target.is_file():
        raise TallybayesError(
            f"{path} is a table, which saving the model would lose. Give a name such as model.json."
        )
    with replacing(path) as file:
        file.write(encode(fitted))


def read(path: str | os.PathLike[str], suits: Suits) -> Fitted:
    try:
        with user_path(path).open("rb") as file:
            # A large table given in place of a model is refused by its first bytes.
            start = file.read(4096)
            content = start + file.read() if b"{" in start[:100] else start
    except OSError as error:
        raise TallybayesError(f"Cannot read the model {path}: {system_fault(error)}") from error
    return decode(content, str(path), suits)


def is_model(start: bytes) -> bool:
    """Going by a file's first bytes."""
    return bool(re.match(rb'\s*\{\s*"format"\s*:\s*"%b"' % FORMAT.encode(), _as_utf8(start, "replace")))


def decode(content: bytes, name: str, suits: Suits) -> Fitted:
    not_a_model = TallybayesError(f"{name} is not a tallybayes model. Make one with `tallybayes train`.")
    remedy = "Restore it from a copy, or train again."
    try:
        content = _as_utf8(content)
        file = msgspec.json.decode(content, type=_File)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if "truncated" in str(error) or (
            b'"format"' in content[:100] and not content.rstrip().endswith(b"}")
        ):
            raise TallybayesError(f"The model {name} is cut short. {remedy}") from error
        if f'"{FORMAT}"'.encode() not in content[:100]:
            raise not_a_model from error
        raise TallybayesError(f"The model {name} is damaged: {error}. {remedy}") from error
    if file.format != FORMAT:
        raise not_a_model
    if file.version > VERSION:
        raise TallybayesError(
            f"The model {name} has the newer format {file.version}, and this release reads up to {VERSION}. "
            "Upgrade tallybayes."
        )
    try:
        if file.version < 1:
            raise ValueError("it names no format version")
        fitted = msgspec.json.decode(file.model, type=Fitted, dec_hook=_as_array)
        check(fitted, suits)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise TallybayesError(f"The model {name} is damaged: {error}. {remedy}") from error
    return fitted


def _as_utf8(content: bytes, errors: str = "strict") -> bytes:
    """Notepad may add a byte order mark, and Windows PowerShell writes UTF-16."""
    encoding = json.detect_encoding(content)
    return content if encoding == "utf-8" else content.decode(encoding, errors).encode()


def _as_lists(array: Floats) -> Any:
    whole = np.abs(array).max(initial=0) < 2**53 and (array == array.round()).all()
    return (array.astype(np.int64) if whole else array).tolist()


def _as_array(_: type, lists: Any) -> Floats:
    """JSON has no infinity, so the log of 0 is saved as null."""
    try:
        array = np.array(lists, dtype=float)
    except OverflowError as error:
        raise ValueError(str(error)) from error
    return np.where(np.isnan(array), -np.inf, array)
