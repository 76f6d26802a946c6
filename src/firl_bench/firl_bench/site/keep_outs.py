"""Tries at a keep-out: by teleop, by a goal inside it, and by a goal behind it."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from firl_bench.site.patrol import on_site
from firl_bench.trial_log import Result
from firl_core.io.site_file import add_zone
from firl_core.site import Zone
from firl_core.state import Command
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_pipeline.config import FirlConfig
from firl_sim.sim_run import SimRun
from firl_sim.worlds.mesh import save_site
from firl_sim.worlds.world import Block, World

KINDS = ("teleop", "goal inside", "goal behind")
_CENTRE = np.array([2.6, 0.0])
_FIRST_STEP = np.array([0.5, 0.0, 0.0])
_TELEOP_STEPS = 300
_WALLS = ((-1.6, 0, 0.1, 6), (6.6, 0, 0.1, 6), (-1.6, 3, 8.3, 0.1), (-1.6, -3, 8.3, 0.1))
ROOM = World(
    goal=(5.3, 0, 0),
    pieces=tuple(Block(at=(x, y), length=long, width=wide, top=2) for x, y, long, wide in _WALLS),
)
_OUTLINE = np.array([(x, y, 0) for x in np.linspace(-1, 1, 23) for y in np.linspace(-1, 1, 11)])


def try_keep_out(config: FirlConfig, seed: int) -> Result:
    """A random convex polygon. `gap_m` is the least from the true footprint, negative inside."""
    random = np.random.default_rng(seed)
    angles = np.sort((np.arange(5) + random.random(5) * 0.8) * math.tau / 5)
    corners = _CENTRE + random.uniform(0.4, 1.1, 2) * np.column_stack(
        [np.cos(angles), np.sin(angles)]
    )
    kind = KINDS[seed % len(KINDS)]
    with TemporaryDirectory() as scratch:
        save_site(ROOM, config, Path(scratch))
        add_zone(Path(scratch), Zone(type="keep_out", polygon=corners.tolist(), z=0))
        goal = np.append(corners.mean(axis=0), 0.0) if kind == "goal inside" else None
        run = SimRun(on_site(config, Path(scratch)), ROOM, seed, goal)
        outcome = _drive_at(run, random) if kind == "teleop" else run.run(time_limit=60).outcome
    motion = np.array(run.trace.motion)
    w, x, y, z = motion[:, 4:8].T
    yaws = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    body = _OUTLINE * [config.robot.length / 2, config.robot.width / 2, 0]
    points = se2.compose(np.column_stack([motion[:, 1:3], yaws])[:, None], body)[..., :2]
    return {"kind": kind, "outcome": outcome, "gap_m": float(_outside(corners, points).min())}


def _drive_at(run: SimRun, random: np.random.Generator) -> str:
    """The stick is held at full speed towards the zone, while the robot turns."""
    run.aim(_FIRST_STEP)
    run.run()  # which looks at the blind ground round the start, as teleop does not
    turn = random.uniform(-0.5, 0.5)
    for _ in range(_TELEOP_STEPS):
        towards = se2.between(run.simulator.state.pose, [*_CENTRE, 0.0])[:2]
        twist = np.append(towards / np.linalg.norm(towards), turn)
        run.stack.guard.teleop = Command(run.simulator.time, twist)
        run.step()
    return run.trace.guard_outputs[-1].reason or "still moving"


def _outside(corners: Array, points: Array) -> Array:
    """At most the metres to a convex polygon, whose corners go anticlockwise."""
    sides = np.roll(corners, -1, axis=0) - corners
    normals = sides[:, ::-1] * [1, -1] / np.linalg.norm(sides, axis=1, keepdims=True)
    return np.asarray((points @ normals.T - (corners * normals).sum(axis=1)).max(axis=-1))
