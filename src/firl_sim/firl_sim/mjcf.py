"""Spot in a world, as a MuJoCo model. The robot collides with the world, not with itself."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from firl_sim import spot
from firl_sim.rays import AXES, CENTRE, EXTENT, HALF
from firl_sim.relief import Relief
from firl_sim.world import World

PHYSICS_STEP = 0.005
_YELLOW, _DARK = "0.96 0.76 0.1 1", "0.13 0.13 0.15 1"


def build_model(world: World) -> mujoco.MjModel:
    """Compile the robot and the world. qpos is the free joint, then `spot.JOINT_NAMES`."""
    asset, geom = _height_field(world.ground.relief)
    model = mujoco.MjModel.from_xml_string(f"""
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
      <geom contype="1" conaffinity="0" priority="1" solref="0.012 1" rgba="{_YELLOW}"/>
      <joint armature="{spot.ARMATURE}"/>
    </default>
  </default>
  <worldbody>
    <light directional="true" dir="0.35 0.45 -1" diffuse="0.55 0.55 0.55" castshadow="false"/>
    <geom type="plane" size="0 0 1" pos="0 0 {world.floor}" material="floor" rgba="1 1 1 1"/>
    {"".join(_box(row) for row in world.boxes[1:])}{geom}
    <body name="body" childclass="robot">
      <freejoint/>
      <geom name="torso" type="box" size="{_text(spot.TORSO_HALF)}" mass="{spot.TORSO_MASS}"/>
      <geom type="box" size="0.012 0.08 0.055" pos="0.425 0 0" mass="0" contype="0" rgba="{_DARK}"/>
      {"".join(_leg(leg) for leg in range(4))}
    </body>
  </worldbody>
  <actuator>{"".join(_motor(index) for index in range(12))}</actuator>
  <sensor><contact name="torso_contact" geom1="torso" data="found"/></sensor>
</mujoco>""")
    if asset:
        heights = world.ground.relief.heights.ravel()
        model.hfield_data[:] = (heights - heights.min()) / np.ptp(heights)
    return model


def _height_field(relief: Relief) -> tuple[str, str]:
    """Its asset and its geom; both empty where there is none."""
    if not relief.heights.size:
        return "", ""
    rows, columns = relief.heights.shape
    half_x, half_y = relief.cell * (columns - 1) / 2, relief.cell * (rows - 1) / 2
    size = _text([half_x, half_y, np.ptp(relief.heights), 1])
    place = _text([relief.x + half_x, relief.y + half_y, relief.heights.min()])
    return (
        f'<hfield name="site" nrow="{rows}" ncol="{columns}" size="{size}"/>',
        f'<geom type="hfield" hfield="site" pos="{place}"/>',
    )


def _text(numbers: object) -> str:
    return " ".join(f"{number:.9g}" for number in np.ravel(np.asarray(numbers)))


def _box(row: np.ndarray) -> str:
    x, y, z, w = Rotation.from_matrix(row[AXES:EXTENT].reshape(3, 3).T).as_quat()
    place = f'pos="{_text(row[CENTRE:HALF])}" quat="{_text([w, x, y, z])}"'
    grey = 0.66 + 0.08 * np.cos(13 * (row[CENTRE + 2] + row[HALF + 2]))  # tells treads apart
    colour = f'rgba="{_text([grey, grey + 0.02, grey + 0.05, 1])}"'
    return f'<geom type="box" size="{_text(row[HALF:AXES])}" {place} {colour}/>'


def _leg(leg: int) -> str:
    front, left = spot.corner(leg)
    roll, pitch, knee = (
        f'<joint name="{spot.JOINT_NAMES[3 * leg + k]}" axis="{axis}" '
        f'range="{_text(spot.RANGES[k])}"/>'
        for k, axis in enumerate(("1 0 0", "0 1 0", "0 1 0"))
    )
    hip_mass, thigh_mass, shin_mass = spot.LINK_MASSES
    return f"""
<body pos="{front * spot.HIP_X} {left * spot.HIP_Y} 0">{roll}
  <geom size="0.06" pos="0 {left * 0.05} 0" mass="{hip_mass}" contype="0" rgba="{_DARK}"/>
  <body pos="0 {left * spot.HIP_OFFSET} 0">{pitch}
    <geom size="0.055" mass="{0.65 * thigh_mass}" contype="0"/>
    <geom type="capsule" size="{spot.THIGH_RADIUS}" mass="{0.35 * thigh_mass}"
          fromto="0 0 0 {spot.KNEE_X} 0 {0.01 - spot.THIGH}"/>
    <body pos="{spot.KNEE_X} 0 {-spot.THIGH}">{knee}
      <geom type="capsule" size="{spot.SHIN_RADIUS}" mass="{0.75 * shin_mass}"
            fromto="0 0 0 0 0 {0.04 - spot.SHIN}" rgba="{_DARK}"/>
      <geom size="{spot.FOOT_RADIUS}" pos="0 0 {-spot.SHIN}" mass="{0.25 * shin_mass}"
            rgba="{_DARK}"/>
    </body>
  </body>
</body>"""


def _motor(index: int) -> str:
    limit = spot.TORQUE_LIMITS[index % 3]
    gains = f'kp="{spot.STIFFNESS}" kv="{spot.DAMPING}" forcerange="{-limit} {limit}"'
    return f'<position joint="{spot.JOINT_NAMES[index]}" {gains}/>'
