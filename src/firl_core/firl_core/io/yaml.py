"""YAML as people type it, in files and on the command line."""

import re
from collections.abc import Collection
from typing import Any

import yaml

from firl_geometry.errors import InputError

MAX_VALUES = 500_000  # with every alias written out
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Numbers are decimal: 010 is ten, 1e-3 is a number, 1:30 and dates are text."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)
        if kind is yaml.ScalarNode and implicit[0]:
            if re.fullmatch(r"[-+]?\d[\d_]*", value):
                return _TAG + "int"
            if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value):
                return _TAG + "float"
            if ":" in value or tag in (_TAG + "int", _TAG + "timestamp"):
                return _TAG + "str"
        return tag


_Loader.add_constructor(_TAG + "int", lambda _, node: int(node.value))


def parse_yaml(text: str | bytes, source: str, names: Collection[str] = ()) -> Any:
    """Parse one YAML document, with its keys in lower case.

    A key such as 1.10, 010 or `no` stays as it is spelt. So does the value of a key in `names`,
    and each item of a list `KEY` if `names` has `KEY[]`.
    """
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        if _tidy(root, {}, names) > MAX_VALUES:
            raise InputError(f"{source}: more than the limit of {MAX_VALUES:,} values")
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        if "expected <block end>" in problem:
            problem = "it is not indented in line with the entries above it"
        raise InputError(f"{source}{line}: {problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{source}: not YAML text in UTF-8") from None
    except RecursionError:
        raise InputError(f"{source}: it is nested too deeply, or holds itself") from None
    except InputError:
        raise
    except (ValueError, LookupError, AttributeError):  # from PyYAML, for the likes of `!!bool 3`
        raise InputError(f"{source}: a value does not fit its type") from None


def _tidy(node: yaml.Node, sizes: dict[yaml.Node, int], names: Collection[str]) -> int:
    """Put the keys below `node` in lower case, and count the values there."""
    if node not in sizes:
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            _lower_keys(node)
            _keep_names(node, names)
            children = [value for _, value in node.value]
        sizes[node] = 1 + sum(_tidy(child, sizes, names) for child in children)
    return sizes[node]


def _keep_names(node: yaml.MappingNode, names: Collection[str]) -> None:
    for key, value in node.value:
        if isinstance(key, yaml.ScalarNode):
            _keep_spelling(key)
            if key.value in names:
                _keep_spelling(value)
            if f"{key.value}[]" in names and isinstance(value, yaml.SequenceNode):
                for item in value.value:
                    _keep_spelling(item)


def _keep_spelling(node: yaml.Node) -> None:
    """Make it text, if it would be written otherwise once it has been read."""
    kind = node.tag.removeprefix(_TAG)
    plain = re.fullmatch(r"0|-?[1-9]\d*|-?(0|[1-9]\d{0,9})\.(0|\d{0,3}[1-9])", str(node.value))
    if kind in ("bool", "float", "int") and not plain:
        node.tag = _TAG + "str"


def _lower_keys(node: yaml.MappingNode) -> None:
    """Each key may come only once: the second would silently win."""
    seen = set()
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode):
            key.value = key.value.lower()
            if key.value in seen:
                problem = f"'{key.value}' is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
