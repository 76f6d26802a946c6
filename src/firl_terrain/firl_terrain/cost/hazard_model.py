"""The fitted weights of the hazard's terms, and the file that holds them."""

from pathlib import Path

from pydantic import Field, NonNegativeFloat

from firl_core.config import Config, validate
from firl_core.io.files import read_yaml, require_version

HAZARD_MODEL = Path(__file__).parents[1] / "models" / "hazard.yaml"
HAZARD_VERSION = 1


class HazardWeights(Config):
    """Failures in a metre, where a term of `hazard` has its full strength."""

    level: NonNegativeFloat = 0.0
    edge: NonNegativeFloat = 0.0
    brink: NonNegativeFloat = 0.0
    wall: NonNegativeFloat = 0.0
    gap: NonNegativeFloat = 0.0
    slope: NonNegativeFloat = 0.0
    traverse: NonNegativeFloat = 0.0
    climb_forward: NonNegativeFloat = 0.0
    climb_reverse: NonNegativeFloat = 0.0
    descend_forward: NonNegativeFloat = 0.0
    descend_reverse: NonNegativeFloat = 0.0
    step_forward: NonNegativeFloat = 0.0
    step_reverse: NonNegativeFloat = 0.0
    flight_up: NonNegativeFloat = 0.0
    flight_down: NonNegativeFloat = 0.0

    def as_parameters(self) -> dict[str, float]:
        """By their names in the cost field's `Parameters`."""
        return {f"hazard_{name}": weight for name, weight in self}


class HazardModel(Config):
    """What a hazard file holds."""

    version: int = HAZARD_VERSION
    command: str = Field("", description="that fitted it")
    weights: HazardWeights


def load_hazard_model(path: str = "") -> HazardModel:
    """The shipped one, or a file from `firl train policy`."""
    file = Path(path).expanduser() if path.startswith("~/") else Path(path or HAZARD_MODEL)
    values = read_yaml(file, "hazard model")
    source = f"hazard model {file}"
    if isinstance(values, dict):
        require_version(values.get("version", 1), HAZARD_VERSION, source)
    return validate(HazardModel, values, source)
