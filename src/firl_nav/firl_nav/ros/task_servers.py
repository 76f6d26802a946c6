"""The planner node's servers for missions, previews and Nav2's clients."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from firl_core.transforms import TransformBuffer
from firl_geometry.errors import InputError
from firl_nav.executive import Executive
from firl_nav.ros.mission_server import MissionServer
from firl_nav.ros.preview_server import PreviewServer
from firl_ros.stage import StageNode

if TYPE_CHECKING:
    from firl_nav.ros.nav2.interface import Nav2Interface


class TaskServers:
    """Call `tick` straight after each update of the executive, and at each of its ticks."""

    def __init__(self, node: StageNode, executive: Executive, transforms: TransformBuffer) -> None:
        self.missions = MissionServer(node, executive)
        self._previews = PreviewServer(node, executive)
        self._nav2: Nav2Interface | None = None
        if namespace := _nav2_namespace(node):
            from firl_nav.ros.nav2 import interface

            self._nav2 = interface.Nav2Interface(
                node, executive, transforms, self._previews, namespace
            )

    def tick(self) -> None:
        """Go on to the next step, the next waypoint or the next preview."""
        self.missions.tick()
        if self._nav2 is not None:
            self._nav2.actions.tick()
        self._previews.tick()

    def reset(self) -> None:
        """The clock has jumped."""
        self._previews.reset()

    def close(self) -> None:
        """Before the node is destroyed."""
        if self._nav2 is not None:
            self._nav2.close()
            self._nav2 = None


def _nav2_namespace(node: StageNode) -> str:
    """Absolute; empty if nothing is offered."""
    name: str = node.config.nav2.namespace
    if not name:
        return ""
    if find_spec("nav2_msgs") is None:
        node.get_logger().info("Nav2's actions are not offered: there is no nav2_msgs")
        return ""
    own = node.get_namespace()
    name = name if name.startswith("/") else f"{own.rstrip('/')}/{name}"
    if name == own:
        raise InputError(f"nav2.namespace is {own}, where navigate_to_pose has FiRL's own type")
    node.get_logger().info(f"Nav2's clients are served in the namespace {name}")
    return name
