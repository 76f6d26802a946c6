"""A described robot in MuJoCo, moved by its own velocity policy."""

import math
from collections.abc import Iterable

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from firl_core import spot
from firl_core.state import Transform
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_pipeline.sim_config import SimConfig
from firl_sim.collision.rays import ground_below
from firl_sim.mujoco.mjcf import mocap_poses
from firl_sim.robots.body import Body
from firl_sim.robots.described import urdf
from firl_sim.robots.described.model import build_model, require_named
from firl_sim.robots.described.network import Network
from firl_sim.robots.described.observation import Instant, Observer, joint_ids
from firl_sim.robots.described.schema import Robot
from firl_sim.robots.described.solids import Solids, SolidSnapshot
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.sensing.snapshot import Snapshot
from firl_sim.worlds.world import World

_SETTLING = 2.4  # s under a zero command, before its run begins
_FALLEN_TILT = 1.0  # rad
_FALLEN_SHARE = 0.5  # of the standing height
_FALLING_SPEED = 2.2  # m/s
_KERB_ROOM = 0.08  # m above the highest step
_HIGHEST_KERB = 0.3
_TILT_RATE = 1.0  # rad/s
_UPWARD = 0.7  # of a contact's normal, at which it is a foothold


class FallsOverError(InputError):
    """The robot cannot even stand where it starts."""


