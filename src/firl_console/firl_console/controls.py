"""A browser's commands, as the requests that any client makes of the executive and the guard."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from std_srvs.srv import SetBool, Trigger

from firl_console import commands
from firl_console.board import rounded
from firl_console.feed import Feed, thinned
from firl_console.session import Reply
from firl_console.site_editor import SiteEditor
from firl_core.outcome import Outcome, explain
from firl_core.site import SITE_FRAME
from firl_geometry.errors import FirlError, InputError
from firl_msgs.action import NavigateToPose
from firl_msgs.srv import PreviewPath, RunMission
from firl_ros import topics
from firl_ros.client import OUTCOMES
from firl_ros.conversions import encode_pose
from firl_ros.stage import StageNode

_TRIGGERS = {
    "cancel": topics.CANCEL_SERVICE,
    "pause_mission": topics.MISSION_PAUSE_SERVICE,
    "resume_mission": topics.MISSION_RESUME_SERVICE,
    "cancel_mission": topics.MISSION_CANCEL_SERVICE,
}
# A goal that ends so was never begun, and the executive's status does not tell of it.
_REFUSALS = (Outcome.INVALID_GOAL, Outcome.ESTOPPED, Outcome.BUSY)


class Controls:
    """Every command is answered with `ok` and a `message`. None waits for another node."""

    def __init__(
        self,
        node: StageNode,
        action: Any,
        feed: Feed,
        site: SiteEditor | None,
        set_parameter: Callable[[str, float], None],
    ) -> None:
        self._action = action
        self._feed = feed
        self._site = site
        self._set_parameter = set_parameter
        self._frame = node.config.robot.odom_frame if site is None else SITE_FRAME
        self._guesses = node.publisher(topics.INITIAL_POSE)
        self._estop = node.create_client(SetBool, topics.ESTOP_SERVICE)
        self._preview = node.create_client(PreviewPath, topics.PREVIEW_SERVICE)
        self._mission = node.create_client(RunMission, topics.MISSION_RUN_SERVICE)
        self._triggers = {do: node.create_client(Trigger, name) for do, name in _TRIGGERS.items()}

    def obey(self, command: commands.Command, reply: Reply) -> None:
        """`reply` may be called later, and for a goal twice."""
        try:
            if self._begin(command, reply):
                reply({"ok": True, "message": ""})
        except (FirlError, OSError) as error:
            reply({"ok": False, "message": str(error)})

    def _begin(self, command: commands.Command, reply: Reply) -> bool:
        """True if it is done already."""
        match command:
            case commands.Plain(do="stop" | "release"):
                _call(self._estop, SetBool.Request(data=command.do == "stop"), reply)
            case commands.Plain():
                _call(self._triggers[command.do], Trigger.Request(), reply)
            case commands.Aim(do="go"):
                self._go(command, reply)
            case commands.Aim(do="preview"):
                request = PreviewPath.Request(goal=self._pose(command), insist_on_z=command.known)
                _call(self._preview, request, reply, self._route)
            case commands.Aim():
                guess = PoseWithCovarianceStamped()
                pose = self._pose(command)
                guess.header = pose.header
                guess.pose.pose = pose.pose
                self._guesses.publish(guess)
                return True
            case commands.RunMission():
                request = RunMission.Request(text=_text(command.text), name=_text(command.name))
                _call(self._mission, request, reply)
            case commands.Adjust():
                self._set_parameter(command.name, command.value)
                return True
            case _:
                if self._site is None:
                    raise InputError("there is no site to save that in; start with --site")
                self._site.edit(command).add_done_callback(partial(_tell_edit, reply))
        return False

    def _pose(self, aim: commands.Aim) -> Any:
        return encode_pose(0.0, self._frame, aim.pose, aim.z)

    def _go(self, aim: commands.Aim, reply: Reply) -> None:
        if not self._action.server_is_ready():
            raise FirlError("the planner does not answer")

        def on_result(done: Any) -> None:
            result = done.result().result
            if (outcome := OUTCOMES[result.error_code]) in _REFUSALS:
                reply({"ok": False, "message": explain(outcome, result.error_msg)})

        def on_accepted(done: Any) -> None:
            reply({"ok": True, "message": ""})
            done.result().get_result_async().add_done_callback(on_result)

        goal = NavigateToPose.Goal(pose=self._pose(aim), insist_on_z=aim.known)
        self._action.send_goal_async(goal).add_done_callback(on_accepted)

    def _route(self, response: Any) -> dict[str, object]:
        poses = [each.pose for each in response.path.poses]
        rows = [
            (at.position.x, at.position.y, 2 * math.atan2(at.orientation.z, at.orientation.w))
            for at in poses
        ]
        route = self._feed.in_shown_frame(thinned(np.array(rows).reshape(-1, 3)))
        figures = {"route": route, "time": response.time, "distance": response.distance}
        return {name: rounded(value) for name, value in figures.items()}


def _call(
    client: Any,
    request: Any,
    reply: Reply,
    details: Callable[[Any], dict[str, object]] = lambda _: {},
) -> None:
    if not client.service_is_ready():
        raise FirlError(f"no node answers on {client.srv_name}")

    def answer(done: Any) -> None:
        response = done.result()
        reply({"ok": response.success, "message": response.message, **details(response)})

    client.call_async(request).add_done_callback(answer)


def _tell_edit(reply: Reply, done: Future[None]) -> None:
    error = done.exception()
    reply({"ok": error is None, "message": str(error or "")})


def _text(text: str) -> str:
    """As a ROS string can hold it."""
    if "\0" in text:
        raise InputError("the mission is not a text file in UTF-8")
    return text.encode(errors="replace").decode()
