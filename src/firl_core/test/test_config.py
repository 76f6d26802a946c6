import math

import pydantic
import pytest

from firl_core.config import Config, flatten, nest, parse_overrides, validate
from firl_core.robot import SharedConfig
from firl_geometry.errors import InputError


def test_overrides_change_only_what_they_name():
    typed = ["robot.limits.forward=8e-1", " Risk_Alpha = .1", "geometry=Euclidean"]
    config = validate(SharedConfig, nest(parse_overrides(typed)), "--set")
    changed = {"robot.limits.forward": 0.8, "risk_alpha": 0.1, "geometry": "euclidean"}
    assert flatten(config.model_dump()) == flatten(SharedConfig().model_dump()) | changed


def test_a_config_is_frozen():
    with pytest.raises(pydantic.ValidationError, match="frozen"):
        SharedConfig().risk_alpha = 1.0


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"risk_alpah": 1}, "unknown key 'risk_alpah' (did you mean 'risk_alpha'?)"),
        ({"forward": 1}, "unknown key 'forward' (did you mean 'robot.limits.forward'?)"),
        ({"risk_alpha": 9, "a\nb": 1}, "unknown key 'a\\nb'"),
        ({"risk_alpha": math.nan}, "risk_alpha: Input should be a finite number (got nan)"),
        ({"robot": {"width": True}}, "robot: 'width' must be a number, not true or false"),
        ({"robot": {"width": -1}}, "robot.width: Input should be greater than 0 (got -1)"),
        ({"robot": 3}, "robot must hold keys and values"),
        ([1], "the file must hold keys and values"),
    ],
)
def test_a_wrong_setting_gets_one_line(values, message):
    with pytest.raises(InputError) as caught:
        validate(SharedConfig, values, "site.yaml")
    assert str(caught.value) == f"site.yaml: {message}"


@pytest.mark.parametrize(
    ("size", "words"), [(3, "size: it must be a list"), ([1], "size has too few values")]
)
def test_a_wrong_list_is_called_a_list(size, words):
    class Box(Config):
        size: tuple[float, float]

    with pytest.raises(InputError, match=words):
        validate(Box, {"size": size}, "world.yaml")


def test_values_of_overrides():
    found = parse_overrides(["a=", "b=[1, 2]", "c=x=y", "d=false", "e=1", "e=2"])
    assert found == {"a": "", "b": [1, 2], "c": "x=y", "d": False, "e": 2}


@pytest.mark.parametrize("pair", ["a", "=1", "a=[1", "a=!!int x"])
def test_a_malformed_override_is_quoted(pair):
    with pytest.raises(InputError) as caught:
        parse_overrides([pair])
    assert f"'{pair}'" in str(caught.value)


@pytest.mark.parametrize("flat", [{"a": 1, "a.b": 2}, {"a.b": 2, "a": 1}])
def test_a_key_is_a_section_or_a_value(flat):
    with pytest.raises(InputError, match="value of its own"):
        nest(flat)


def test_a_key_given_both_dotted_and_nested():
    with pytest.raises(InputError, match=r"'a\.b' is given twice"):
        flatten({"a": {"b": 1}, "a.b": 2})
