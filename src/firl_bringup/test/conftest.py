"""A second body, which shares no code with the simulated Spot: a rover on four ball wheels."""

import itertools
import re
import time
from contextlib import closing
from pathlib import Path

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_bringup.graph import SPOT_NAMESPACE, STAGES
from firl_core.messages import decode_command
from firl_core.robot import RobotConfig
from firl_core.sensors.clouds import seconds
from firl_core.state import BodyState, Cloud, Transform
from firl_ros.clock_sync import ClockSync

MANUAL = Path(__file__).resolve().parents[3] / "docs/other-robots.md"
RADIUS = 0.08
LIDAR = np.array([0.0, 0.0, 0.4])
WHEELS = np.array(list(itertools.product((0.2, -0.2), (0.1, -0.1))))
STEP = 0.02
SUBSTEPS = 4
SWEEP_STEPS = 5
RAYS = 5000
FORWARD = 0.4
BACKWARD = 0.9
COMMAND_LIFETIME = 0.3


def block(near, far, right, left, top, slope=0.0):
    """Its top rises from the near edge at this angle."""
    return f"""
<frame pos="{near} {(right + left) / 2} {top}" euler="0 {-np.degrees(slope)} 0">
  <geom type="box" pos="{(far - near) / 2} 0 -1" size="{(far - near) / 2} {(left - right) / 2} 1"/>
</frame>"""


def build_model(blocks):
    wheels = "".join(
        f'<body pos="{x} {y} 0"><joint name="{k}" type="ball" armature="0.005"/>'
        f'<geom size="{RADIUS}" mass="0.5"/></body>'
        for k, (x, y) in enumerate(WHEELS)
    )
    motors = "".join(
        f'<velocity jointinparent="{k}" gear="{axis}" kv="1" forcerange="-3 3"/>'
        for k in range(len(WHEELS))
        for axis in ("1 0 0", "0 1 0", "0 0 1")
    )
    return mujoco.MjModel.from_xml_string(f"""
<mujoco>
  <option timestep="{STEP / SUBSTEPS}" cone="elliptic"/>
  <default>
    <geom contype="0" conaffinity="1"/>
    <default class="rover"><geom contype="1" conaffinity="0"/></default>
  </default>
  <worldbody>
    {"".join(block(*row) for row in blocks)}
    <body pos="0 0 {RADIUS}" childclass="rover">
      <freejoint/>
      <geom name="chassis" type="box" size="0.28 0.18 0.03" pos="0 0 0.04" mass="8"/>
      {wheels}
    </body>
  </worldbody>
  <actuator>{motors}</actuator>
  <sensor><contact geom1="chassis" data="found"/></sensor>
</mujoco>""")


class Rover:
    """Twists go to its motors. Only odometry and a dome lidar's returns come back."""

    mount = Transform(0.0, "base_link", "lidar", LIDAR, np.array([0.0, 0.0, 0.0, 1.0]))

    def __init__(self, blocks, seed=0):
        self.model = build_model(blocks)
        self.data = mujoco.MjData(self.model)
        self.random = np.random.default_rng(seed)
        self.steps = 0
        self.expiry = 0.0
        self.collided = False
        self.track = []  # x, y, z and the speed ahead

    @property
    def time(self):
        return round(1 + self.steps * STEP, 9)

    @property
    def turn(self):
        return Rotation.from_quat(self.data.qpos[[4, 5, 6, 3]])

    @property
    def twist(self):
        return np.array([*self.turn.inv().apply(self.data.qvel[:3])[:2], self.data.qvel[5]])

    def command(self, twist):
        vx = np.clip(twist[0], -BACKWARD, FORWARD)
        vy = twist[1]
        wz = twist[2]
        ahead = vx - wz * WHEELS[:, 1]
        left = vy + wz * WHEELS[:, 0]
        self.data.ctrl[:] = np.column_stack([-left, ahead, 0 * left]).ravel() / RADIUS
        self.expiry = self.time + COMMAND_LIFETIME

    def step(self):
        if self.time >= self.expiry:
            self.data.ctrl[:] = 0
        mujoco.mj_step(self.model, self.data, SUBSTEPS)
        self.steps += 1
        self.collided |= bool(self.data.sensordata[0])
        self.track.append([*self.data.qpos[:3], self.twist[0]])

    def sense(self):
        """The odometry, its transform, and ten times a second a cloud."""
        pose = self.data.qpos[:3].copy(), self.turn.as_quat()
        state = BodyState(self.time, *pose, self.twist + self.random.normal(0, 0.01, 3))
        clouds = [] if self.steps % SWEEP_STEPS else [self.sweep()]
        return state, Transform(self.time, "odom_combined", "base_link", *pose), clouds

    def sweep(self):
        azimuth, reach = self.random.uniform([-np.pi, 0.15], [np.pi, 3.0], (RAYS, 2)).T
        drop = np.where(np.arange(RAYS) % 5, 0.48, self.random.uniform(-0.3, 0.48, RAYS))
        rays = np.column_stack([reach * np.cos(azimuth), reach * np.sin(azimuth), -drop])
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        origin = self.data.qpos[:3] + self.turn.apply(LIDAR)
        turned = self.turn.apply(rays).ravel()
        hits = np.empty(RAYS, np.int32)
        ranges = np.empty(RAYS)
        mujoco.mj_multiRay(
            self.model, self.data, origin, turned, None, True, -1, hits, ranges, None, RAYS, 10.0
        )
        points = rays * (ranges + self.random.normal(0, 0.01, RAYS))[:, None]
        return Cloud(self.time, "lidar", points[hits >= 0].astype(np.float32))


