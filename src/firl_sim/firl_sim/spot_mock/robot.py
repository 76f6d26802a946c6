"""The MuJoCo robot in real time, under Spot's rules for power, posture and command expiry."""

import gc
import threading
import time
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from firl_core import spot
from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_pipeline.sim_config import SimConfig
from firl_policy.safety.dead_band import pace
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.sensing.snapshot import Snapshot
from firl_sim.simulator import Simulator
from firl_sim.spot_mock import local_map, perception
from firl_sim.spot_mock.faults import Faults
from firl_sim.worlds.world import World

SITTING_DROP = 0.38  # m; the physics keeps standing, and only what is reported sinks
ALTITUDE = 7.0  # m of the world's floor in the robot's frames, as after climbing two storeys
_MAX_DEBT = 0.2  # s of physics that are made up after a delay


class Walk(NamedTuple):
    """An accepted velocity command. Its times are this computer's."""

    received: float
    end: float
    twist: Array


class _Seen(NamedTuple):
    """One instant. `ground` is the height under the body, in the odometry's frame."""

    true: BodyState
    reported: BodyState
    ground: float
    joints: Array


class MockRobot:
    """Both of the mock's interfaces share it. Hold `lock` to change it."""

    def __init__(
        self,
        world: World,
        faults: Faults | None = None,
        seed: int = 0,
        sim: SimConfig | None = None,
    ) -> None:
        """`sim` gives the realism and the rest, but the sensors are always Spot's cameras."""
        self.world = world
        self.faults = faults or Faults()
        self.lock = threading.RLock()
        sim = sim or SimConfig()
        cameras = sim.sensor.model_copy(update={"kind": "spot"})
        self.simulator = Simulator(sim.model_copy(update={"sensor": cameras}), world, seed)
        if self.simulator.body.joint_names != spot.JOINT_NAMES:
            raise InputError(f"robot {sim.robot}: the mock needs model.spot_legs, as spot_rai has")
        self.mounts = {mount.child: mount for mount in self.simulator.sensors.transforms}
        self._delay = sim.imperfections.delay
        self.boxes = world.boxes  # what the sensors see; add a row for an obstacle that appears
        self.powered = self.standing = False
        self.tilt = np.zeros(2)  # the roll and the pitch of the latest command
        self.owner = ""  # of the lease
        self.lease_number = 0  # counts the times that it has changed hands
        self.walks: deque[Walk] = deque(maxlen=10_000)
        self.events: list[str] = []  # whatever changed the lease, the power or the posture
        self._walk = Walk(0.0, 0.0, np.zeros(3))
        self._started = time.time()
        self._halted = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._sunk = SITTING_DROP
        self.simulator.step()
        self._note_pose()
        self.depth_image("back")
        self.local_map()

    def __enter__(self) -> "MockRobot":
        gc.freeze()  # a full collection would stop the robot's reports for over 0.1 s
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._halted.set()
        self._thread.join()
        gc.unfreeze()

    @property
    def fallen(self) -> bool:
        """Whether it has a behaviour fault."""
        return self.faults.fallen or self.simulator.fell

    @property
    def settled(self) -> bool:
        """Whether it has finished standing up or sitting down."""
        return self._sunk == (0 if self.standing else SITTING_DROP)

    @property
    def joints(self) -> Array:
        """The legs' twelve angles."""
        return self._seen.joints

    def clock(self, local: float) -> float:
        """The robot's own time, at one of this computer's."""
        return local + self.faults.skew + self.faults.drift * (local - self._started)

    def give_lease(self, owner: str) -> None:
        """To anyone, whoever holds it, as the tablet can; or to nobody."""
        with self.lock:
            self.owner = owner
            self.lease_number = self.lease_number + 1
            self.events.append(f"lease: {owner or 'free'}" + " in mid-motion" * (not self.settled))
            self.stop()

    def power_on(self) -> None:
        """Turn the motors on."""
        self.powered = True
        self.events.append("power on")

    def pose_as(self, standing: bool, tilt: ArrayLike = (0.0, 0.0)) -> None:
        """Stand with this roll and pitch until another command comes, or sit."""
        if standing != self.standing:
            self.events.append("stand" if standing else "sit")
        self.standing = standing
        self.tilt = np.array(tilt)
        self.stop()

    def walk(self, twist: Array, lifetime: float, tilt: ArrayLike = (0.0, 0.0)) -> None:
        """Hold a twist until it expires. The simulated gait levels the body to walk."""
        self.tilt = np.array(tilt)
        now = time.time()
        self.standing, self._walk = True, Walk(now, now + lifetime, twist)
        self.walks.append(self._walk)
        if twist.any():
            self.simulator.start_movers()

    def stop(self) -> None:
        """End the command in force."""
        self._walk = self._walk._replace(end=0.0)

    def odometry(self) -> tuple[BodyState, float]:
        """The body as the robot reports it, and the ground's height; stamped by this computer."""
        _, body, ground, _ = self._seen
        shift = np.array([self.faults.jump, 0, ALTITUDE])
        twist = body.twist * (np.nan if "state" in self.faults.garbled else 1)
        return replace(body, position=body.position + shift, twist=twist), ground + ALTITUDE

    def to_odometry(self, pose: ArrayLike) -> Array:
        """Where a pose (x, y, yaw) in the world now lies in the odometry, which drifts."""
        seen = self._seen
        return se2.compose(seen.reported.pose, se2.between(seen.true.pose, pose))

    def depth_image(self, camera: str) -> tuple[float, Array]:
        """Its stamp and its pixels."""
        seen = self._seen
        image = perception.depth_image(self.simulator.sensors, camera, self._snapshot(seen))
        if self.faults.depth_fill is not None:
            image[:] = self.faults.depth_fill
        return seen.reported.stamp + self._delay, image

    def local_map(self) -> tuple[float, local_map.Layers]:
        """Its stamp, and the robot's own map."""
        seen = self._seen
        eyes = [self.mounts[camera].translation for camera in ("frontleft", "back")]
        boxes = np.vstack([self.world.boxes, self._snapshot(seen).boxes])
        ground = self.world.ground._replace(boxes=boxes)
        layers = local_map.survey(ground, seen.true, seen.reported, eyes)
        corner = layers.corner + [self.faults.jump, 0]
        return seen.reported.stamp, layers._replace(
            corner=corner, heights=layers.heights + ALTITUDE
        )

    def _snapshot(self, seen: _Seen) -> Snapshot:
        boxes = np.vstack([self.simulator.movers.boxes, self.boxes[len(self.world.boxes) :]])
        return Snapshot(seen.true.position, seen.true.orientation, seen.joints, boxes)

    def _run(self) -> None:
        due = time.monotonic()
        while not self._halted.wait(max(due - time.monotonic(), 0)):
            due = max(due + CONTROL_STEP, time.monotonic() - _MAX_DEBT)
            with self.lock:
                if self.faults.estopped or self.fallen:
                    self.powered = self.standing = False
                walk = self._walk
            live = self.standing and time.time() < walk.end
            moves = live and pace(walk.twist) >= self.faults.dead_band
            if self.standing or np.abs(self.simulator.state.twist).max() > 0.05:
                self.simulator.command(walk.twist * moves)
                self.simulator.tilt(*self.tilt.tolist())
                self.simulator.step()
            self._note_pose()

    def _note_pose(self) -> None:
        simulator = self.simulator
        rise = self.faults.rise * CONTROL_STEP * (1 if self.standing else -1)
        self._sunk = min(max(self._sunk - rise, 0), SITTING_DROP)
        true, reported = (
            replace(state, stamp=time.time(), position=state.position - [0, 0, self._sunk])
            for state in (simulator.state, simulator.odometry)
        )
        ground = float(reported.position[2] + self._sunk - simulator.body.standing_height)
        self._seen = _Seen(true, reported, ground, simulator.snapshot.joints)
