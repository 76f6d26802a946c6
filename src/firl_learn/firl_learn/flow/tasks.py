"""The flows that ship, each with the settings that it was trained with."""

from firl_learn.flow import geodesics, wind_channel
from firl_learn.flow.train import FlowConfig, FlowTask
from firl_planner.flow import family as flow_family
from firl_planner.flow import model as flow

_SE2 = FlowTask(
    flow.KIND,
    flow_family.CONDITIONS,
    geodesics.on_se2,
    {
        "backward": flow_family.BACKWARD,
        "lateral": flow_family.LATERAL,
        "power": flow_family.POWER,
        "distance": flow_family.DISTANCE,
    },
)
_CHANNEL = FlowTask(
    wind_channel.KIND, wind_channel.CONDITIONS, geodesics.in_channel, wind_channel.RANGES
)
TASKS = {
    "se2": (_SE2, FlowConfig()),
    "channel": (_CHANNEL, FlowConfig(paths=8000, steps=6000, batch=1024, width=96, depth=3)),
}
