"""From a log to samples of what the robot settled at, free of lag and of the gait's wobble."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage

from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_planner.envelope.identify.log import MotionLog

MIN_ROWS = 30
MIN_SECONDS = 10.0
MIN_STEP = 0.02  # s; faster logs are thinned to this
MAX_STEP = 0.5  # s; rows further apart are taken as settled, and a longer gap parts a series
STRIDE = 0.5  # s; a trot's wobble averages out over this
MAX_SAMPLE_SECONDS = 2.0
STEADY = 0.12  # change of the command, in units of its range
MAX_DELAY = 1.0
TIME_CONSTANTS = np.concatenate([[0.0], np.geomspace(0.03, 1.5, 18)])


@dataclass(frozen=True)
class Lag:
    """The body answers after `delay`, then closes in at the rate 1 / `time_constant`."""

    delay: float
    time_constant: float


@dataclass(frozen=True)
class Samples:
    """Settled `twists` (n, 3) in the order of time, and their `commands`. Any `lag` is removed."""

    twists: Array
    commands: Array | None
    lag: Lag | None = None


def steady_samples(log: MotionLog) -> Samples:
    """Reduce a time series to its steady stretches. Rows that are independent pass as they are."""
    if len(log.stamps) < MIN_ROWS:
        raise InputError(f"too short: {len(log.stamps)} rows, and a fit needs at least {MIN_ROWS}")
    log = _tidied(log)
    if not _is_series(log):
        return Samples(log.twists, log.commands)
    step, twists, commands, unbroken = _resampled(log)
    if commands is None:
        span = _count(STRIDE, step)
        usable = ndimage.minimum_filter1d(unbroken, 2 * span + 1, mode="constant")
        return Samples(_smoothed(_smoothed(twists, span), span)[usable][::span], None)
    return _settled(step, twists, commands, unbroken)


def _tidied(log: MotionLog) -> MotionLog:
    """Sort rows that are out of order, but not logs joined end to end, whose clocks restart."""
    shuffled = np.mean(np.diff(log.stamps) < 0) > 0.05
    order = np.argsort(log.stamps, kind="stable") if shuffled else slice(None)
    commands = log.commands[order] if log.commands is not None and log.commands.any() else None
    return MotionLog(log.stamps[order], log.twists[order], commands)


def _is_series(log: MotionLog) -> bool:
    steps = np.diff(log.stamps)
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else np.inf
    likeness = _autocorrelation(log.twists if log.commands is None else log.commands, 1)
    held = log.commands is None or np.diff(log.commands, axis=0).any(axis=1).mean() < 0.2
    if step > MAX_STEP and held and likeness > 0.9:
        raise InputError(
            "t must be in seconds, with decimals: the rows follow on too closely for it"
        )
    return step <= MAX_STEP and likeness > 0.5


def _autocorrelation(values: Array, shift: int) -> float:
    values = np.clip(values, *np.quantile(values, [0.01, 0.99], axis=0))
    spread = 2 * values.var(axis=0).sum()
    change = np.sum((values[shift:] - values[:-shift]) ** 2, axis=1).mean()
    return float(1 - change / spread) if spread > 1e-12 else 1.0


def _resampled(log: MotionLog) -> tuple[float, Array, Array | None, Array]:
    """Evenly spaced twists and commands, without spikes. Gaps are closed up, and marked False."""
    steps = np.diff(log.stamps)
    step = max(MIN_STEP, float(np.median(steps[steps > 0])))
    breaks = np.abs(steps) > max(MAX_STEP, 2.5 * step)
    clock = np.concatenate([[0.0], np.cumsum(np.where(breaks, step, steps))])
    clock = np.maximum.accumulate(clock)
    if clock[-1] < MIN_SECONDS:
        raise InputError(
            f"too short: {clock[-1]:.1f} s, and a fit needs at least {MIN_SECONDS:g} s"
        )
    rows = np.searchsorted(clock, np.arange(0, clock[-1], step) + 1e-3 * step, side="right") - 1
    run = np.concatenate([[0], np.cumsum(breaks)])[rows]
    twists = log.twists[rows]
    usual = ndimage.median_filter(twists, (9, 1), mode="nearest")
    twists = np.where(np.abs(twists - usual) > [1.0, 1.0, 2.0], usual, twists)
    commands = None if log.commands is None else log.commands[rows]
    return step, twists, commands, np.diff(run, prepend=0) == 0


def _settled(step: float, twists: Array, commands: Array, unbroken: Array) -> Samples:
    lag = _estimate_lag(step, twists, commands)
    span = _window(step, commands)
    if span < _count(STRIDE, step) and lag.time_constant > 0.1:
        raise InputError(
            "the commands change faster than the robot answers; hold each for 1 s or more"
        )
    smooth = np.roll(_smoothed(twists, span), -round(lag.delay / step), axis=0)
    targets = smooth + lag.time_constant * np.gradient(smooth, step, axis=0)

    units = commands / np.maximum(np.abs(commands).max(axis=0) / 2, 0.1)
    margin = 2 * (span + round(lag.delay / step)) + 1
    steady = ndimage.minimum_filter1d(unbroken, margin, mode="constant")
    moved = ndimage.maximum_filter1d(units, span + 4, 0) - ndimage.minimum_filter1d(
        units, span + 4, 0
    )
    trailing = _smoothed(np.abs(units - _lagged(units, lag.time_constant, step)), span)
    for unrest in (moved, trailing):
        steady &= _calmest(np.linalg.norm(unrest, axis=1), steady & units.any(axis=1))

    stretches = _stretches(np.flatnonzero(steady), units, _count(MAX_SAMPLE_SECONDS, step))
    means = [
        np.array([values[rows].mean(axis=0) for rows in stretches]).reshape(-1, 3)
        for values in (targets, _smoothed(commands, span))
    ]
    return Samples(means[0], means[1], lag)


def _calmest(unrest: Array, among: Array) -> Array:
    """What is steady, or in a log that never is, the steadiest part of `among`."""
    return np.asarray(unrest <= max(STEADY, np.quantile(unrest[among], 0.4) if among.any() else 0))


def _estimate_lag(step: float, twists: Array, commands: Array) -> Lag:
    """The lag under which commands best correlate with twists; saturation hardly moves it."""
    twists = twists - twists.mean(axis=0)
    commands = commands - commands.mean(axis=0)
    delays = range(min(_count(MAX_DELAY, step), len(twists) // 4) + 1)
    scores = np.zeros((len(TIME_CONSTANTS), len(delays)))
    for row, time_constant in enumerate(TIME_CONSTANTS):
        answer = _lagged(commands, time_constant, step)
        energy = np.sum(answer**2, axis=0) * np.sum(twists**2, axis=0) + 1e-12
        for delay in delays:
            product = np.einsum("ij,ij->j", answer[: len(answer) - delay], twists[delay:])
            scores[row, delay] = np.sum(product**2 / energy)
    best_row, best_delay = divmod(int(scores.argmax()), len(delays))
    return Lag(best_delay * step, float(TIME_CONSTANTS[best_row]))


def _window(step: float, commands: Array) -> int:
    """A stride, or less where the commands are held for less than two."""
    span = _count(STRIDE, step)
    while span > 1 and _autocorrelation(commands, span) < 0.3:
        span //= 2
    return span


def _stretches(rows: Array, units: Array, longest: int) -> list[slice]:
    """Split `rows` into runs over which the command hardly changes."""
    stretches: list[slice] = []
    for row in rows.tolist():
        last = stretches[-1] if stretches else slice(-1, -1)
        follows = row == last.stop and row - last.start < longest
        if follows and np.abs(units[row] - units[last.start]).max() < STEADY:
            stretches[-1] = slice(last.start, row + 1)
        else:
            stretches.append(slice(row, row + 1))
    return stretches


def _lagged(values: Array, time_constant: float, step: float) -> Array:
    """A first-order filter, as a banded system: `scipy.signal` takes half a second to import."""
    kept = np.exp(-step / time_constant) if time_constant else 0.0
    bands = np.outer([0, 1, -kept], np.ones(len(values)))
    return np.asarray(linalg.solve_banded((1, 1), bands, (1 - kept) * values))


def _smoothed(values: Array, span: int) -> Array:
    return np.asarray(ndimage.uniform_filter1d(values, span, axis=0, mode="nearest"))


def _count(seconds: float, step: float) -> int:
    return max(1, round(seconds / step))
