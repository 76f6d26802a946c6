"""A bag, with the topics and the settings that it is replayed with."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from firl_bags import typestore
from firl_bags.reader import Bag
from firl_bags.stream import BagStream, TwistSource, twist_source
from firl_bags.topic_selection import ANY, TopicChoices, TopicSelection, own_topics, pick
from firl_core.config import flatten, validate
from firl_core.io.yaml import parse_yaml
from firl_core.messages import SETTINGS_TOPIC, decode_command
from firl_core.state import Command
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, load_config
from firl_pipeline.run.run_log import in_force
from firl_planner.envelope.identify.log import MotionLog

# A robot that somebody else drove did not tilt to look at its feet, and a replay cannot make it.
# Nor did it stand when the guard said so.
_DRIVEN_BY_HAND = {"terrain.blind_reach": 0.5, "guard.stops_if_pushed": False}


@dataclass(frozen=True)
class Source:
    """`config` has the bag's frames. `recorded` tells whether it began as the bag's own."""

    bag: Bag
    selection: TopicSelection
    config: FirlConfig
    recorded: bool
    twist: TwistSource

    @classmethod
    def of(
        cls,
        bag: Bag,
        choices: TopicChoices = ANY,
        config_file: Path | None = None,
        overrides: Iterable[str] = (),
        twist: TwistSource = "auto",
    ) -> "Source":
        """The settings that FiRL recorded in the bag, or else a file's; then the overrides."""
        stored = [] if config_file else own_topics(bag, SETTINGS_TOPIC, typestore.TEXT)
        if stored:
            config = _recorded(bag, stored[0], overrides)
        else:
            config = load_config(config_file, overrides, _DRIVEN_BY_HAND)
        selection = pick(bag, choices.for_robot(config.robot))
        guard = config.guard.model_copy(update={"needs_permit": False})  # no driver would give it
        config = config.model_copy(update={"robot": selection.robot(config.robot), "guard": guard})
        twist = twist_source(twist, config.inputs.twist_in_world)
        return cls(bag, selection, config, bool(stored), twist)

    def feed(self) -> BagStream:
        """A new pass over the bag."""
        return BagStream(self.bag, self.selection, self.twist)

    def motion_log(self) -> MotionLog:
        """Each state's twist, and the command that was then in force."""
        rows = []
        command = None
        commands = self.selection.commands
        for now_ns, record, _, state in self.feed().entries([commands]):
            if record.topic == commands:
                command = Command(now_ns / 1e9, decode_command(self.bag.decode(record), 0.0).twist)
            elif state is not None and state.valid:
                rows.append(np.array([state.stamp, *state.twist, *in_force(command, now_ns / 1e9)]))
        table = np.array(rows)
        return MotionLog(table[:, 0], table[:, 1:4], table[:, 4:] if commands else None)


def _recorded(bag: Bag, topic: str, overrides: Iterable[str]) -> FirlConfig:
    source = f"bag {bag.path}: its settings (--config replaces them)"
    values = parse_yaml(bag.first(topic).data, source)
    if not isinstance(values, dict):
        raise InputError(f"{source}: they must be keys and values")
    validate(FirlConfig, values, source)
    values.pop("site", None)  # its goals were recorded in the odometry frame
    return load_config(None, overrides, flatten(values))
