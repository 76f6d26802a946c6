"""Every topic's name, type and quality of service. Relative names lie in the node's namespace."""

from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Pose, PoseStamped, PoseWithCovarianceStamped, Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid, Odometry, Path
from rcl_interfaces.msg import ParameterEvent
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState, JointState, PointCloud2
from std_msgs.msg import Empty, String, UInt8
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from firl_core.messages import GOAL_TOPIC, OUTCOME_TOPIC, STOREY_GOAL_TOPIC
from firl_core.robot import ADJUSTABLE
from firl_msgs import msg
from firl_ros.config import RosConfig

ACTION = "navigate_to_pose"
ESTOP_SERVICE = "estop"
ARM_SERVICE = "spot/arm"
DISARM_SERVICE = "spot/disarm"
REMEMBER_SERVICE = "views/remember"
GO_TO_SERVICE = "views/go_to"
STOP_SERVICE = "views/stop"
CANCEL_SERVICE = "navigation/cancel"
PREVIEW_SERVICE = "planner/preview"
ADD_PLACE_SERVICE = "places/add"
MISSION_RUN_SERVICE = "mission/run"
MISSION_PAUSE_SERVICE = "mission/pause"
MISSION_RESUME_SERVICE = "mission/resume"
MISSION_CANCEL_SERVICE = "mission/cancel"
# in a replay, in the place of `cmd_vel`
RECORDED = "recorded/twist"
WITHHELD = "guard/twist"


class Topic(NamedTuple):
    """The arguments of a publisher or a subscription."""

    name: str
    kind: Any
    qos: QoSProfile


def reliable(depth: int) -> QoSProfile:
    """What publishers offer, since it matches every subscriber."""
    return QoSProfile(depth=depth)


def sensor(depth: int) -> QoSProfile:
    """How a driver is heard: it matches every publisher, and skips what was latched long ago."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def latched(depth: int) -> QoSProfile:
    """Kept for those who join later."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


TF = Topic("/tf", TFMessage, reliable(100))
TF_STATIC = Topic("/tf_static", TFMessage, latched(100))
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, reliable(20))
HEARTBEAT = Topic("heartbeat", msg.Heartbeat, reliable(50))
GOALS = (
    Topic("goal_pose", PoseStamped, reliable(5)),
    Topic("move_base_simple/goal", PoseStamped, reliable(5)),
)

TERRAIN_MAP = Topic("terrain/map", msg.TerrainMap, latched(1))
MOVERS = Topic("terrain/movers", msg.Movers, reliable(1))
FIELD = Topic("cost/field", msg.CostField, latched(1))
LOCAL_FIELD = Topic("cost/local_field", msg.CostField, latched(1))
ENVELOPE = Topic("envelope/estimate", msg.Envelope, latched(1))
PATH = Topic("planner/timed_path", msg.TimedPath, reliable(10))
# Said once each, perhaps before DDS has introduced the planner to the recorder.
ACTIVE_GOAL = Topic(GOAL_TOPIC, PoseStamped, latched(10))
STOREY_GOAL = Topic(STOREY_GOAL_TOPIC, PoseStamped, latched(10))
OUTCOME = Topic(OUTCOME_TOPIC, KeyValue, latched(10))
TILT = Topic("planner/tilt", Pose, reliable(1))  # a request to the guard
NAVIGATION_STATUS = Topic("navigation/status", msg.NavigationStatus, latched(10))
POLICY_TWIST = Topic("policy/twist", TwistStamped, reliable(1))
SWING = Topic("policy/swing_height", UInt8, reliable(1))
VIEW_PATH = Topic("views/timed_path", msg.TimedPath, reliable(10))
VIEW_STATUS = Topic("views/status", KeyValue, latched(1))
GUARD_STATUS = Topic("guard/status", msg.GuardStatus, latched(10))
SETTINGS_CHANGES = Topic("settings/changes", ParameterEvent, latched(len(ADJUSTABLE)))
MISSION_STATUS = Topic("mission/status", msg.MissionStatus, latched(1))
MISSION_STEPS = Topic("mission/steps", msg.MissionStep, latched(100))
SWEEP = Topic("terrain/sweep", PointCloud2, reliable(1))  # recent returns, for the localiser
LOCALISATION = Topic("site/localisation", msg.Localisation, latched(1))
INITIAL_POSE = Topic("initialpose", PoseWithCovarianceStamped, reliable(5))

BODY_POSE = Topic("body_pose", Pose, reliable(1))  # the tilt of a standing body
TELEOP = Topic("teleop", Twist, sensor(1))
OPERATOR = Topic("operator/heartbeat", Empty, sensor(1))
PERMIT = Topic("spot/permit", DiagnosticStatus, reliable(10))
BATTERY = Topic("spot/battery", BatteryState, reliable(1))

TERRAIN_VIZ = Topic("terrain/points", PointCloud2, reliable(1))
MOVERS_VIZ = Topic("terrain/mover_markers", MarkerArray, reliable(1))
COST_VIZ = Topic("cost/grid", OccupancyGrid, latched(1))
GROUND_VIEW = Topic("cost/ground", msg.TerrainMap, reliable(1))
OBSTRUCTION = Topic("planner/obstruction", Marker, latched(1))
ENVELOPE_VIZ = Topic("envelope/marker", Marker, reliable(1))
PATH_VIZ = Topic("planner/path", Path, reliable(1))

CLOCK = Topic("/clock", Clock, reliable(1))
JOINT_STATES = Topic("joint_states", JointState, reliable(1))
ROBOT_DESCRIPTION = Topic("robot_description", String, latched(1))
SIM_STATUS = Topic("sim/status", msg.SimStatus, reliable(10))
SIM_GROUND = Topic("sim/ground", msg.Grid, latched(1))


def cmd_vel(config: RosConfig, depth: int = 1) -> Topic:
    """The guard's output."""
    kind = TwistStamped if config.enable_stamped_cmd_vel else Twist
    return Topic(config.cmd_vel_topic, kind, reliable(depth))


def odometry(config: RosConfig, qos: QoSProfile) -> Topic:
    """The robot's odometry."""
    return Topic(config.inputs.odometry, Odometry, qos)
