"""Prints docs/parameters.md, from the descriptions of the settings themselves."""

import json
from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from firl_core.config import Config
from firl_pipeline.config import FirlConfig
from firl_ros.config import settings

_HEAD = """\
<!-- Written by `make docs` from the settings' own descriptions. -->
# Parameters

One YAML file holds the settings of `firl sim`, `firl up` and the launch files. It needs only what
differs from the defaults:

```yaml
risk_alpha: 0.1
robot:
  limits: {forward: 0.6}
```

Give it as `--config FILE` or `config:=FILE`. Single settings go over it, as
`--set guard.corridor=0.4` or `set:="guard.corridor=0.4 risk_alpha=0.2"`. An unknown key or a value
out of range is refused in one line before anything starts. A run's folder has every value that was
used, in `config.yaml`. [Nodes](ros.md) declare the same names as ROS parameters. All
are read-only but `speed_limit` and `risk_alpha`, which
[change in a walk](missions.md#speed-and-caution).
"""
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def reference() -> str:
    """The page, with a table for each section."""
    config = FirlConfig()
    sections = {name: value for name, value in config if isinstance(value, Config)}
    lines = [_HEAD, *_table("General", "", config, nested=False)]
    for name, section in sections.items():
        lines += _table(f"`{name}`", f"{name}.", section, nested=True)
    return "\n".join(lines)


def _table(title: str, prefix: str, config: Config, nested: bool) -> Iterator[str]:
    yield f"## {title}\n"
    if nested:
        yield f"{_summary(config)}\n"
    yield "| Setting | Default | Range | Meaning |\n|---|---|---|---|"
    for name, value in config:
        if nested and isinstance(value, Config):
            yield f"| **`{prefix}{name}`** | | | {_summary(value)} |"
        for dotted, default, field in settings(config):
            if dotted == name or (nested and dotted.startswith(f"{name}.")):
                cells = f"`{json.dumps(default)}` | {_range(field)} | {field.description}"
                yield f"| `{prefix}{dotted}` | {cells} |"
    yield ""


def _summary(config: Config) -> str:
    return (config.__doc__ or "").partition("\n")[0]


def _range(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(field.annotation))
    return ", ".join(
        f"{sign} {getattr(rule, bound):,.10g}"
        for rule in field.metadata
        for bound, sign in _BOUNDS.items()
        if hasattr(rule, bound)
    )


if __name__ == "__main__":
    print(reference(), end="")
