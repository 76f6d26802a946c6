"""A site's topics: sweeps and first guesses in, and the localiser's report and transform out."""

from typing import Any

from std_msgs.msg import String

from firl_core.goal import Goal
from firl_core.messages import decode_pose
from firl_core.sensors.clouds import decode_cloud
from firl_core.site import SITE_FRAME
from firl_core.state import Cloud, Transform
from firl_core.transforms import TransformBuffer
from firl_geometry.errors import InputError
from firl_ros import topics
from firl_ros.config import RosConfig
from firl_ros.conversions import encode_cloud, encode_transforms
from firl_ros.fixes import encode_fix
from firl_ros.stage import Health, StageNode
from firl_site.active_site import ActiveSite
from firl_site.warm_up import warm_up_site

_REPORT_PERIOD = 0.2  # s
_MOST_POINTS = 200_000  # that a viewer is sent
START_AT = topics.Topic("site/start_at", String, topics.reliable(5))
SITE_VIZ = topics.SWEEP._replace(name="site/points", qos=topics.latched(1))


class SiteServer:
    """Loads the node's `site`, for its executive."""

    def __init__(self, node: StageNode, transforms: TransformBuffer) -> None:
        config = node.config
        self._node = node
        self.site = site = ActiveSite(config.site, config.cost, config, transforms)
        self._told = ""
        self._link: Transform | None = None
        self._reports = node.publisher(topics.LOCALISATION)
        self._links = node.publisher(topics.TF)
        points = site.survey.points
        some = points[:: len(points) // _MOST_POINTS + 1].astype("f4")
        node.publisher(SITE_VIZ).publish(encode_cloud(Cloud(0.0, SITE_FRAME, some)))
        node.subscribe(topics.SWEEP, lambda message: site.add_sweep(decode_cloud(message)))
        node.subscribe(topics.INITIAL_POSE, self._take_guess)
        node.subscribe(START_AT, lambda message: site.start_at(message.data))
        node.add_timer(_REPORT_PERIOD, self._report)

    @staticmethod
    def warm_up(config: RosConfig) -> None:
        """Check the site, if there is one, and compile what it needs."""
        if config.site.folder:
            warm_up_site(config.site, config.robot)

    def health(self) -> Health | None:
        """A warning while the robot is not localised, or site.yaml is wrong."""
        problem = self.site.problem if self.site.fix.good else self.site.fix.message
        return Health.warning(problem) if problem else None

    def _take_guess(self, message: Any) -> None:
        frame = message.header.frame_id.lstrip("/") or SITE_FRAME
        if frame != SITE_FRAME:
            raise InputError(f"refused an initial pose in '{frame}': it must be in '{SITE_FRAME}'")
        guess = Goal(frame, *decode_pose(message.pose.pose))
        self.site.guess(*guess.locate(TransformBuffer(), frame))

    def _report(self) -> None:
        site = self.site
        self._reports.publish(encode_fix(site.fix))
        if site.link is not self._link and site.link is not None:
            self._link = site.link
            self._links.publish(encode_transforms([site.link]))
        if site.fix.message != self._told:
            self._told = site.fix.message
            self._node.get_logger().info(self._told)