@pytest.fixture(scope="session")
def build_rover():
    return Rover


@pytest.fixture(scope="session")
def rover_file(tmp_path_factory):
    """The manual's own example."""
    path = tmp_path_factory.mktemp("rover") / "rover.yaml"
    path.write_text(re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    return path


@pytest.fixture
def drive_over_ros(ros_domain):
    """Be the rover's driver, on the topics of its file, and send the running stack one goal."""
    pytest.importorskip("rclpy")
    from geometry_msgs.msg import TwistStamped
    from nav_msgs.msg import Odometry
    from rosgraph_msgs.msg import Clock
    from sensor_msgs.msg import PointCloud2

    from firl_ros import conversions, topics
    from firl_ros.client import Operator

    def run(goal, is_alive):
        rover = Rover([(-9, 9, -9, 9, 0)])
        pacer = ClockSync([node.name for node in STAGES], STEP, 5)
        frames = RobotConfig(odom_frame="odom_combined", body_frame="base_link")
        deadline = time.monotonic() + 600
        errand = None
        with closing(Operator(SPOT_NAMESPACE)) as operator:
            odometry, points, tf, tf_static, clock = (
                operator.node.create_publisher(kind, name, qos)
                for name, kind, qos in (
                    ("/base/odom", Odometry, 5),
                    ("/lidar/points", PointCloud2, 5),
                    *(topics.TF, topics.TF_STATIC, topics.CLOCK),
                )
            )
            tf_static.publish(conversions.encode_transforms([rover.mount]))
            twists = topics.Topic("/base/cmd_vel", TwistStamped, topics.reliable(1))
            operator.subscribe(twists, lambda sent: rover.command(decode_command(sent, 0.0).twist))
            operator.subscribe(
                topics.HEARTBEAT, lambda m: pacer.on_heartbeat(m.node, seconds(m.stamp))
            )
            while not (errand and errand.result):
                assert is_alive() and time.monotonic() < deadline
                if operator.wait(lambda: pacer.may_step(rover.time, time.monotonic()), 0.005):
                    rover.step()
                    state, pose, clouds = rover.sense()
                    tf.publish(conversions.encode_transforms([pose]))
                    odometry.publish(conversions.encode_odometry(state, frames, False))
                    for cloud in clouds:
                        points.publish(conversions.encode_cloud(cloud))
                clock.publish(Clock(clock=conversions.encode_time(rover.time)))
                if errand is None and rover.time > 2 and operator.connected:
                    errand = operator.send(conversions.encode_pose(0.0, "odom_combined", goal))
        assert errand.code == "", errand.result.error_msg
        assert np.linalg.norm(rover.data.qpos[:2] - goal[:2]) < 0.1
        return np.array(rover.track)

    return run
