"""An arm from MJCF, whose speed of closing on a workpiece is capped by the energy of the impact.

With n the direction from the tool to the workpiece, m_eff = 1 / (nᵀ J M⁻¹ Jᵀ n), and the cap
n·J v ≤ √(2 E / m_eff) is a half-space of joint velocities. Retreat is not capped.
"""

import math
import pathlib
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from firl_bodies import envelopes, ur5e
from firl_bodies.chain import holder_of, read_spec, serial_chain
from firl_bodies.metric import Metric
from firl_bodies.path import Path
from firl_bodies.solver import shortest
from firl_bodies.space import Space, Target
from firl_bodies.trajectory import axis_limits
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

_SIGHT = 0.03  # m; a larger clearance is given as this
_TOUCH = 0.002  # m by which the tip may enter the workpiece, so that touching is no collision


@dataclass(frozen=True)
class Workpiece:
    """A ball that the tool's tip may hit with at most `energy`, in joules."""

    centre: ArrayLike
    radius: float = 0.05
    energy: float = 0.5

    def __post_init__(self) -> None:
        sizes_right = 0 < self.radius < math.inf and 0 < self.energy < math.inf
        if not (sizes_right and np.shape(self.centre) == (3,) and np.isfinite(self.centre).all()):
            raise InputError("a workpiece needs a finite centre, and a positive radius and energy")

    def gaps(self, tips: Array) -> Array:
        """From (..., 3) points to its surface."""
        return np.asarray(np.linalg.norm(tips - np.asarray(self.centre), axis=-1) - self.radius)


