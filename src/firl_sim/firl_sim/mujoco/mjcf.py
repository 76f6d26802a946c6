"""Spot in a world, as a MuJoCo model. The robot collides with the world, not with itself."""

import mujoco
import numpy as np

from firl_core import spot
from firl_geometry.arrays import Array
from firl_sim.collision.rays import AXES, CENTRE, HALF
from firl_sim.links import BODY, LIMBS, Joint, Link, Shape, text
from firl_sim.worlds.heightfield import HeightField
from firl_sim.worlds.world import Mover, World, box_colour, box_turn

PHYSICS_STEP = 0.005


def build_model(world: World) -> mujoco.MjModel:
    """Compile the robot and the world. qpos is the free joint, then `spot.JOINT_NAMES`."""
    body = f'<body name="body" childclass="robot"><freejoint/>{_parts(BODY)}</body>'
    sections = f"""
  <actuator>{"".join(_motor(joint) for joint, _ in LIMBS)}</actuator>
  <sensor><contact name="torso_contact" geom1="body_torso" body2="world" data="found"/></sensor>"""
    model = mujoco.MjModel.from_xml_string(scene_xml(world, body, sections))
    fill_height_field(model, world)
    return model


def scene_xml(world: World, body: str = "", sections: str = "") -> str:
    """The world as an MJCF, with any robot's `body` and the further `sections` that it needs."""
    asset, geom = _height_field(world.ground.relief)
    return f"""
<mujoco model="spot">
  <compiler angle="radian"/>
  <option timestep="{PHYSICS_STEP}" integrator="implicitfast" iterations="8" tolerance="1e-6"/>
  <size memory="4M"/>
  <statistic extent="4"/>
  <visual><headlight ambient="0.4 0.4 0.4" diffuse="0.3 0.3 0.3" specular="0 0 0"/></visual>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.75 0.85 0.95" rgb2="1 1 1"
             width="64" height="64"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.40 0.46 0.50" rgb2="0.45 0.51 0.55"
             width="64" height="64"/>
    <material name="floor" texture="tiles" texuniform="true" specular="0"/>{asset}
  </asset>
  <default>
    <geom contype="0" conaffinity="1" friction="{world.friction}" rgba="0.68 0.7 0.73 1"/>
    <default class="robot">
      <geom contype="1" conaffinity="0" priority="1" solref="0.012 1"/>
      <joint armature="{spot.ARMATURE}"/>
    </default>
  </default>
  <worldbody>
    <light directional="true" dir="0.35 0.45 -1" diffuse="0.55 0.55 0.55" castshadow="false"/>
    <geom type="plane" size="0 0 1" pos="0 0 {world.floor}" material="floor" rgba="1 1 1 1"/>
    {"".join(_box(row) for row in world.boxes[1:])}{geom}
    {body}{"".join(_mover(mover) for mover in world.movers)}
  </worldbody>{sections}
</mujoco>"""


def fill_height_field(model: mujoco.MjModel, world: World) -> None:
    """Give a model that was compiled from `scene_xml` the heights of a scanned world."""
    heights = world.ground.relief.heights.ravel()
    if heights.size:
        model.hfield_data[:] = (heights - heights.min()) / np.ptp(heights)


def mocap_poses(boxes: Array) -> tuple[Array, Array]:
    """The movers' positions and quaternions, from their upright rows of a box table."""
    half_yaw = np.arctan2(boxes[:, AXES + 1], boxes[:, AXES]) / 2
    zero = np.zeros(len(boxes))
    return boxes[:, CENTRE:HALF], np.column_stack([np.cos(half_yaw), zero, zero, np.sin(half_yaw)])


def _height_field(relief: HeightField) -> tuple[str, str]:
    """Its asset and its geom; both empty where there is none."""
    if not relief.heights.size:
        return "", ""
    rows, columns = relief.heights.shape
    half_x = relief.cell * (columns - 1) / 2
    half_y = relief.cell * (rows - 1) / 2
    size = text([half_x, half_y, np.ptp(relief.heights), 1])
    place = text([relief.x + half_x, relief.y + half_y, relief.heights.min()])
    return (
        f'<hfield name="site" nrow="{rows}" ncol="{columns}" size="{size}"/>',
        f'<geom type="hfield" hfield="site" pos="{place}"/>',
    )


def _box(row: Array) -> str:
    x, y, z, w = box_turn(row).as_quat()
    place = f'pos="{text(row[CENTRE:HALF])}" quat="{text([w, x, y, z])}"'
    colour = f'rgba="{text(box_colour(row))}"'
    return f'<geom type="box" size="{text(row[HALF:AXES])}" {place} {colour}/>'


def _mover(mover: Mover) -> str:
    """It waits far under the floor until it is placed."""
    geom = f'<geom type="box" size="{text(np.divide(mover.size, 2))}" rgba="0.85 0.35 0.25 1"/>'
    return f'<body mocap="true" pos="0 0 -500">{geom}</body>'


def _parts(link: Link) -> str:
    """Its shapes, and all that hangs from it."""
    limbs = (
        f'<body name="{child.name}" pos="{text(joint.at)}"><joint name="{joint.name}" '
        f'axis="{text(joint.axis)}" range="{text(joint.limits)}"/>{_parts(child)}</body>'
        for joint, child in LIMBS
        if joint.parent == link.name
    )
    return "".join([*(_geom(link, shape) for shape in link.shapes), *limbs])


def _geom(link: Link, shape: Shape) -> str:
    """In full precision: the last digit of a mass changes how a seeded walk goes."""
    place = f'fromto="{text([shape.at, shape.to], 17)}"' if shape.to else f'pos="{text(shape.at)}"'
    return (
        f'<geom name="{link.name}_{shape.name}" type="{shape.kind}" size="{text(shape.size)}" '
        f'{place} mass="{shape.mass}" contype="{shape.collides:d}" rgba="{text(shape.colour)}"/>'
    )


def _motor(joint: Joint) -> str:
    gains = f'kp="{spot.STIFFNESS}" kv="{spot.DAMPING}"'
    return f'<position joint="{joint.name}" {gains} forcerange="{-joint.torque} {joint.torque}"/>'
