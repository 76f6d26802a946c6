"""A site's topics: sweeps and first guesses in, and the localiser's report and transform out."""

from typing import Any, Protocol

from geometry_msgs.msg import PoseWithCovarianceStamped
from std_msgs.msg import String

from firl_core.goal import Goal
from firl_core.messages import decode_pose
from firl_core.sensors.clouds import decode_cloud
from firl_core.site import SITE_FRAME, Fix, FixState
from firl_core.state import Cloud, Transform
from firl_core.transforms import TransformBuffer
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_ros import topics
from firl_ros.conversions import encode_cloud, encode_pose, encode_transforms
from firl_ros.fixes import decode_fix, encode_fix
from firl_ros.stage import Health, StageNode

_REPORT_PERIOD = 0.2  # s
_MOST_POINTS = 200_000  # that a viewer is sent
START_AT = topics.Topic("site/start_at", String, topics.reliable(5))
SITE_VIZ = topics.SWEEP._replace(name="site/points", qos=topics.latched(1))


class Site(Protocol):
    """See `firl_site.active_site.ActiveSite`."""

    fix: Fix
    link: Transform | None

    @property
    def problem(self) -> str: ...
    def add_sweep(self, sweep: Cloud) -> None: ...
    def guess(self, pose: Array, z: float | None = None) -> None: ...
    def start_at(self, name: str) -> None: ...


class SiteServer:
    """`points` (n, 3) are the site's, for a viewer."""

    def __init__(self, node: StageNode, site: Site, points: Array) -> None:
        self._node = node
        self._site = site
        self._told = ""
        self._link: Transform | None = None
        self._reports = node.publisher(topics.LOCALISATION)
        self._links = node.publisher(topics.TF)
        some = points[:: len(points) // _MOST_POINTS + 1].astype("f4")
        node.publisher(SITE_VIZ).publish(encode_cloud(Cloud(0.0, SITE_FRAME, some)))
        node.subscribe(topics.SWEEP, lambda message: site.add_sweep(decode_cloud(message)))
        node.subscribe(topics.INITIAL_POSE, self._take_guess)
        node.subscribe(START_AT, lambda message: site.start_at(message.data))
        node.add_timer(_REPORT_PERIOD, self._report)

    def health(self) -> Health | None:
        """A warning while the robot is not localised, or site.yaml is wrong."""
        problem = self._site.problem if self._site.fix.good else self._site.fix.message
        return Health.warning(problem) if problem else None

    def _take_guess(self, message: Any) -> None:
        frame = message.header.frame_id.lstrip("/") or SITE_FRAME
        if frame != SITE_FRAME:
            raise InputError(f"refused an initial pose in '{frame}': it must be in '{SITE_FRAME}'")
        guess = Goal(frame, *decode_pose(message.pose.pose))
        self._site.guess(*guess.locate(TransformBuffer(), frame))

    def _report(self) -> None:
        site = self._site
        self._reports.publish(encode_fix(site.fix))
        if site.link is not self._link and site.link is not None:
            self._link = site.link
            self._links.publish(encode_transforms([site.link]))
        if site.fix.message != self._told:
            self._told = site.fix.message
            self._node.get_logger().info(self._told)


def announce_start(node: StageNode, pose: Array, z: float) -> None:
    """For a simulator: offer its start as the first guess, until the localiser has one."""
    message = PoseWithCovarianceStamped()
    stamped = encode_pose(0.0, SITE_FRAME, pose, z)
    message.header = stamped.header
    message.pose.pose = stamped.pose
    guesses = node.publisher(topics.INITIAL_POSE)
    taken = False

    def take_report(report: Any) -> None:
        nonlocal taken
        taken = taken or decode_fix(report).state is not FixState.WAITING
        if not taken:
            guesses.publish(message)

    node.subscribe(topics.LOCALISATION, take_report)
