"""The graph's messages, as the values that the page shows. With a site they are in its frame."""

import math
import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from scipy.spatial.transform import Rotation

from firl_console.board import HEIGHT_UNIT, LEVEL_UNIT, Board, rounded
from firl_core.limits import within_speed_limit
from firl_core.messages import decode_goal, decode_odometry
from firl_core.outcome import Outcome, explain
from firl_core.site import Fix, to_site, yaw_matrix
from firl_core.state import BodyState
from firl_core.transforms import TransformBuffer
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_msgs.msg import MissionStatus, NavigationStatus
from firl_pipeline.run.atlas import RESOLUTION, SIDE
from firl_planner.obstruction_messages import decode_obstruction
from firl_ros.client import OUTCOMES
from firl_ros.config import RosConfig
from firl_ros.conversions import decode_path
from firl_ros.fixes import decode_fix
from firl_ros.mover_messages import decode_movers
from firl_terrain.cost.field_messages import decode_view
from firl_terrain.cost.ground_rules import RULE_KEYS, classify

STALE_AFTER = 1.0  # s of silence, of the link or of the odometry
_NODE_SILENCE = 2.5  # in units of that
_MAP_LAG = 3.5  # s by which the map may be behind the odometry, of which 2 s are the console's own
_PATH_POINTS = 120
_VITAL_NODES = ("guard", "planner")
_LEVELS = {DiagnosticStatus.OK: "good", DiagnosticStatus.WARN: "warn"}
_TASK_STATES = {
    getattr(NavigationStatus, name): name.lower() for name in ("IDLE", "WAITING", "ACTIVE", "ENDED")
}
_MISSION_STATES = {
    getattr(MissionStatus, name): name.lower()
    for name in ("IDLE", "RUNNING", "PAUSED", "FINISHED", "FAILED", "CANCELLED")
}
_BEARINGS = np.linspace(0, math.tau, 48, endpoint=False)
_WALKS = np.column_stack([np.cos(_BEARINGS), np.sin(_BEARINGS), 0 * _BEARINGS])