class DescribedBody(Body):
    """It stands at `start` (x, y, yaw) on the ground at height `ground`. See `Body`."""

    def __init__(
        self, robot: Robot, config: SimConfig, world: World, start: Array, ground: float
    ) -> None:
        self.robot = robot
        self._world = world
        self._model = model = build_model(robot, world)
        self._data = data = mujoco.MjData(model)
        model.body_mass[1] += config.payload_kg
        mujoco.mj_setConst(model, data)
        self.qpos = data.qpos
        self.qvel = data.qvel
        self.push = data.qfrc_applied[:3]
        self.kerb = min((robot.step_height or math.inf) + _KERB_ROOM, _HIGHEST_KERB)
        self._on_trunk = model.body_weldid[model.geom_bodyid] == 1
        self._still = model.geom_bodyid == 0
        self._footing = ground
        self._wire_joints(robot.model.spot_legs if config.sensor.kind == "spot" else ())
        self._wire_gait()
        self._stand(start, ground)

    def walk(self, twist: Array, tilt: Array) -> None:
        most = _TILT_RATE * CONTROL_STEP
        self._tilt += np.clip(tilt * (not twist.any()) - self._tilt, -most, most)
        left = self._steps_a_control
        while left:
            if self._steps % self._steps_an_action == 0:
                self._act(twist)
            count = min(left, self._steps_an_action - self._steps % self._steps_an_action)
            mujoco.mj_step(self._model, self._data, count)
            self._steps += count
            left -= count
        mujoco.mj_kinematics(self._model, self._data)
        if len(footholds := self.footholds()):
            self._footing = float(footholds[:, 2].max())

    def accepted(self, twist: Array, speed_scale: float) -> Array:
        return np.asarray(np.clip(twist, *(speed_scale * self._command_range)))

    def give_way(self, commanded: bool) -> None:
        """A velocity policy holds no place."""

    def place_movers(self, boxes: Array) -> None:
        self._data.mocap_pos[:], self._data.mocap_quat[:] = mocap_poses(boxes)

    def motion(self) -> tuple[Array, bool]:
        turn = self._data.xmat[1].reshape(3, 3)
        x, y, z = self.qpos[:3].tolist()
        vx, vy, vz = self.qvel[:3].tolist()
        yaw = math.atan2(turn[1, 0], turn[0, 0])
        cos = math.cos(yaw)
        sin = math.sin(yaw)
        twist = np.array([cos * vx + sin * vy, cos * vy - sin * vx, turn[2] @ self.qvel[3:6]])
        high = z - ground_below(self._world.ground, x, y, z) > _FALLEN_SHARE * self.standing_height
        return twist, not (high and turn[2, 2] > math.cos(_FALLEN_TILT) and vz > -_FALLING_SPEED)

    def snapshot(self, position: Array, orientation: Array, boxes: Array) -> Snapshot:
        angles = self.qpos[self._angle_rows]
        trunk = self.solids.trunk()
        capsules = self.solids.capsules()
        return SolidSnapshot(position, orientation, angles, boxes, trunk=trunk, capsules=capsules)

    def footholds(self) -> Array:
        """(n, 3): where the legs press on the ground, in the world."""
        contacts = self._data.contact
        upward = np.abs(contacts.frame[:, 2]) > _UPWARD
        return np.asarray(contacts.pos[upward & self._still[contacts.geom].any(axis=1)])

    def drawn_model(self) -> mujoco.MjModel:
        return build_model(self.robot, self._world, drawn=True)

    def urdf(self, body_frame: str) -> str:
        return urdf.build_urdf(self._model, body_frame)

    def link_transforms(self, stamp: float, body_frame: str) -> Iterable[Transform]:
        return urdf.link_transforms(self._model, self._data, stamp, body_frame)

    @property
    def joints(self) -> tuple[Array, Array, Array]:
        rows = self._speed_rows
        return self.qpos[self._angle_rows], self.qvel[rows], self._data.qfrc_actuator[rows]

    @property
    def power(self) -> float:
        return float(np.abs(self._data.qfrc_actuator * self.qvel).sum())

    @property
    def touching(self) -> bool:
        pairs = self._data.contact.geom
        return bool((self._on_trunk[pairs].any(axis=1) & self._still[pairs].any(axis=1)).any())

    @property
    def footing(self) -> float:
        return self._footing

    def _wire_joints(self, legs: tuple[str, ...]) -> None:
        """With Spot's cameras and its `legs`, it passes for Spot, and reports Spot's names."""
        robot = self.robot
        model = self._model
        self.joint_names = spot.JOINT_NAMES if legs else robot.gait.joints
        reported = joint_ids(robot, model, legs or robot.gait.joints)
        self._angle_rows = model.jnt_qposadr[reported]
        self._speed_rows = model.jnt_dofadr[reported]
        self._imu = mujoco.mjtObj.mjOBJ_XBODY, 1
        self._imu_turn = self._data.xmat[1]
        if imu := robot.model.imu:
            require_named(robot, "site", [imu], [model.site(k).name for k in range(model.nsite)])
            self._imu = mujoco.mjtObj.mjOBJ_SITE, model.site(imu).id
            self._imu_turn = self._data.site_xmat[model.site(imu).id]

    def _wire_gait(self) -> None:
        gait = self.robot.gait
        timestep = self._model.opt.timestep
        top = gait.commands
        self._command_range = np.array(
            [[-top.backward, -top.lateral, -top.yaw], [top.forward, top.lateral, top.yaw]]
        )
        self._steps = 0
        self._steps_a_control = round(CONTROL_STEP / timestep)
        self._steps_an_action = round(1 / gait.rate / timestep)
        self._defaults = np.array(gait.defaults)
        self._action_scale = np.array(gait.action_scale)
        self._action = np.zeros(len(gait.joints))
        self._tilt = np.zeros(2)
        self._observe = Observer(self.robot, self._model, self._instant(np.zeros(3)))
        self._network = Network(self.robot, self._observe.widths)

    def _stand(self, start: Array, ground: float) -> None:
        """Set it on the ground, let the gait take its weight, and undo what it has wandered."""
        model = self._model
        gait = self.robot.gait
        held = self.robot.model.held
        rows = model.jnt_qposadr[joint_ids(self.robot, model, gait.joints + held.joints)]
        self._data.ctrl[: len(gait.joints)] = gait.start or gait.defaults
        self._data.ctrl[len(gait.joints) :] = held.angles
        self.qpos[rows] = self._data.ctrl
        self.qpos[:7] = *start[:2], 0.0, math.cos(start[2] / 2), 0.0, 0.0, math.sin(start[2] / 2)
        mujoco.mj_kinematics(model, self._data)
        self.solids = Solids(model, self._data)
        corners = self.solids.corners().reshape(-1, 3)
        self.standing_height = -float(corners[:, 2].min())
        low = corners[corners[:, 2] < _KERB_ROOM - self.standing_height]
        under = self._world.heights(low[:, :2], ground + _HIGHEST_KERB)
        self.qpos[2] = (under - low[:, 2]).max()
        for _ in range(round(_SETTLING / CONTROL_STEP)):
            self.walk(np.zeros(3), np.zeros(2))
            if self.motion()[1]:
                raise FallsOverError(
                    f"{self.robot.source}: it falls over with no command; check the order of "
                    "gait.joints and gait.observations, the scales, the gains and the start"
                )
        self._move_to(start)
        self.standing_height = float(self.qpos[2]) - ground

    def _move_to(self, pose: Array) -> None:
        turn = Rotation.from_quat(self.qpos[[4, 5, 6, 3]])
        back = Rotation.from_euler("z", pose[2] - turn.as_euler("ZYX")[0])
        self.qpos[:2] = pose[:2]
        self.qpos[[4, 5, 6, 3]] = (back * turn).as_quat()
        self.qvel[:3] = back.apply(self.qvel[:3])
        mujoco.mj_forward(self._model, self._data)

    def _instant(self, command: Array) -> Instant:
        model = self._model
        data = self._data
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        velocity = np.empty(6)
        mujoco.mj_objectVelocity(model, data, *self._imu, velocity, 1)
        return Instant(
            time=self._steps * model.opt.timestep,
            qpos=self.qpos,
            qvel=self.qvel,
            linear_velocity=velocity[3:],
            angular_velocity=velocity[:3],
            gravity=-self._imu_turn[6:],
            command=command,
            tilt_command=self._tilt,
            last_action=self._action,
        )

    def _act(self, command: Array) -> None:
        action = self._network(self._observe(self._instant(command)))
        if not np.isfinite(action).all():
            raise InputError(f"{self.robot.source}: its gait gave an action that is not finite")
        clip = self.robot.gait.action_clip
        self._action = np.clip(action, -clip, clip)
        self._data.ctrl[: len(action)] = self._defaults + self._action_scale * self._action