class Arm:
    """The hinges and slides from the world to the site `tool`. All else in the model is fixed.

    Its other shapes are obstacles. `speeds` and `accelerations` are for all joints, or for each.
    """

    def __init__(
        self,
        mjcf: str | pathlib.Path | mujoco.MjSpec,
        speeds: ArrayLike,
        accelerations: ArrayLike,
        tool: str = "tool",
    ) -> None:
        self._spec = serial_chain(read_spec(mjcf), tool)
        self._model = model = self._spec.compile()
        self._data = mujoco.MjData(model)
        self.site = model.site(tool).id
        self.joints = model.nv
        self.speeds = axis_limits(speeds, "speeds", self.joints)
        self.accelerations = axis_limits(accelerations, "accelerations", self.joints)

    @classmethod
    def ur5e(cls, carried: bool = False) -> "Arm":
        """With a probe of 0.1 m. On a table at z = 0, or on a base of Spot's size at `MOUNT`."""
        return cls(ur5e.ur5e_spec(carried), ur5e.SPEED, ur5e.ACCELERATION)

    def reach(self, start: ArrayLike, workpiece: Workpiece, seeds: int = 6) -> Path:
        """The quickest path that ends with the tool's tip on the workpiece."""
        touching = Target(lambda q: workpiece.gaps(self.tips(q)))
        return shortest(self.metric(workpiece), start, touching, self.space(workpiece), seeds)

    def metric(self, workpiece: Workpiece | None = None) -> Metric:
        """The joints' speed limits, and the cap on closing."""
        if workpiece is None:
            return envelopes.box(self.speeds)

        def cap(q: Array) -> Array:
            rows, masses = self.closing(q[:, 0], workpiece)
            return (rows * np.sqrt(masses / (2 * workpiece.energy))[:, None])[:, None, None]

        return envelopes.box(self.speeds) & envelopes.half_spaces(cap, 1, self.joints)

    def space(self, workpiece: Workpiece | None = None) -> Space:
        """The joints' ranges, and the clearance from the model's shapes and the workpiece."""
        spec = self._staged(workpiece)
        for element in (*spec.geoms, *spec.pairs):
            element.margin = _SIGHT
            element.gap = 0.0
        model = spec.compile()
        data = mujoco.MjData(model)

        def clearance(places: Array) -> Array:
            least = np.full(len(places), _SIGHT)
            tips = np.empty((len(places), 3))
            for row, data.qpos in enumerate(places):
                mujoco.mj_kinematics(model, data)
                mujoco.mj_collision(model, data)
                tips[row] = data.site_xpos[self.site]
                if data.ncon:
                    least[row] = min(data.contact.dist.min(), _SIGHT)
            return np.column_stack([least, workpiece.gaps(tips) + _TOUCH]) if workpiece else least

        limited = model.jnt_limited.astype(bool)
        lower, upper = np.where(limited[:, None], model.jnt_range, [-np.inf, np.inf]).T
        endless = np.flatnonzero(~limited & (model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE))
        return Space(lower, upper, tuple(endless.tolist()), clearance)

    def scene(self, workpiece: Workpiece | None = None) -> mujoco.MjModel:
        """The model. The workpiece collides with all of the arm but the tool's own body."""
        return self._staged(workpiece).compile()

    def tips(self, places: ArrayLike) -> Array:
        """The tool's tip (..., 3) at each configuration."""
        return self.skeletons(places)[..., -1, :]

    def skeletons(self, places: ArrayLike) -> Array:
        """Each joint's place and then the tip's, (..., joints + 1, 3)."""
        q = self._rows(places)
        data = self._data
        points = np.empty((len(q), self.joints + 1, 3))
        for row, data.qpos in enumerate(q):
            mujoco.mj_kinematics(self._model, data)
            points[row, :-1] = data.xanchor
            points[row, -1] = data.site_xpos[self.site]
        return points.reshape(*np.shape(places)[:-1], -1, 3)

    def closing(self, places: ArrayLike, workpiece: Workpiece) -> tuple[Array, Array]:
        """At (m, n) configurations: the rows Jᵀn that give the speed of closing, and m_eff."""
        q = self._rows(places)
        model = self._model
        data = self._data
        tips = np.empty((len(q), 3))
        jacobians, eased = np.empty((2, len(q), 3, self.joints))
        qpos = data.qpos
        tip = data.site_xpos[self.site]
        for row, jacobian in enumerate(jacobians):
            qpos[:] = q[row]
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            mujoco.mj_makeM(model, data)
            mujoco.mj_factorM(model, data)
            mujoco.mj_jacSite(model, data, jacobian, None, self.site)
            mujoco.mj_solveM(model, data, eased[row], jacobian)
            tips[row] = tip
        towards = (np.asarray(workpiece.centre) - tips)[:, None]
        towards /= np.maximum(np.linalg.norm(towards, axis=2, keepdims=True), 1e-12)
        rows = (towards @ jacobians)[:, 0]
        return rows, 1 / np.maximum((rows * (towards @ eased)[:, 0]).sum(axis=1), 1e-12)

    def gravity(self, places: ArrayLike) -> Array:
        """The torques that hold the arm up: the gradient of its potential energy."""
        q = self._rows(places)
        data = self._data
        torques = np.empty(q.shape)
        for row, data.qpos in enumerate(q):
            mujoco.mj_kinematics(self._model, data)
            mujoco.mj_comPos(self._model, data)
            mujoco.mj_rne(self._model, data, 0, torques[row])
        return torques.reshape(np.shape(places))

    def _staged(self, workpiece: Workpiece | None) -> mujoco.MjSpec:
        spec = self._spec.copy()
        if workpiece is not None:
            holder = holder_of(spec.site(self._model.site(self.site).name))
            body = spec.worldbody.add_body(name="firl_workpiece", pos=workpiece.centre)
            ball = body.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[workpiece.radius, 0, 0])
            ball.contype = ball.conaffinity = 2**31 - 1
            spec.add_exclude(bodyname1=holder.name, bodyname2=body.name)
        return spec

    def _rows(self, places: ArrayLike) -> Array:
        if np.shape(places)[-1:] != (self.joints,):
            raise InputError(f"a configuration of this arm is {self.joints} numbers")
        return np.asarray(places, float).reshape(-1, self.joints)
