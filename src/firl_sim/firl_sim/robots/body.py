"""What the simulator asks of a robot, whatever its legs, its gait and its physics."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import mujoco

from firl_core.state import Transform
from firl_core.swing import Swing
from firl_geometry.arrays import Array
from firl_sim.sensing.snapshot import Snapshot


class Body(ABC):
    """One robot in one world. `qpos` and `qvel` are MuJoCo's, and begin with the free joint."""

    qpos: Array
    qvel: Array
    push: Array  # on the trunk, world frame, N
    joint_names: tuple[str, ...]
    kerb: float  # m above the highest foot; legs may touch what is lower
    standing_height: float  # of the body frame, m

    @abstractmethod
    def walk(self, twist: Array, tilt: Array) -> None:
        """Follow (vx, vy, wz) and (roll, pitch) for one control step."""

    def set_swing(self, swing: Swing) -> None:  # noqa: B027 (most gaits have one height)
        """Lift the feet this high from now on, if the gait can."""

    @abstractmethod
    def accepted(self, twist: Array, speed_scale: float) -> Array:
        """What the gait makes of a command, with this share of its top speeds."""

    @abstractmethod
    def give_way(self, commanded: bool) -> None:
        """Do not push back against a mover."""

    @abstractmethod
    def place_movers(self, boxes: Array) -> None:
        """Put the world's movers where these upright rows of a box table are."""

    @abstractmethod
    def motion(self) -> tuple[Array, bool]:
        """The level twist, and whether the robot has fallen."""

    @abstractmethod
    def snapshot(self, position: Array, orientation: Array, boxes: Array) -> Snapshot:
        """Its solids now. The arguments are those of `Snapshot`."""

    @abstractmethod
    def drawn_model(self) -> mujoco.MjModel:
        """The robot and its world, for a picture."""

    @abstractmethod
    def urdf(self, body_frame: str) -> str:
        """For RViz and Foxglove."""

    @abstractmethod
    def link_transforms(self, stamp: float, body_frame: str) -> Iterable[Transform]:
        """Each moving link of `urdf` in its parent."""

    @property
    @abstractmethod
    def joints(self) -> tuple[Array, Array, Array]:
        """Angles, speeds and torques, in the order of `joint_names`."""

    @property
    @abstractmethod
    def power(self) -> float:
        """Mechanical power of the motors, W. Braking costs as much as driving."""

    @property
    @abstractmethod
    def touching(self) -> bool:
        """Whether the trunk is in contact with anything but a mover."""

    @property
    @abstractmethod
    def footing(self) -> float:
        """The height of the highest foothold."""
