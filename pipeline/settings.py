"""TOML settings, in which a mistyped key or a value of the wrong kind is an error."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .errors import InputError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

#: `list` means a list of strings, `tuple` a list of numbers, `Sequence` any list, and `float` any number.
_KINDS = {
    int: ("a whole number", lambda v: type(v) is int),
    float: ("a number", lambda v: type(v) in (int, float)),
    bool: ("true or false", lambda v: type(v) is bool),
    Sequence: ("a list", lambda v: isinstance(v, list)),
    str: ("a string", lambda v: isinstance(v, str)),
    dict: ("a table", lambda v: isinstance(v, dict)),
    list: ("a list of strings", lambda v: isinstance(v, list) and all(isinstance(i, str) for i in v)),
    tuple: ("a list of numbers", lambda v: isinstance(v, list) and all(type(i) in (int, float) for i in v)),
}


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as fault:
        raise InputError(str(fault)) from None


def table_of(found: Any, where: str, keys: Mapping[str, type] | None = None) -> dict[str, Any]:
    if not isinstance(found, dict):
        raise InputError(f"{where} must be a table")
    if keys is not None:
        for key, value in found.items():
            if key not in keys:
                raise InputError(f"{where} has an unknown key {key!r}; it takes {', '.join(keys)}")
            kind, fits = _KINDS[keys[key]]
            if not fits(value):
                raise InputError(f"{where}: {key} must be {kind}")
    return found
