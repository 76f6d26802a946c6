"""A described robot as a URDF, for RViz and Foxglove. Each geom is drawn as its bounding box."""

from collections.abc import Iterator
from xml.sax.saxutils import quoteattr

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from firl_core.state import Transform
from firl_sim.links import DARK, text

_XYZW = [1, 2, 3, 0]


def build_urdf(model: mujoco.MjModel, body_frame: str) -> str:
    """Every link floats on the trunk, where `link_transforms` puts it."""
    parts = [f'<material name="body"><color rgba="{text(DARK)}"/></material>']
    for body, name in {1: body_frame, **_limbs(model)}.items():
        geoms = np.flatnonzero(model.geom_bodyid == body).tolist()
        parts.append(
            f"<link name={quoteattr(name)}>{''.join(_visual(model, k) for k in geoms)}</link>"
        )
    parts += [
        f'<joint name="{name}" type="floating"><parent link={quoteattr(body_frame)}/>'
        f'<child link="{name}"/></joint>'
        for name in _limbs(model).values()
    ]
    return '<?xml version="1.0"?>\n<robot name="robot">\n' + "\n".join(parts) + "\n</robot>\n"


def link_transforms(
    model: mujoco.MjModel, data: mujoco.MjData, stamp: float, body_frame: str
) -> Iterator[Transform]:
    """Each link in the trunk's frame."""
    limbs = _limbs(model)
    bodies = list(limbs)
    trunk_from_world = Rotation.from_quat(data.xquat[1, _XYZW]).inv()
    places = trunk_from_world.apply(data.xpos[bodies] - data.xpos[1])
    turns = (trunk_from_world * Rotation.from_quat(data.xquat[bodies][:, _XYZW])).as_quat()
    for name, place, turn in zip(limbs.values(), places, turns, strict=True):
        yield Transform(stamp, body_frame, name, place, turn)


def _limbs(model: mujoco.MjModel) -> dict[int, str]:
    """By number, since a body may have no name, or that of a sensor's frame."""
    bodies = np.flatnonzero((model.body_rootid == 1) & (model.body_geomnum > 0))
    return {body: f"link_{body}" for body in bodies.tolist() if body != 1}


def _visual(model: mujoco.MjModel, geom: int) -> str:
    turn = Rotation.from_quat(model.geom_quat[geom, _XYZW])
    centre = model.geom_pos[geom] + turn.apply(model.geom_aabb[geom, :3])
    rows = turn.as_matrix()
    pitch = np.arctan2(-rows[2, 0], np.hypot(rows[0, 0], rows[1, 0]))
    yaw = np.arctan2(rows[1, 0], rows[0, 0])
    roll = (Rotation.from_euler("ZY", [yaw, pitch]).inv() * turn).as_rotvec()[0]
    return (
        f'<visual><origin xyz="{text(centre)}" rpy="{text([roll, pitch, yaw])}"/><geometry>'
        f'<box size="{text(2 * model.geom_aabb[geom, 3:])}"/></geometry>'
        '<material name="body"/></visual>'
    )
