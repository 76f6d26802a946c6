"""The gait's reference: a trot that picks footholds, and the joint angles that would walk it.

Stance feet sweep under the body at the commanded twist. Swing feet fly to their footholds in the
world frame. The body's height and pitch follow the feet. The learned gait corrects these angles.
"""

import math

import numpy as np

from firl_core import spot
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_sim.collision.rays import Ground, boxes_near, ground_below
from firl_sim.robots.spot.footholds import choose_foothold, draw_back, highest_between
from firl_sim.robots.spot.resting import follow_tilt, hold_place, moves

CONTROL_STEP = 0.02
# control steps
CYCLE = 24
SWING = 11
ACCELERATION = 2.0
YAW_ACCELERATION = 3.0
_CLEARANCE = 0.07
_STANCE_TIME = (CYCLE - SWING) * CONTROL_STEP
_PITCH_FRACTION = 0.8
_FOOT_REACH = 1.5  # m from the body; no foot looks at ground beyond it
_SHOVED = 0.25  # m/s, past which a standing robot steps
_SLIP_TIME = 0.3  # s
_PUSHED = 0.15  # m/s of slip, from which a walking robot braces too
_BRACE = 0.05  # m by which a braced robot sets each foot further out
_SWAY_DAMPING = 0.1  # s; standing, the legs lean against the body's velocity
_HURDLE = 0.03  # m above both footholds, from which the ground between them is stepped over
_CROUCH = 0.08  # m for each radian of tilt, to keep the feet in reach

# One robot's memory. Heights are those of the ground, in the world frame.
MEMORY = np.dtype(
    [
        ("tick", "i8"),  # within the cycle
        ("steps_left", "i8"),  # before the robot stands; 0 while it does
        ("twist", "f8", 3),  # the command, after the acceleration limits
        ("level", "f8"),  # under the body
        ("pitch", "f8"),
        ("foot", "f8", (4, 3)),  # the reference, in the body frame
        ("planted", "f8", (4, 2)),  # a stance foot, level and along the heading
        ("flying", "f8", (4, 2)),  # a swing foot, in the world
        ("target", "f8", (4, 3)),  # the foothold that a foot is on or flies to
        ("left_from", "f8", 4),
        ("hurdle", "f8", 4),  # the highest ground on a swing foot's way
        ("anchor", "f8", 3),  # the (x, y, yaw) that is held on a zero command
        ("anchored", "?"),
        ("returning", "?"),  # to the anchor
        ("braced", "?"),  # it has been pushed off it, and stands wider
        ("slip", "f8"),  # the sideways speed less the commanded one, smoothed
        ("cramped", "?"),  # a foot has had to avoid an edge since it was anchored
        ("trim", "f8", 2),  # added to the velocity toward it, in the world
        ("wanted_tilt", "f8", 2),  # roll and pitch of a standing body, from its usual posture
        ("tilt", "f8", 2),
        ("joints", "f8", 12),
        ("lift", "f8"),  # added to the swing feet's clearance
    ]
)


@kernel
def rotation(qpos: Array) -> Array:
    """World from body, for MuJoCo's free joint."""
    w, x, y, z = qpos[3], qpos[4], qpos[5], qpos[6]
    r = np.empty((3, 3))
    r[0, 0] = 1 - 2 * (y * y + z * z)
    r[0, 1] = 2 * (x * y - w * z)
    r[0, 2] = 2 * (x * z + w * y)
    r[1, 0] = 2 * (x * y + w * z)
    r[1, 1] = 1 - 2 * (x * x + z * z)
    r[1, 2] = 2 * (y * z - w * x)
    r[2, 0] = 2 * (x * z - w * y)
    r[2, 1] = 2 * (y * z + w * x)
    r[2, 2] = 1 - 2 * (x * x + y * y)
    return r


