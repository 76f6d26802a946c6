"""The base of every configuration, and how one is read from what a user typed."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, get_args

import pydantic
import yaml

from firl_geometry.errors import InputError


class Config(pydantic.BaseModel):
    """Frozen settings that refuse unknown keys, NaN and infinity."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


ConfigT = TypeVar("ConfigT", bound=Config)


def validate(kind: type[ConfigT], values: Any, source: str) -> ConfigT:
    """Build `kind` from plain data, or say in one line what is wrong in `source`."""
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        problems = sorted(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        raise InputError(f"{source}: {_explain(kind, problems[0])}") from None


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested mappings into one with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted keys into nested mappings."""
    nested: dict[str, Any] = {}
    for dotted, value in flat.items():
        *sections, key = dotted.split(".")
        level = nested
        for section in sections:
            level = level.setdefault(section, {})
            if not isinstance(level, dict):
                raise InputError(f"{dotted}: '{section}' is also given a value of its own")
        if isinstance(level.get(key), dict):
            raise InputError(f"{dotted} is a section, and takes no value of its own")
        level[key] = value
    return nested


def parse_overrides(pairs: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` arguments, whose values are YAML."""
    overrides = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or not key.strip():
            raise InputError(f"'{pair}' is not of the form KEY=VALUE")
        try:
            overrides[key.strip()] = yaml.safe_load(text) if text.strip() else ""
        except yaml.YAMLError:
            raise InputError(f"the value in '{pair}' cannot be read") from None
    return overrides


def _explain(kind: type[Config], problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(str(problem["loc"][-1]), sorted(_field_names(kind)), 1)
        return f"unknown key '{key}'" + (f" (did you mean '{close[0]}'?)" if close else "")
    if problem["type"] == "missing":
        return f"'{key}' is missing"
    if problem["type"] == "model_type":
        return f"{key or 'the file'} must hold keys and values"
    message = str(problem["msg"]).removeprefix("Value error, ")
    given = "" if isinstance(problem["input"], Mapping) else f" (got {problem['input']!r:.60})"
    return f"{key}: {message}{given}" if key else message


def _field_names(kind: Any) -> set[str]:
    if isinstance(kind, type) and not get_args(kind) and issubclass(kind, Config):
        inner = (_field_names(field.annotation) for field in kind.model_fields.values())
        return set(kind.model_fields).union(*inner)
    return set().union(*(_field_names(argument) for argument in get_args(kind)))
