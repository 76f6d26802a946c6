"""All that Nav2's clients find in their namespace."""

from typing import Any

from geometry_msgs.msg import Pose, PoseWithCovarianceStamped
from nav2_msgs.srv import ManageLifecycleNodes

from firl_core.transforms import TransformBuffer
from firl_nav.executive import Executive
from firl_nav.ros.nav2.actions import Nav2Actions
from firl_nav.ros.preview_server import PreviewServer
from firl_ros import topics
from firl_ros.nav2_fixed_answers import FixedAnswers
from firl_ros.stage import StageNode

_POSE_PERIOD = 1.0  # s
_Command = ManageLifecycleNodes.Request
_STOPPING = (_Command.PAUSE, _Command.RESET, _Command.SHUTDOWN)


class Nav2Interface:
    """`namespace` is absolute. Call `actions.tick` straight after each update of the executive."""

    def __init__(
        self,
        node: StageNode,
        executive: Executive,
        transforms: TransformBuffer,
        previews: PreviewServer,
        namespace: str,
    ) -> None:
        prefix = namespace.rstrip("/") + "/"
        self._node = node
        self._executive = executive
        self.actions = Nav2Actions(node, executive, transforms, previews, prefix)
        amcl_pose = topics.Topic(f"{prefix}amcl_pose", PoseWithCovarianceStamped, topics.latched(1))
        self._poses = node.publisher(amcl_pose)
        self._guesses = node.publisher(topics.INITIAL_POSE)
        node.subscribe(topics.INITIAL_POSE._replace(name=f"{prefix}initialpose"), self._on_guess)
        node.add_timer(_POSE_PERIOD, self._publish_pose)
        for manager in ("navigation", "localization"):
            name = f"{prefix}lifecycle_manager_{manager}/manage_nodes"
            node.create_service(ManageLifecycleNodes, name, self._manage)
        self._fixed_answers = FixedAnswers(node.context, namespace)

    def close(self) -> None:
        """Leave the graph."""
        self._fixed_answers.close()

    def _publish_pose(self) -> None:
        """Clients take the first one to mean that all is ready."""
        if self._executive.field is not None and (here := self.actions.frame.here()) is not None:
            message = PoseWithCovarianceStamped(header=here.header)
            message.pose.pose = here.pose
            self._poses.publish(message)

    def _on_guess(self, message: PoseWithCovarianceStamped) -> None:
        """A script that has set no pose sends the origin, with no stamp."""
        stamp = message.header.stamp
        if message.pose.pose != Pose() or stamp.sec or stamp.nanosec:
            self._guesses.publish(message)

    def _manage(self, request: Any, response: Any) -> Any:
        """FiRL's nodes belong to their launcher, so a client can stop only its goal."""
        if request.command in _STOPPING:
            self._node.guarded(self.actions.stop)()
        response.success = True
        return response
