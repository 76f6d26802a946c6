"""Spot in a world, as SDF. The robot collides with the world, not with itself."""

from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from firl_core import spot
from firl_geometry.arrays import Array
from firl_sim.collision.rays import AXES, CENTRE, HALF
from firl_sim.gazebo.meshes import write_tiles
from firl_sim.links import BODY, LIMBS, Joint, Link, Shape, moments_of, text
from firl_sim.worlds.world import World, box_colour, box_turn

PHYSICS_STEP = 0.0025  # half of MuJoCo's, since the motors' damping is explicit here
MODEL = "spot"
TOUCH_TOPIC = "/torso_contact"
_SYSTEMS = {"Physics": "physics", "Contact": "contact", "Sensors": "sensors"}
_FLOOR = (0.43, 0.49, 0.53, 1)
_SITE = (0.68, 0.7, 0.73, 1)
_HIDDEN = """<gz-gui>
        <property key="state" type="string">floating</property>
        <property key="showTitleBar" type="bool">false</property>
        <property key="width" type="double">1</property>
        <property key="height" type="double">1</property>
      </gz-gui>"""


def world_sdf(world: World, robot: str, folder: Path, window: bool = False) -> str:
    """The whole file. A scan's meshes are written to `folder`."""
    systems = _SYSTEMS | ({"SceneBroadcaster": "scene-broadcaster"} if window else {})
    plugins = "".join(
        f'\n    <plugin filename="gz-sim-{file}-system" name="gz::sim::systems::{name}"/>'
        for name, file in systems.items()
    )
    ground = [
        _solid(
            f"box_{number}",
            _pose(row[CENTRE:HALF], box_turn(row)),
            f"<box><size>{text(2 * row[HALF:AXES])}</size></box>",
            box_colour(row) if number else _FLOOR,
            world.friction,
        )
        for number, row in enumerate(world.boxes)
    ]
    for path, corner in write_tiles(world.ground.relief, world.floor, folder):
        mesh = f"<mesh><uri>{escape(str(path))}</uri></mesh>"
        ground.append(_solid(path.stem, _pose(corner), mesh, _SITE, world.friction))
    return f"""<?xml version="1.0"?>
<sdf version="1.9" xmlns:gz="http://gazebosim.org/schema">
  <world name="firl">
    <physics name="lockstep" type="dart">
      <max_step_size>{PHYSICS_STEP}</max_step_size><real_time_factor>0</real_time_factor>
    </physics>
    <gz:policies>
      <include_server_config_plugins>false</include_server_config_plugins>
      <include_gui_default_plugins>false</include_gui_default_plugins>
    </gz:policies>
    <gravity>0 0 -9.81</gravity>{plugins}{_window(world) if window else ""}
    <model name="ground">
      <static>true</static>
      <link name="ground">{"".join(ground)}
      </link>
    </model>{robot}
  </world>
</sdf>
"""


def robot_sdf(pose: Array, friction: float, payload_kg: float = 0.0, sensors: str = "") -> str:
    """The model, at `pose`: x, y, z, and a quaternion with w first."""
    touch = f"""
      <sensor name="touch" type="contact">
        <contact><collision>torso</collision><topic>{TOUCH_TOPIC}</topic></contact>
      </sensor>"""
    parts = [_link(BODY, BODY.mass + payload_kg, BODY.inertia, friction, touch + sensors)]
    for joint, link in LIMBS:
        # SDF has no armature, so each link carries its motor's.
        inertia = link.inertia + spot.ARMATURE * np.eye(3)
        place = f'<pose relative_to="{joint.parent}">{text(joint.at)} 0 0 0</pose>'
        parts += [_link(link, link.mass, inertia, friction, place), _joint(joint, link)]
    place = _pose(pose[:3], Rotation.from_quat(pose[[4, 5, 6, 3]]))
    return f'\n    <model name="{MODEL}">{place}{"".join(parts)}\n    </model>'


def _link(link: Link, mass: float, inertia: Array, friction: float, more: str) -> str:
    moments = "".join(f"<{key}>{value}</{key}>" for key, value in moments_of(inertia).items())
    solids = "".join(
        _solid(
            shape.name,
            _pose(shape.centre, shape.turn),
            _geometry(shape),
            shape.colour,
            friction if shape.collides else None,
        )
        for shape in link.shapes
    )
    return f"""
    <link name="{link.name}">{more}
      <inertial>{_pose(link.centre)}<mass>{text(mass)}</mass><inertia>{moments}</inertia></inertial>
      {solids}
    </link>"""


def _joint(joint: Joint, child: Link) -> str:
    lower, upper = joint.limits
    return f"""
    <joint name="{joint.name}" type="revolute">
      <parent>{joint.parent}</parent><child>{child.name}</child>
      <axis>
        <xyz>{text(joint.axis)}</xyz>
        <limit><lower>{lower}</lower><upper>{upper}</upper><effort>{joint.torque}</effort></limit>
      </axis>
    </joint>"""


def _geometry(shape: Shape) -> str:
    if shape.kind == "box":
        return f"<box><size>{text(np.multiply(2, shape.size))}</size></box>"
    length = f"<length>{text(shape.length)}</length>" if shape.to else ""
    return f"<{shape.kind}><radius>{text(shape.size)}</radius>{length}</{shape.kind}>"


def _solid(name: str, pose: str, shape: str, colour: ArrayLike, friction: float | None) -> str:
    """What is seen, and unless it has no `friction`, what collides."""
    placed = f"{pose}<geometry>{shape}</geometry>"
    paint = text(colour)
    material = f"<material><ambient>{paint}</ambient><diffuse>{paint}</diffuse></material>"
    visual = f'\n      <visual name="{name}_visual">{placed}{material}</visual>'
    if friction is None:
        return visual
    grip = f"<friction><ode><mu>{friction}</mu><mu2>{friction}</mu2></ode></friction>"
    return f'{visual}\n      <collision name="{name}">{placed}<surface>{grip}</surface></collision>'


def _pose(at: ArrayLike, turn: Rotation | None = None) -> str:
    quaternion = (0, 0, 0, 1) if turn is None else turn.as_quat()
    return f'<pose rotation_format="quat_xyzw">{text(at)} {text(quaternion)}</pose>'


def _window(world: World) -> str:
    """A view and a light. It has no controls, since the node steps the simulation."""
    x, y, _ = world.start
    z = world.start_ground
    return f"""
    <light name="sun" type="directional">
      <direction>0.35 0.45 -1</direction><visualize>false</visualize>
    </light>
    <gui>
      <plugin filename="MinimalScene" name="3D View">
        <gz-gui>
          <property key="state" type="string">docked</property>
          <property key="showTitleBar" type="bool">false</property>
        </gz-gui>
        <engine>ogre2</engine><scene>scene</scene>
        <ambient_light>0.4 0.4 0.4</ambient_light>
        <background_color>0.75 0.85 0.95</background_color>
        <camera_pose>{text([x - 1, y - 4.5, z + 2.8, 0, 0.42, 1.0])}</camera_pose>
      </plugin>
      <plugin filename="GzSceneManager" name="Scene">{_HIDDEN}</plugin>
      <plugin filename="InteractiveViewControl" name="Mouse">{_HIDDEN}</plugin>
    </gui>"""