class Feed:
    """Each `take_` method is given the newest message of one topic. `refresh` precedes a frame."""

    def __init__(self, board: Board, config: RosConfig, limits: Envelope, namespace: str) -> None:
        self._board = board
        self._limits = limits
        self._config = config
        self._prefix = f"{namespace.rstrip('/')}/"
        self.fix = Fix()
        self.position = np.zeros(3)
        self._state: BodyState | None = None
        self._state_heard = -math.inf
        self._map_stamp = -math.inf
        self._envelope: Envelope | None = None
        self._planned: Any = None
        self._nodes: dict[str, tuple[float, Any]] = {}
        self._has_new_ground = True
        self._post_setup(namespace)
        self.adjust(config)

    def adjust(self, config: RosConfig) -> None:
        """Take the present settings."""
        self._config = config
        self._board.post("settings", config.model_dump(include={"speed_limit", "risk_alpha"}))
        envelope = self._envelope or self._limits
        self._board.post("envelope", _outline(within_speed_limit(envelope, config.speed_limit)))

    def in_shown_frame(self, poses: Array) -> Array:
        """(..., 3) x, y and yaw of the odometry's frame."""
        return to_site(self.fix.offset, poses) + [0, 0, self.fix.offset[3]]

    def take_odometry(self, message: Any) -> None:
        """The robot."""
        config = self._config
        state = decode_odometry(message, config.robot, config.inputs.twist_in_world)
        if state.valid:
            self._state = state
            self._state_heard = time.monotonic()

    def take_ground(self, message: Any) -> None:
        """The map. While the robot is lost in a site, that has nowhere to go."""
        view = decode_view(message)
        in_site = bool(self._config.site.folder)
        if view.stamp < self._map_stamp - STALE_AFTER and not in_site:  # as when a bag loops
            self._board.begin_map()
        self._map_stamp = view.stamp
        if self.fix.good or not in_site:
            x, y, z, yaw = self.fix.offset
            rule_map = classify(view, self._config.robot)
            feet = None if in_site else view.feet  # a site's walls stay, seen or not
            self._board.atlas.paste(rule_map, feet, np.array([x, y, yaw]), z)
            self._has_new_ground = True

    def take_fix(self, message: Any) -> None:
        """The localiser's report."""
        self.fix = decode_fix(message)

    def take_path(self, message: Any) -> None:
        """The page lays it on the ground."""
        if message.planned != self._planned:
            self._planned = message.planned
            path = decode_path(message)
            poses = np.empty((0, 3)) if path is None else thinned(path.poses)
            self._board.post("path", rounded(self.in_shown_frame(poses)))

    def take_goal(self, message: Any) -> None:
        """The last one that was accepted."""
        pose = decode_goal(message, TransformBuffer(), self._config.robot.odom_frame)
        self._board.post("goal", rounded(self.in_shown_frame(pose)))

    def take_obstruction(self, message: Any) -> None:
        """What made the last task fail."""
        block = decode_obstruction(message)
        pose = None if block is None else np.array([*block.position, block.heading])
        self._board.post("block", None if pose is None else rounded(self.in_shown_frame(pose)))

    def take_movers(self, message: Any) -> None:
        """What moves near the robot."""
        offset = self.fix.offset
        movers = []
        for mover in decode_movers(message.movers):
            x, y, yaw = self.in_shown_frame(np.array([mover.x, mover.y, mover.heading]))
            shown = {
                "pose": [x, y, mover.z + offset[2], yaw],
                "size": [mover.length, mover.width, mover.height],
                "velocity": yaw_matrix(offset[3]) @ [mover.vx, mover.vy],
            }
            movers.append({name: rounded(value) for name, value in shown.items()})
        self._board.post("movers", movers)

    def take_task(self, message: Any) -> None:
        """The executive's status."""
        outcome = OUTCOMES.get(message.outcome)
        failed = outcome not in (None, Outcome.REACHED)
        task = {
            "state": _TASK_STATES[message.state],
            "behavior": message.behavior,
            "outcome": outcome,
            "message": explain(str(outcome), message.message) if failed else message.message,
            "time": rounded(message.time_to_go, 0),
            "distance": rounded(message.distance_to_go, 1),
            "chance": rounded(message.failure_chance, 4),
            "done": rounded(message.fraction_done),
        }
        self._board.post("task", task)

    def take_guard(self, message: Any) -> None:
        """The guard's status."""
        guard = {"mode": message.mode, "reason": message.reason, "inhibited": message.estop}
        self._board.post("guard", guard)

    def take_envelope(self, message: Any) -> None:
        """The estimate."""
        self._envelope = Envelope.from_packed(message.packed)
        self.adjust(self._config)

    def take_battery(self, message: Any) -> None:
        """Its share of a full charge."""
        self._board.post("battery", rounded(message.percentage))

    def take_mission(self, message: Any) -> None:
        """The mission's status."""
        plain = ("name", "message", "step", "loop", "loops", "skipped")
        mission = {name: getattr(message, name) for name in plain}
        mission |= {"state": _MISSION_STATES[message.state], "steps": list(message.steps)}
        self._board.post("mission", mission)

    def take_diagnostics(self, message: Any) -> None:
        """Unlike the others, it must be given every message."""
        for status in message.status:
            name = status.name.removeprefix(self._prefix)
            if status.name.startswith(self._prefix) and name.isidentifier():
                self._nodes[name] = time.monotonic(), status

    def refresh(self) -> None:
        """Post what changes with time."""
        board = self._board
        now = time.monotonic()
        silence = _NODE_SILENCE * STALE_AFTER
        heard = {name: said for name, (then, said) in self._nodes.items() if now - then < silence}
        board.post("nodes", [_health(name, heard.get(name)) for name in sorted(self._nodes)])
        silent = [f"the {name} node is silent" for name in _VITAL_NODES if name not in heard]
        board.post("stale", self._stale_data(now) + silent)
        if self._config.site.folder:
            board.post("fix", {"good": self.fix.good, "message": self.fix.message})
        if (state := self._state) is not None:
            self._post_robot(state)
        if self._has_new_ground:
            self._has_new_ground = False
            board.post("storeys", board.atlas.storeys())

    def _stale_data(self, now: float) -> list[str]:
        if self._state is None:
            return ["no odometry has arrived"]
        if (age := now - self._state_heard) > STALE_AFTER:
            return [f"the odometry is {age:.0f} s old"]
        if math.isinf(lag := self._state.stamp - self._map_stamp):
            return ["no map has arrived"]
        return [f"the map is {lag:.0f} s old"] * (lag > _MAP_LAG)

    def _post_robot(self, state: BodyState) -> None:
        pose = self.in_shown_frame(state.pose)
        self.position = np.append(pose[:2], state.position[2] + self.fix.offset[2])
        roll, pitch, _ = Rotation.from_quat(state.orientation).as_euler("xyz")
        robot = {"pose": pose, "z": self.position[2], "tilt": [roll, pitch], "twist": state.twist}
        self._board.post("robot", {name: rounded(value) for name, value in robot.items()})

    def _post_setup(self, namespace: str) -> None:
        robot = self._config.robot
        setup = {
            "namespace": namespace,
            "staleAfter": STALE_AFTER,
            "tile": {"side": SIDE, "cell": RESOLUTION, "height": HEIGHT_UNIT, "level": LEVEL_UNIT},
            "rules": [[int(rule), rule.name, *key] for rule, key in RULE_KEYS.items()],
            "body": [robot.length, robot.width, robot.body_height],
            "feet": [robot.stance_length, robot.stance_width],
            "limits": _outline(self._limits),
            "topSpeed": max(robot.limits.forward, robot.limits.backward, robot.limits.lateral),
        }
        self._board.post("setup", setup)


def thinned(rows: Array) -> Array:
    """Few enough to draw, with the first and the last."""
    count = min(len(rows), _PATH_POINTS)
    return np.asarray(rows[np.linspace(0, len(rows) - 1, count).astype(int)])


def _outline(envelope: Envelope) -> object:
    """The (vx, vy) of its rim, without turning."""
    return rounded(_WALKS[:, :2] / envelope.gauge(_WALKS)[:, None], 3)


def _health(name: str, status: Any) -> list[str]:
    if status is None:
        return [name, "bad", "silent"]
    return [name, _LEVELS.get(status.level, "bad"), status.message]
