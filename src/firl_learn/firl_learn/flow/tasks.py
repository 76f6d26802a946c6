"""The flows that ship, each with the settings that it was trained with."""

from firl_learn.flow import geodesics
from firl_learn.flow.train import FlowConfig, Task
from firl_planner import flow, flow_family

_SE2 = Task(
    flow.KIND,
    flow_family.CONDITIONS,
    geodesics.generate,
    {
        "backward": flow_family.BACKWARD,
        "lateral": flow_family.LATERAL,
        "power": flow_family.POWER,
        "distance": flow_family.DISTANCE,
    },
)
TASKS = {"se2": (_SE2, FlowConfig())}
