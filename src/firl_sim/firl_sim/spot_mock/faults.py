"""What can be made to go wrong with the mock. Change any of it while it runs."""

import math
from dataclasses import dataclass, field


@dataclass
class Faults:
    """A `source` is "state", "transforms", "grid" or a camera's name."""

    latency: float = 0.0  # s for a round trip, half of it each way
    loss: float = 0.0  # share of the requests that never arrive
    bandwidth: float = math.inf  # Mbit/s from the robot, for which all answers queue
    skew: float = 1000.0  # s by which the robot's clock is ahead
    drift: float = 0.0  # s that it gains each second
    dead_band: float = 0.0  # m/s and rad/s, below which the robot does not move
    link_down: bool = False
    estopped: bool = False
    fallen: bool = False
    unsafe_to_sit: bool = False  # the robot's own verdict on the ground
    greyscale: bool = False  # spot_ros2 then gets no image at all while it asks for colour
    rise: float = 0.5  # m/s at which the body stands up and sits down
    software: tuple[int, int] = (5, 0)
    battery: float = 80.0  # per cent
    jump: float = 0.0  # m that are added to the reported x
    run_length: bool = True  # the grids' encoding; newer robots send them raw
    depth_fill: int | None = None  # every pixel of every depth image
    stopped: set[str] = field(default_factory=set)  # sources that give nothing new
    garbled: set[str] = field(default_factory=set)  # sources whose numbers are NaN