@kernel
def swing_tick(tick: int, leg: int) -> int:
    """How far a leg is into its own cycle, which opens with the swing. Diagonals move together."""
    return (tick + (0 if leg in (0, 3) else CYCLE // 2)) % CYCLE


@kernel
def stand(memory: np.void, qpos: Array, ground: Ground, x: float, y: float, yaw: float) -> None:
    """Put a robot at rest on the ground under (x, y, qpos[2]), before its run begins."""
    c = math.cos(yaw)
    s = math.sin(yaw)
    under = ground_below(ground, x, y, qpos[2])
    memory["tick"] = CYCLE - 1
    memory["steps_left"] = 0
    memory["pitch"] = 0.0
    memory["twist"][:] = 0.0
    memory["anchored"] = False
    memory["slip"] = 0.0
    memory["tilt"][:] = 0.0
    for leg in range(4):
        hx, hy = _home(leg, 0.0)
        fx, fy, fz = choose_foothold(ground, x + c * hx - s * hy, y + s * hx + c * hy, under, yaw)
        memory["target"][leg, 0] = fx
        memory["target"][leg, 1] = fy
        memory["target"][leg, 2] = fz
        memory["planted"][leg, 0] = c * (fx - x) + s * (fy - y)
        memory["planted"][leg, 1] = c * (fy - y) - s * (fx - x)
    _follow_ground(memory, 1.0)
    cp = math.cos(memory["pitch"] / 2)
    sp = math.sin(memory["pitch"] / 2)
    cy = math.cos(yaw / 2)
    sy = math.sin(yaw / 2)
    qpos[0], qpos[1], qpos[2] = x, y, body_height(memory)
    qpos[3] = cy * cp
    qpos[4] = -sy * sp
    qpos[5] = cy * sp
    qpos[6] = sy * cp
    for leg in range(4):
        _stance(memory, leg, 0.0, 0.0)
        _reach(memory, leg, 0.0)
    for joint in range(12):
        qpos[7 + joint] = memory["joints"][joint]


@kernel
def advance(memory: np.void, qpos: Array, qvel: Array, command: Array, ground: Ground) -> None:
    """Move the reference on by one control step.

    `memory` is one robot's record, changed in place. `qpos` and `qvel` are MuJoCo's, and `command`
    is a body twist.
    """
    ground = Ground(boxes_near(ground.boxes, qpos, _FOOT_REACH), ground.relief)
    r = rotation(qpos)
    yaw = math.atan2(r[1, 0], r[0, 0])
    follow_tilt(memory, moves(command), CONTROL_STEP)
    _ramp(memory["twist"], hold_place(memory, qpos, yaw, command, CONTROL_STEP))
    _keep_time(memory, math.hypot(qvel[0], qvel[1]) > _SHOVED)
    sideways = math.cos(yaw) * qvel[1] - math.sin(yaw) * qvel[0] - memory["twist"][1]
    memory["slip"] += (sideways - memory["slip"]) * CONTROL_STEP / _SLIP_TIME
    _follow_ground(memory, 0.2)
    damping = 0.0 if memory["steps_left"] else _SWAY_DAMPING
    shift_x = damping * (math.cos(yaw) * qvel[0] + math.sin(yaw) * qvel[1])
    shift_y = damping * (math.cos(yaw) * qvel[1] - math.sin(yaw) * qvel[0])
    all_down = memory["tick"] % (CYCLE // 2) >= SWING
    for leg in range(4):
        tick = swing_tick(memory["tick"], leg)
        if tick < SWING:
            _swing(memory, leg, tick, qpos, qvel, r, ground)
            _reach(memory, leg, 0.0)
        else:
            _stance(memory, leg, shift_x, shift_y)
            _reach(memory, leg, 0.25 if all_down else 0.5)


@kernel
def body_height(memory: np.void) -> float:
    """Where the body should be. It crouches on steep ground, to keep reach for the lower feet."""
    crouch = 0.05 * abs(memory["pitch"]) + _CROUCH * np.abs(memory["tilt"]).sum()
    return float(memory["level"] + spot.STAND_HEIGHT - crouch)


@kernel
def _home(leg: int, pitch: float) -> tuple[float, float]:
    front, left = spot.corner(leg)
    return front * spot.HIP_X * math.cos(pitch) - 0.015, left * (spot.HIP_Y + spot.HIP_OFFSET)


@kernel
def _ramp(twist: Array, command: Array) -> None:
    dx = command[0] - twist[0]
    dy = command[1] - twist[1]
    most = YAW_ACCELERATION * CONTROL_STEP
    fraction = min(1.0, ACCELERATION * CONTROL_STEP / max(math.hypot(dx, dy), 1e-12))
    twist[0] += fraction * dx
    twist[1] += fraction * dy
    twist[2] += min(max(command[2] - twist[2], -most), most)


@kernel
def _keep_time(memory: np.void, shoved: bool) -> None:
    """Step while commanded or shoved. Then square up the feet, and stand."""
    if shoved or (memory["returning"] if memory["anchored"] else moves(memory["twist"])):
        memory["steps_left"] = 3
    if memory["steps_left"] > 0:
        memory["tick"] = (memory["tick"] + 1) % CYCLE
        if memory["tick"] % (CYCLE // 2) == CYCLE // 2 - 1:
            memory["steps_left"] -= 1


@kernel
def _follow_ground(memory: np.void, rate: float) -> None:
    front = 0.0
    rear = 0.0
    for leg in range(4):
        height = memory["target"][leg, 2]
        tick = swing_tick(memory["tick"], leg)
        if tick < SWING and tick > 0:
            height += (memory["left_from"][leg] - height) * (1 - tick / SWING)
        if leg < 2:
            front += height / 2
        else:
            rear += height / 2
    pitch = -_PITCH_FRACTION * math.atan2(front - rear, 2 * spot.HIP_X * math.cos(memory["pitch"]))
    memory["level"] += rate * ((front + rear) / 2 - memory["level"])
    memory["pitch"] += rate * rate**0.4 * (pitch - memory["pitch"])


@kernel
def _stance(memory: np.void, leg: int, shift_x: float, shift_y: float) -> None:
    """The foot as seen from the wanted posture, so that the joint springs restore that posture."""
    twist, planted = memory["twist"], memory["planted"]
    x = planted[leg, 0] - (twist[0] - twist[2] * planted[leg, 1]) * CONTROL_STEP
    y = planted[leg, 1] - (twist[1] + twist[2] * planted[leg, 0]) * CONTROL_STEP
    planted[leg, 0] = x
    planted[leg, 1] = y
    z = memory["target"][leg, 2] + spot.FOOT_RADIUS - body_height(memory)
    foot = memory["foot"]
    foot[leg, 0], foot[leg, 1], foot[leg, 2] = _in_body(memory, x + shift_x, y + shift_y, z)


@kernel
def _in_body(memory: np.void, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A level vector along the heading, in the frame of the wanted posture."""
    roll = memory["tilt"][0]
    pitch = memory["pitch"] + memory["tilt"][1]
    ahead = math.cos(pitch) * x - math.sin(pitch) * z
    up = math.sin(pitch) * x + math.cos(pitch) * z
    return ahead, math.cos(roll) * y + math.sin(roll) * up, math.cos(roll) * up - math.sin(roll) * y


@kernel
def _swing(
    memory: np.void, leg: int, tick: int, qpos: Array, qvel: Array, r: Array, ground: Ground
) -> None:
    flying, target, foot = memory["flying"], memory["target"], memory["foot"]
    yaw = math.atan2(r[1, 0], r[0, 0])
    if tick == 0:
        j = 7 + 3 * leg
        x, y, z = spot.leg_point(leg, qpos[j], qpos[j + 1], qpos[j + 2], 1.0, 1.0)
        for axis in range(2):
            flying[leg, axis] = qpos[axis] + r[axis, 0] * x + r[axis, 1] * y + r[axis, 2] * z
        top = qpos[2] + r[2, 0] * x + r[2, 1] * y + r[2, 2] * z
        under = ground_below(ground, flying[leg, 0], flying[leg, 1], top + 0.02)
        memory["left_from"][leg] = under if top - under < 0.25 else target[leg, 2]
    if tick <= SWING // 2:
        _aim(memory, leg, (SWING - tick) * CONTROL_STEP, qpos, qvel, yaw, ground)
        _survey_way(memory, leg, tick == 0, ground)
    start = memory["left_from"][leg]
    end = target[leg, 2]
    phase = (tick + 1) / SWING
    top = max(start, end)
    if memory["hurdle"][leg] > top + _HURDLE:
        top = memory["hurdle"][leg]
    # A foot that climbs rises before it travels; one that descends travels before it drops.
    first = 0.2 if top > start + 0.05 else 0.0
    last = 0.7 if end < top - 0.05 else 0.9
    before = _ease(tick / SWING, first, last)
    after = _ease(phase, first, last)
    for axis in range(2):
        fraction = (after - before) / max(1 - before, 1e-9)
        flying[leg, axis] += fraction * (target[leg, axis] - flying[leg, axis])
    apex = top + _CLEARANCE + memory["lift"]
    height = start + (apex - start) * _ease(phase, -0.05, 0.42)
    height += (end - apex) * _ease(phase, 0.52, 1.0)
    x = flying[leg, 0] - qpos[0]
    y = flying[leg, 1] - qpos[1]
    z = height + spot.FOOT_RADIUS - qpos[2]
    for axis in range(3):
        foot[leg, axis] = r[0, axis] * x + r[1, axis] * y + r[2, axis] * z
    memory["planted"][leg, 0] = math.cos(yaw) * x + math.sin(yaw) * y
    memory["planted"][leg, 1] = math.cos(yaw) * y - math.sin(yaw) * x


@kernel
def _survey_way(memory: np.void, leg: int, lifting: bool, ground: Ground) -> None:
    """Note the highest ground between a swing foot and its foothold."""
    x, y = memory["flying"][leg]
    to_x, to_y, end = memory["target"][leg]
    level = memory["left_from"][leg]
    highest = max(highest_between(ground, x, y, to_x, to_y, level), end)
    memory["hurdle"][leg] = highest if lifting else max(memory["hurdle"][leg], highest)
    if lifting and highest > level + _HURDLE:
        x, y = draw_back(ground, x, y, to_x, to_y, level)
        memory["flying"][leg, 0] = x
        memory["flying"][leg, 1] = y


@kernel
def _aim(
    memory: np.void, leg: int, ahead: float, qpos: Array, qvel: Array, yaw: float, ground: Ground
) -> None:
    """Raibert's rule: under the hip at mid-stance, and further on if the body is too fast."""
    twist = memory["twist"]
    lead = ahead + _STANCE_TIME / 2
    c = math.cos(yaw + twist[2] * lead / 2)
    s = math.sin(yaw + twist[2] * lead / 2)
    vx = c * twist[0] - s * twist[1]
    vy = s * twist[0] + c * twist[1]
    c = math.cos(yaw + twist[2] * lead)
    s = math.sin(yaw + twist[2] * lead)
    hx, hy = _home(leg, memory["pitch"])
    braced = 1.0 if memory["braced"] and not memory["cramped"] else 0.0
    pushed = min(abs(memory["slip"]) / _PUSHED - 1.0, 1.5)
    hy += math.copysign(_BRACE, hy) * max(braced, pushed)
    x = qpos[0] + c * hx - s * hy + vx * lead + 0.2 * (qvel[0] - vx)
    y = qpos[1] + s * hx + c * hy + vy * lead + 0.2 * (qvel[1] - vy)
    chosen = choose_foothold(ground, x, y, memory["left_from"][leg], yaw)
    memory["cramped"] |= chosen[0] != x or chosen[1] != y
    for axis in range(3):
        memory["target"][leg, axis] = chosen[axis]


@kernel
def _reach(memory: np.void, leg: int, load: float) -> None:
    """Joint angles for the reference foot, wound up to carry a share of the robot's weight."""
    foot = memory["foot"]
    roll, pitch, knee = spot.leg_angles(leg, foot[leg, 0], foot[leg, 1], foot[leg, 2])
    hip = spot.leg_point(leg, roll, pitch, knee, 0.0, 0.0)
    joint = spot.leg_point(leg, roll, pitch, knee, 1.0, 0.0)
    wind_up = load * spot.TOTAL_MASS * 9.81 / spot.STIFFNESS
    up_x, up_y, up_z = _in_body(memory, 0.0, 0.0, 1.0)
    aside = foot[leg, 1] - spot.corner(leg)[1] * spot.HIP_Y
    roll -= wind_up * (up_z * aside - up_y * foot[leg, 2])
    pitch += wind_up * (up_z * (foot[leg, 0] - hip[0]) - up_x * (foot[leg, 2] - hip[2]))
    knee += wind_up * (up_z * (foot[leg, 0] - joint[0]) - up_x * (foot[leg, 2] - joint[2]))
    joints = memory["joints"]
    joints[3 * leg] = roll
    joints[3 * leg + 1] = pitch
    joints[3 * leg + 2] = knee


@kernel
def _ease(value: float, start: float, end: float) -> float:
    t = min(max((value - start) / (end - start), 0.0), 1.0)
    return t * t * (3 - 2 * t)
