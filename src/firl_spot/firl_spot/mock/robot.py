"""The MuJoCo robot in real time, under Spot's rules for power, posture and command expiry."""

import gc
import threading
import time
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from firl_core import spot
from firl_core.state import BodyState
from firl_geometry.arrays import Array
from firl_policy.dead_band import pace
from firl_sim.config import SimConfig
from firl_sim.simulator import Simulator
from firl_sim.trot import CONTROL_STEP
from firl_sim.world import World
from firl_spot.mock import local_map, perception
from firl_spot.mock.faults import Faults

SITTING_DROP = 0.38  # m; the physics keeps standing, and only what is reported sinks
ALTITUDE = 7.0  # m of the world's floor in the robot's frames, as after climbing two storeys
_MAX_DEBT = 0.2  # s of physics that are made up after a delay


class Walk(NamedTuple):
    """An accepted velocity command. Its times are this computer's."""

    received: float
    end: float
    twist: Array


class MockRobot:
    """Both of the mock's interfaces share it. Hold `lock` to change it."""

    def __init__(self, world: World, faults: Faults | None = None, seed: int = 0) -> None:
        self.world, self.faults, self.lock = world, faults or Faults(), threading.RLock()
        self.simulator = Simulator(SimConfig(), world, seed)
        self.boxes = world.boxes  # what the sensors see; add a row for an obstacle that appears
        self.powered = self.standing = False
        self.owner = ""  # of the lease
        self.lease_number = 0  # counts the times that it has changed hands
        self.walks: deque[Walk] = deque(maxlen=10_000)
        self.events: list[str] = []  # whatever changed the lease, the power or the posture
        self._random, self._walk = np.random.default_rng(seed), Walk(0.0, 0.0, np.zeros(3))
        self._started, self._halted = time.time(), threading.Event()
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
        return self._seen[1]

    def clock(self, local: float) -> float:
        """The robot's own time, at one of this computer's."""
        return local + self.faults.skew + self.faults.drift * (local - self._started)

    def give_lease(self, owner: str) -> None:
        """To anyone, whoever holds it, as the tablet can; or to nobody."""
        with self.lock:
            self.owner, self.lease_number = owner, self.lease_number + 1
            self.events.append(f"lease: {owner or 'free'}" + " in mid-motion" * (not self.settled))
            self.stop()

    def power_on(self) -> None:
        """Turn the motors on."""
        self.powered = True
        self.events.append("power on")

    def pose_as(self, standing: bool) -> None:
        """Stand or sit."""
        self.standing = standing
        self.events.append("stand" if standing else "sit")
        self.stop()

    def walk(self, twist: Array, lifetime: float) -> None:
        """Hold a twist until it expires."""
        now = time.time()
        self.standing, self._walk = True, Walk(now, now + lifetime, twist)
        self.walks.append(self._walk)

    def stop(self) -> None:
        """End the command in force."""
        self._walk = self._walk._replace(end=0.0)

    def odometry(self) -> tuple[BodyState, float]:
        """The body as the robot reports it, and the ground's height; stamped by this computer."""
        body, ground = self._seen[0], self._ground
        shift = np.array([self.faults.jump, 0, ALTITUDE])
        twist = body.twist * (np.nan if "state" in self.faults.garbled else 1)
        return replace(body, position=body.position + shift, twist=twist), ground + ALTITUDE

    def depth_image(self, camera: str) -> tuple[float, Array]:
        """Its stamp and its pixels."""
        body, joints = self._seen
        image = perception.depth_image(camera, self.boxes, body, joints, self._random)
        if self.faults.depth_fill is not None:
            image[:] = self.faults.depth_fill
        return body.stamp, image

    def local_map(self) -> tuple[float, local_map.Layers]:
        """Its stamp, and the robot's own map."""
        body = self._seen[0]
        eyes = [perception.MOUNTS[camera].translation for camera in ("frontleft", "back")]
        layers = local_map.survey(self.world.ground._replace(boxes=self.boxes), body, eyes)
        corner = layers.corner + [self.faults.jump, 0]
        return body.stamp, layers._replace(corner=corner, heights=layers.heights + ALTITUDE)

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
                self.simulator.step()
            self._note_pose()

    def _note_pose(self) -> None:
        state = self.simulator.state
        self._ground = float(state.position[2] - spot.STAND_HEIGHT)
        rise = self.faults.rise * CONTROL_STEP * (1 if self.standing else -1)
        self._sunk = min(max(self._sunk - rise, 0), SITTING_DROP)
        position = state.position - [0, 0, self._sunk]
        body = replace(state, stamp=time.time(), position=position)
        self._seen = body, self.simulator.joints[0].copy()
