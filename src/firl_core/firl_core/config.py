"""The base of every configuration, and how one is read from what a user typed."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

import pydantic

from firl_core.io.yaml import parse_yaml
from firl_geometry.errors import InputError


class Config(pydantic.BaseModel):
    """Frozen settings that refuse unknown keys, NaN and infinity."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_choices_and_numbers(cls, values: Any) -> Any:
        """A choice may be in any letter case. pydantic would take `yes` for the number 1."""
        if not isinstance(values, dict):
            return values
        values = dict(values)
        for key in values.keys() & cls.model_fields.keys():
            kind = cls.model_fields[key].annotation
            value = values[key]
            if isinstance(value, bool) and kind in (int, float):
                raise ValueError(f"'{key}' must be a number, not true or false")
            if isinstance(value, str) and get_origin(kind) is Literal:
                choices = {str(choice).lower(): choice for choice in get_args(kind)}
                values[key] = choices.get(value.lower(), value)
        return values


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
        dotted = f"{prefix}{key}"
        inner = flatten(value, f"{dotted}.") if isinstance(value, Mapping) else {dotted: value}
        if twice := inner.keys() & flat.keys():
            raise InputError(f"'{min(twice)}' is given twice")
        flat |= inner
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
        value = parse_yaml(text, f"the value in {pair!r:.60}") if text.strip() else ""
        overrides[key.strip().lower()] = value
    return overrides


def _explain(kind: type[Config], problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key!r}" + _suggestion(kind, str(problem["loc"][-1]))
    if problem["type"] == "missing" and isinstance(problem["loc"][-1], int):
        return f"{key.rpartition('.')[0]} has too few values (got {problem['input']!r:.60})"
    if problem["type"] == "missing":
        return f"'{key}' is missing"
    if problem["type"] == "model_type":
        return f"{key or 'the file'} must hold keys and values"
    message = str(problem["msg"]).removeprefix("Value error, ")
    if problem["type"] == "tuple_type":
        message = "it must be a list: [a, b], or lines that each begin with a dash"
    given = "" if isinstance(problem["input"], Mapping) else f" (got {problem['input']!r:.60})"
    return f"{key}: {message}{given}" if key else message


def _suggestion(kind: type[Config], name: str) -> str:
    """The right spelling of a key, or its right place if it stands in the wrong section."""
    names = {dotted: dotted.rpartition(".")[2] for dotted in _keys(kind)}
    places = [dotted for dotted in names if names[dotted] == name]
    close = places[:3] or difflib.get_close_matches(name, names.values(), 1)
    return f" (did you mean {' or '.join(map(repr, close))}?)" if close else ""


def _keys(kind: Any) -> Iterator[str]:
    if isinstance(kind, type) and not get_args(kind) and issubclass(kind, Config):
        for name, field in kind.model_fields.items():
            yield name
            yield from (f"{name}.{inner}" for inner in _keys(field.annotation))
    for argument in get_args(kind):
        yield from _keys(argument)
