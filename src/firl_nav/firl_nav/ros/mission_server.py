"""Missions and places over ROS."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from sensor_msgs.msg import BatteryState
from std_srvs.srv import Trigger

from firl_msgs.srv import AddPlace, RunMission
from firl_nav.executive import Executive
from firl_nav.missions.manager import Missions
from firl_nav.missions.status import MissionState, MissionStatus, StepRecord
from firl_nav.places import add_place_here
from firl_nav.ros.mission_messages import encode_status, encode_step
from firl_ros import topics
from firl_ros.services import serve
from firl_ros.stage import StageNode
from firl_ros.trigger_clients import TriggerClients


class MissionServer:
    """Call `tick` straight after each update of the executive."""

    def __init__(self, node: StageNode, executive: Executive) -> None:
        config = node.config
        self._node = node
        self._executive = executive
        persists = config.views.odometry_error is not None
        self.missions = Missions(executive, config.planner, config.robot, _journal(node), persists)
        self.missions.services = TriggerClients(node)
        self.missions.on_record = self._publish_step
        self._statuses = node.publisher(topics.MISSION_STATUS)
        self._steps = node.publisher(topics.MISSION_STEPS)
        self._published: MissionStatus | None = None
        self._logged: tuple[int, MissionState] | None = None
        self._publish_status()
        battery = topics.Topic(config.missions.battery_topic, BatteryState, topics.sensor(1))
        node.subscribe(battery, self._on_battery)
        serve(node, RunMission, topics.MISSION_RUN_SERVICE, self._on_run)
        serve(node, AddPlace, topics.ADD_PLACE_SERVICE, self._on_add_place)
        for name, act in (
            (topics.MISSION_PAUSE_SERVICE, self.missions.pause),
            (topics.MISSION_RESUME_SERVICE, self.missions.resume),
            (topics.MISSION_CANCEL_SERVICE, self.missions.cancel),
            (topics.CANCEL_SERVICE, executive.cancel),
        ):
            serve(node, Trigger, name, partial(self._on_trigger, act))

    def tick(self) -> None:
        """See `Missions.tick`."""
        self.missions.tick(self._node.now())
        self._publish_status()
        if self.missions.problem:
            self._node.report_error(self.missions.problem)

    def _on_battery(self, message: BatteryState) -> None:
        self.missions.set_battery(self._node.now(), 100 * message.percentage)

    def _on_trigger(self, act: Callable[[float], None], request: Any, response: Any) -> None:
        act(self._node.now())
        self.tick()

    def _on_run(self, request: Any, response: Any) -> None:
        given = request.text, request.name or "mission", request.from_step or 1
        if request.check_only:
            self.missions.check(*given)
        else:
            response.run = self.missions.start(self._node.now(), *given)
            self.tick()

    def _on_add_place(self, request: Any, response: Any) -> None:
        executive = self._executive
        state, _ = executive.inputs(self._node.now()).require_fresh(self._node.config.planner)
        place = add_place_here(executive, state, request.name, request.replace)
        response.message = "x {:.2f}, y {:.2f}, yaw {:.2f}".format(*place.pose) + f", z {place.z}"

    def _publish_status(self) -> None:
        status = self.missions.status
        if status == self._published:
            return
        if (status.run, status.state) != self._logged and (status.run or status.message):
            self._logged = status.run, status.state
            self._node.get_logger().info(status.line())
        self._published = status
        self._statuses.publish(encode_status(self._node.now(), status))

    def _publish_step(self, record: StepRecord) -> None:
        self._node.get_logger().info(record.line())
        self._steps.publish(encode_step(record, self.missions.status))


def _journal(node: StageNode) -> Path:
    """Each robot and each simulation has its own."""
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    name = f"domain{domain}{node.get_namespace().replace('/', '-')}.json"
    return Path(os.path.expanduser(node.config.missions.folder), name)  # noqa: PTH111 (as views')
