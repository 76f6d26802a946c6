"""Steps and ramps across a corridor, which a robot must take or refuse by its settings."""

import math
from collections.abc import Sequence
from functools import partial

from firl_bench.robots.walks import config_for, harm, walk
from firl_bench.trial_log import TrialLog
from firl_bench.walking.buildings import REFUSALS
from firl_sim.worlds.world import Block, Ramp, World
from firl_tools.tables import markdown

WITHIN = 0.6  # of `robot.step_height` or `robot.max_slope`
BEYOND = 1.7
_WIDTH = 2.6  # m, of the corridor
_END = 1.3  # m behind the start, and beyond the goal
_RUN_UP = 1.5
_RAMP = 1.5


def corridor(rise: float, length: float, upward: bool) -> World:
    """Closed all round, with a ramp of this `length` across it; or with a step, if that is 0."""
    edge = _RUN_UP + length
    far = edge + _RUN_UP
    top = rise + 2.5
    pieces: list[Block | Ramp] = [
        Block(at=(edge, 0), length=_RUN_UP + _END, width=_WIDTH, top=rise)
    ]
    if length:
        pieces.append(Ramp(at=(_RUN_UP, 0), length=length, width=_WIDTH, rise=rise))
    for y in (-_WIDTH / 2, _WIDTH / 2):
        pieces.append(Block(at=(-_END, y), length=far + 2 * _END, width=0.1, top=top))
    for x in (-_END - 0.1, far + _END):
        pieces.append(Block(at=(x, 0), length=0.1, width=_WIDTH, top=top))
    if upward:
        return World(goal=(far, 0, 0), goal_z=rise, pieces=tuple(pieces))
    return World(start=(far, 0, math.pi), goal=(0, 0, math.pi), pieces=tuple(pieces))


def refusals(log: TrialLog, seeds: Sequence[int], settings: list[str], robots: list[str]) -> str:
    """Each is met once upward and once downward, for every seed."""
    rows = []
    for robot in robots:
        config = config_for(robot, settings)
        cells = []
        every = []
        for length in (0.0, _RAMP):
            for share, right, verb in (
                (WITHIN, ("reached",), "took"),
                (BEYOND, REFUSALS, "refused"),
            ):
                size = share * (config.robot.max_slope if length else config.robot.step_height)
                rise = length * math.tan(size) if length else size
                results = []
                for upward in (True, False):
                    case = " ".join([robot, f"rise {rise:.3f} in {length}, up {upward}", *settings])
                    world = corridor(rise, length, upward)
                    results += log.run(case, seeds, partial(walk, config, world))
                count = sum(result["outcome"] in right for result in results)
                cells.append(f"{size:.3f}: {verb} {count} of {len(results)}")
                every += results
        rows.append([robot, *cells, *harm(every)])
    grounds = ("Low step, m", "High step, m", "Gentle ramp, rad", "Steep ramp, rad")
    return markdown(["Robot", *grounds, "Falls", "Contacts"], rows)
