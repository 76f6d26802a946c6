"""`firl envelope fit`: an envelope file from a log."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from firl_bags.reader import open_bag
from firl_core.io.envelope_file import write_envelope
from firl_geometry.errors import InputError
from firl_pipeline.replay.source import Source
from firl_planner.envelope.identify.boundary import LEAST_SPEED
from firl_planner.envelope.identify.fit import EnvelopeFit, fit_envelope
from firl_planner.envelope.identify.log import MotionLog, read_csv_log
from firl_planner.envelope.identify.shapes import SHAPES
from firl_tools.options.bag import bag_arguments, printable, read_choices
from firl_tools.options.outputs import check_outputs
from firl_tools.options.run import config_arguments

POOR_ERROR = 0.1
GOOD_COVERAGE = 0.9
_BAG_FILE = re.compile(r"metadata\.yaml|.*\.(mcap|db3|bag)(\.zstd|\.active)?", re.IGNORECASE)


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument(
        "log", type=Path, metavar="LOG", help="a bag, or CSV with t,cmd_vx,cmd_vy,cmd_wz,vx,vy,wz"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="YAML")
    parser.add_argument(
        "--shape", choices=SHAPES, type=str.lower, help="default: by held-out error"
    )
    parser.add_argument("--plot", type=Path, metavar="PNG")
    config_arguments(parser)
    bag_arguments(parser, sensors=False)


def run(args: argparse.Namespace) -> int:
    """Fit, write the file, and say what the log did and did not show."""
    check_outputs([args.log, args.config], args.out, args.plot)
    is_bag = args.log.is_dir() or _BAG_FILE.fullmatch(args.log.name)
    log = _read_bag(args) if is_bag else read_csv_log(args.log)
    try:
        fit = fit_envelope(log, args.shape)
    except InputError as error:
        raise InputError(f"log {args.log}: {error}") from None
    write_envelope(args.out, fit.envelope, fit.lower_bounds)
    print(*_sample_lines(fit), *_shape_lines(fit), *_speed_lines(fit), sep="\n")
    print(f"wrote {args.out}")
    if args.plot:
        from firl_tools.plots.envelope import plot_fit  # matplotlib is slow to import

        plot_fit(args.plot, fit)
        print(f"wrote {args.plot}")
    return 0


def _read_bag(args: argparse.Namespace) -> MotionLog:
    if _BAG_FILE.fullmatch(args.out.name):
        raise InputError(f"--out {args.out}: that name belongs to a bag, which is never changed")
    with open_bag(args.log) as bag:
        source = Source.of(bag, read_choices(args), args.config, args.set, args.twist)
        log = source.motion_log()
        picked = source.selection.describe()
    print(printable(f"odometry {picked['odometry']}, commands {picked.get('commands', 'none')}"))
    return log


def _sample_lines(fit: EnvelopeFit) -> Iterator[str]:
    samples = fit.samples
    boundary = fit.boundary
    if samples.commands is None:
        yield f"{len(samples.twists)} samples and no commands, so the fit is a lower bound"
        return
    yield f"{len(samples.twists)} steady samples, {len(boundary.measured)} of them at the limit"
    if samples.lag:
        yield f"delay {samples.lag.delay:.2f} s, time constant {samples.lag.time_constant:.2f} s"
    if boundary.coverage < GOOD_COVERAGE:
        yield f"in {1 - boundary.coverage:.0%} of all directions the fit is only a lower bound"


def _shape_lines(fit: EnvelopeFit) -> Iterator[str]:
    yield "\nshape      held-out error"
    for name, error in fit.errors.items():
        yield f"{name:<10}{error:>7.1%}{'  chosen' if name == fit.shape else ''}"
    if fit.errors[fit.shape] > POOR_ERROR:
        yield "this fit is poor: log more directions, on one kind of ground"
    yield ""


def _speed_lines(fit: EnvelopeFit) -> Iterator[str]:
    for name, speed in fit.envelope.intercepts._asdict().items():
        note = ""
        if speed < 1.1 * LEAST_SPEED:
            note = "  lower bound not known: the log never moves this way, on one side or both"
        elif name in fit.lower_bounds:
            note = "  lower bound: the log never reaches this limit"
        yield f"{name:<10}{speed:5.2f} {'rad/s' if name == 'yaw' else 'm/s  '}{note}".rstrip()
