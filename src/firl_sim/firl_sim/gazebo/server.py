"""Gazebo's server, stepped on request. It runs on Gazebo's Python, which has none of FiRL.

`python server.py` prints the version of gz-sim, or fails if that Python has none.
`python server.py DESCRIPTOR` serves the socket that `engine.Engine` holds the other end of.
"""

import array
import importlib
import importlib.util
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any

# By release, what the names of gz-sim's, gz-math's, gz-msgs' and gz-transport's modules end in.
_SUFFIXES = {10: ("", "", "", ""), 9: ("9", "8", "11", "14"), 8: ("8", "7", "10", "13")}
_POLL = 0.25  # wall s between looks at a renderer that is still starting


def load_bindings() -> SimpleNamespace:
    """The newest Gazebo that this Python has."""
    for version, (sim, math, msgs, transport) in _SUFFIXES.items():
        if importlib.util.find_spec(f"gz.sim{sim}"):
            modules = {
                "math": f"math{math}",  # first: gz.sim returns its types
                "sim": f"sim{sim}",
                "transport": f"transport{transport}",
                "image": f"msgs{msgs}.image_pb2",
                "scan": f"msgs{msgs}.laserscan_pb2",
                "contacts": f"msgs{msgs}.contacts_pb2",
            }
            loaded = {key: importlib.import_module(f"gz.{name}") for key, name in modules.items()}
            return SimpleNamespace(version=version, **loaded)
    raise ModuleNotFoundError("No module named 'gz.sim'")


class GazeboRobot:
    """The motors' PD loops, which run before every step of the physics."""

    def __init__(self, gz: SimpleNamespace, plan: SimpleNamespace) -> None:
        self._gz = gz
        self._plan = plan
        self._store: Any = None  # Gazebo's entities and their components
        self.targets = plan.angles
        self.push = [0.0, 0.0, 0.0]
        self._torques = [0.0] * 12

    def drive(self, _: Any, store: Any) -> None:
        """Gazebo's pre-update callback."""
        if self._store is None:
            self._pose(store)
            return
        plan = self._plan
        for k, (joint, target, limit) in enumerate(zip(self._joints, self.targets, plan.limits)):
            torque = plan.stiffness * (target - joint.position(store)[0])
            torque -= plan.damping * joint.velocity(store)[0]
            self._torques[k] = torque = min(max(torque, -limit), limit)
            joint.set_force(store, [torque])
        if any(self.push):
            self._body.add_world_force(store, self._gz.math.Vector3d(*self.push))

    def state(self) -> tuple[list[float], list[float], list[float]]:
        """Positions, velocities and torques, laid out as MuJoCo's are."""
        store = self._store
        pose = self._body.world_pose(store)
        at = pose.pos()
        turn = pose.rot()
        speed = self._body.world_linear_velocity(store)
        spin = turn.rotate_vector_reverse(self._body.world_angular_velocity(store))
        qpos = [at.x(), at.y(), at.z(), turn.w(), turn.x(), turn.y(), turn.z()]
        qvel = [speed.x(), speed.y(), speed.z(), spin.x(), spin.y(), spin.z()]
        qpos += [joint.position(store)[0] for joint in self._joints]
        qvel += [joint.velocity(store)[0] for joint in self._joints]
        return qpos, qvel, self._torques

    def _pose(self, store: Any) -> None:
        """SDF cannot give a joint's first angle."""
        sim = self._gz.sim
        plan = self._plan
        self._store = store
        model = sim.Model(sim.World(sim.world_entity(store)).model_by_name(store, plan.model))
        self._body = sim.Link(model.canonical_link(store))
        self._body.enable_velocity_checks(store, True)
        self._joints = [sim.Joint(model.joint_by_name(store, name)) for name in plan.joints]
        for joint, angle in zip(self._joints, plan.angles):
            joint.enable_position_check(store, True)
            joint.enable_velocity_check(store, True)
            joint.reset_position(store, [angle])


class GazeboSensors:
    """The latest that Gazebo's sensors have published. It renders in a thread of its own."""

    def __init__(self, gz: SimpleNamespace, plan: SimpleNamespace) -> None:
        self._node = gz.transport.Node()
        self._arrived = threading.Condition()
        self._latest: dict[str, Any] = dict.fromkeys(plan.sensors)
        self.touched = False
        kind = gz.scan.LaserScan if plan.lidar else gz.image.Image
        for topic in plan.sensors:
            self._node.subscribe(kind, topic, lambda message, t=topic: self._take(t, message))
        self._node.subscribe(gz.contacts.Contacts, plan.touch, self._feel)

    @property
    def started(self) -> bool:
        """Whether every sensor has published."""
        return all(message is not None for message in self._latest.values())

    def sweep(self, stamp: float, timeout: float | None = None) -> list[bytes] | None:
        """Each sensor's float32 ranges at this time; None if they do not come."""

        def complete() -> bool:
            stamps = (message and message.header.stamp for message in self._latest.values())
            return all(at and abs(at.sec + at.nsec / 1e9 - stamp) < 1e-6 for at in stamps)

        with self._arrived:
            if not self._arrived.wait_for(complete, timeout):
                return None
            return [_ranges(message) for message in self._latest.values()]

    def _take(self, topic: str, message: Any) -> None:
        with self._arrived:
            self._latest[topic] = message
            self._arrived.notify()

    def _feel(self, message: Any) -> None:
        self.touched |= len(message.contact) > 0


def _ranges(message: Any) -> bytes:
    return bytes(message.data if hasattr(message, "data") else array.array("f", message.ranges))


def serve(client: Connection, plan: SimpleNamespace) -> None:
    """Start, and then answer each (targets, push) with one control step."""
    gz = load_bindings()
    robot = GazeboRobot(gz, plan)
    senses = GazeboSensors(gz, plan)
    fixture = gz.sim.TestFixture(plan.world)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Gazebo's handlers would leave this loop waiting
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    fixture.on_pre_update(robot.drive)
    fixture.finalize()
    server = fixture.server()
    steps = 0
    sweep = None
    while sweep is None:  # the robot stands, since the renderer starts only while time passes
        timeout = None if senses.started else _POLL
        server.run(True, plan.sweep_steps, False)
        steps += plan.sweep_steps
        sweep = senses.sweep(steps * plan.step, timeout)
    if plan.lead_steps:
        server.run(True, plan.lead_steps, False)
        steps += plan.lead_steps
    if plan.window:
        subprocess.Popen(plan.window)
    while True:
        client.send((*robot.state(), senses.touched, sweep))
        robot.targets, robot.push = client.recv()
        server.run(True, plan.control_steps, False)
        steps += plan.control_steps
        sweep = None if steps % plan.sweep_steps else senses.sweep(steps * plan.step)


def _end_with(client: Connection, folder: str) -> None:
    """However the client ends, so does this process group, which holds the window too."""
    hang_up = select.poll()
    hang_up.register(client.fileno(), 0)
    hang_up.poll()
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    """Serve, or with no argument give the version."""
    if not sys.argv[1:]:
        print(load_bindings().version)
        return
    client = Connection(int(sys.argv[1]))
    try:
        plan = SimpleNamespace(**client.recv())
        watcher = threading.Thread(target=_end_with, args=(client, plan.folder), daemon=True)
        watcher.start()
        try:
            serve(client, plan)
        except (EOFError, ConnectionError):
            watcher.join()  # while the traceback holds Gazebo, whose destructor may crash
    except Exception:
        traceback.print_exc()
        os._exit(1)  # Gazebo's threads would hold up an orderly exit


if __name__ == "__main__":
    main()
