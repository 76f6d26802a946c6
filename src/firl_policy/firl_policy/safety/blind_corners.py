"""How fast the robot may pass a corner or a doorway, from behind which someone may step out."""

import math

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, noalloc_kernel
from firl_terrain.cost.layers import HEIGHT, FieldArrays, locate, nearest

BLIND_CORNER = "someone may be round the corner"
_NOTICING = 0.3  # s from when someone comes into view until the guard knows
_HIDES = 0.7  # m: a wall that is seen to be this high may hide a person
_LOOK_AHEAD = 2.0  # m
_STEP = 0.15  # m between the places ahead at which someone might cross
_OPENING = 3  # of those in a row, which a person needs
_FURTHEST = 2.0  # m to the side
_SENSOR = 0.75  # of the way from the centre to the footprint's rim


@noalloc_kernel
def corner_speed(
    field: FieldArrays, pose: Array, twist: Array, response: tuple[float, float, float]
) -> float:
    """The speed from which the robot stops short of a hidden person's way, or before they come.

    They are taken to cross its own way at right angles. `response` is the robot's time to react,
    its deceleration, and their speed. The result is infinite where nothing is hidden.
    """
    reaction = response[0] + _NOTICING
    deceleration = response[1]
    speed = math.hypot(twist[0], twist[1])
    level = nearest(field.layers, locate(field, pose[0], pose[1]), HEIGHT)
    if not (speed > 0.0 and level == level):
        return math.inf
    robot = field.parameters
    front = (robot.half_length * abs(twist[0]) + robot.half_width * abs(twist[1])) / speed
    flank = (robot.half_length * abs(twist[1]) + robot.half_width * abs(twist[0])) / speed
    bearing = pose[2] + math.atan2(twist[1], twist[0])
    ahead = math.cos(bearing), math.sin(bearing)
    eye = pose[0] + _SENSOR * front * ahead[0], pose[1] + _SENSOR * front * ahead[1]
    allowed = math.inf
    for side in (-1.0, 1.0):
        aside = -side * ahead[1], side * ahead[0]
        in_a_row = 0
        for n in range(int(_LOOK_AHEAD / _STEP)):
            way = front + n * _STEP
            crossing = pose[0] + way * ahead[0], pose[1] + way * ahead[1]
            ground = nearest(field.layers, locate(field, crossing[0], crossing[1]), HEIGHT)
            if not ground < level + robot.step_height:
                break
            hidden = _hidden_from(field, eye, crossing, aside, level + _HIDES)
            in_a_row = in_a_row + 1 if hidden < math.inf else 0
            if in_a_row >= _OPENING:
                room = (n - _OPENING + 1) * _STEP
                short = math.sqrt(reaction**2 + 2 * room / deceleration) - reaction
                before = (hidden - flank) / response[2] - reaction
                allowed = min(allowed, deceleration * max(short, before))
    return allowed


@inline_kernel
def _hidden_from(
    field: FieldArrays,
    eye: tuple[float, float],
    crossing: tuple[float, float],
    aside: tuple[float, float],
    top: float,
) -> float:
    """Metres from `crossing` to the first place aside that is out of sight; infinite at a wall."""
    last = crossing
    for n in range(2, int(_FURTHEST / _STEP) + 1):
        place = crossing[0] + n * _STEP * aside[0], crossing[1] + n * _STEP * aside[1]
        if _is_walled(field, last, place, top):
            break
        if _is_walled(field, eye, place, top):
            onward = place[0] + 3 * _STEP * aside[0], place[1] + 3 * _STEP * aside[1]
            has_room = not _is_walled(field, place, onward, top)
            if has_room and _is_walled(field, eye, onward, top):
                return n * _STEP
        last = place
    return math.inf


@inline_kernel
def _is_walled(
    field: FieldArrays, start: tuple[float, float], end: tuple[float, float], top: float
) -> bool:
    """Whether anything between two points is higher than `top`."""
    dx = end[0] - start[0]
    dy = end[1] - start[1]
    count = int(1.5 * math.sqrt(dx * dx + dy * dy) / field.resolution) + 1
    for k in range(1, count + 1):
        place = locate(field, start[0] + dx * k / count, start[1] + dy * k / count)
        if nearest(field.layers, place, HEIGHT) > top:
            return True
    return False
