"""The settings with which the live nodes follow a bag."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from firl_bags.reader import open_bag
from firl_core.config import validate
from firl_pipeline.config import FirlConfig
from firl_pipeline.replay.source import Source
from firl_ros.config import InputConfig
from firl_ros.play_options import PlayOptions

# Live nodes lag the bag, so its robot moves before their guard has said so.
_NOT_OBEYED = "guard.stops_if_pushed=false"


def settings_for_bag(
    options: Mapping[str, object], config_file: Path | None, overrides: Iterable[str]
) -> FirlConfig:
    """With the bag's frames, and input topics that all lie inside the graph's namespace."""
    play = validate(PlayOptions, dict(options), "replay")
    play.goal_pose()
    with open_bag(play.path) as bag:
        source = Source.of(bag, play.choices, config_file, [*overrides, _NOT_OBEYED])
    given = source.config.inputs
    inputs = InputConfig(
        twist_in_world=given.twist_in_world,
        depth_images=tuple(f"depth_{k}/image" for k in range(len(source.selection.cameras))),
        depth_stride=given.depth_stride,
        clouds=("points",) * (bool(source.selection.clouds) or not source.selection.cameras),
    )
    return source.config.model_copy(update={"inputs": inputs})
