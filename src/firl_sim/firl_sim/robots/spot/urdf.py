"""Spot as a URDF, for RViz and Foxglove."""

from collections.abc import Iterator
from xml.sax.saxutils import quoteattr

from numpy.typing import ArrayLike

from firl_sim.links import BODY, LIMBS, Joint, Link, Shape, moments_of, text

_TOP_SPEED = 30.0  # rad/s; the format demands one, and the simulated motors have none


def build_urdf(body_frame: str = BODY.name) -> str:
    """The root link is named `body_frame`, so that it hangs from the odometry."""
    names = {link.name: link.name for _, link in LIMBS} | {BODY.name: body_frame}
    parts = [_link(BODY, body_frame)]
    for joint, link in LIMBS:
        parts += [_joint(joint, names[joint.parent], link.name), _link(link, link.name)]
    return f'<?xml version="1.0"?>\n<robot name="spot">{"".join(parts)}\n</robot>\n'


def _link(link: Link, name: str) -> str:
    moments = " ".join(f'{key}="{value}"' for key, value in moments_of(link.inertia).items())
    solids = ""
    for shape in link.shapes:
        paint = f'<material name="{shape.name}"><color rgba="{text(shape.colour)}"/></material>'
        for solid in _solids(shape):
            solids += f"\n    <visual>{solid}{paint}</visual>"
            solids += f"\n    <collision>{solid}</collision>" if shape.collides else ""
    return f"""
  <link name={quoteattr(name)}>
    <inertial>
      <origin xyz="{text(link.centre)}"/><mass value="{text(link.mass)}"/><inertia {moments}/>
    </inertial>{solids}
  </link>"""


def _solids(shape: Shape) -> Iterator[str]:
    """URDF has no capsule, so that is a cylinder between two spheres."""
    if shape.kind == "box":
        yield _placed(f'<box size="{text([2 * half for half in shape.size])}"/>', shape.at)
        return
    radius = f'radius="{text(shape.size)}"'
    yield _placed(f"<sphere {radius}/>", shape.at)
    if shape.to:
        yield _placed(f"<sphere {radius}/>", shape.to)
        cylinder = f'<cylinder {radius} length="{text(shape.length)}"/>'
        yield _placed(cylinder, shape.centre, shape.turn.as_euler("xyz"))


def _placed(solid: str, at: ArrayLike, angles: ArrayLike = (0, 0, 0)) -> str:
    return f'<origin xyz="{text(at)}" rpy="{text(angles)}"/><geometry>{solid}</geometry>'


def _joint(joint: Joint, parent: str, child: str) -> str:
    lower, upper = joint.limits
    return f"""
  <joint name="{joint.name}" type="revolute">
    <parent link={quoteattr(parent)}/><child link="{child}"/>
    <origin xyz="{text(joint.at)}"/><axis xyz="{text(joint.axis)}"/>
    <limit lower="{lower}" upper="{upper}" effort="{joint.torque}" velocity="{_TOP_SPEED}"/>
  </joint>"""
