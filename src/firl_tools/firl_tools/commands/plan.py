"""`firl plan`: paths on open ground, on a stored map or on a site."""

import argparse
import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from firl_core.config import nest, parse_overrides, validate
from firl_core.io.csv import read_table
from firl_core.io.envelope_file import read_envelope
from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_planner.config import Objective, PlannerConfig
from firl_planner.failures import InvalidGoalError, PlanningError
from firl_planner.offline import OpenGroundPlanner, StoredMapPlanner, furthest_reach
from firl_planner.planner import Plan
from firl_planner.timing import arrival_time
from firl_terrain.config import CostConfig
from firl_terrain.scans.load import ScanOptions, load_map
from firl_tools.options.outputs import check_outputs
from firl_tools.options.scan import read_scan_options, scan_arguments

COLUMNS = ("x0", "y0", "yaw0", "x1", "y1", "yaw1")
MAX_QUERIES = 100_000
_Outcome = Plan | PlanningError


class PlanConfig(SharedConfig):
    """The part of the stack's configuration that a plan depends on."""

    cost: CostConfig = CostConfig()
    planner: PlannerConfig = PlannerConfig()


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    add = parser.add_argument
    add("--envelope", type=Path, metavar="FILE", help="YAML; default: robot.limits")
    add("--map", type=Path, metavar="FILE", help="MAP.npz or a scan; default: flat, endless ground")
    add("--site", type=Path, metavar="SITE", help="a folder from `firl site build`")
    for name in ("--start", "--goal"):
        add(name, type=float, nargs=3, metavar=("X", "Y", "YAW"), help="m, m, rad")
        add(f"{name}-z", type=float, metavar="Z", help="the ground's height: a site's storey")
    add("--queries", type=Path, metavar="CSV", help=f"with the columns {','.join(COLUMNS)}")
    add("--objective", choices=get_args(Objective), type=str.lower, help="default: balanced")
    sections = "geometry, risk_alpha, robot.*, cost.* or planner.*"
    add("--set", action="append", default=[], metavar="KEY=VALUE", help=sections)
    add("--json", action="store_true", help="print one JSON object for each query")
    add("--plot", type=Path, metavar="PNG")
    scan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Answer every query. The exit code is the worst one's."""
    config = _config(args)
    queries = _queries(args)
    check_outputs([args.envelope, args.map, args.queries], None, args.plot)
    envelope = (
        read_envelope(args.envelope) if args.envelope else limits_envelope(config.robot.limits)
    )
    outcomes = (_on_site if args.site else _on_one_sheet)(args, config, envelope, queries)
    failures = [outcome for outcome in outcomes if isinstance(outcome, PlanningError)]
    if not failures:
        return 0
    worst = max(failures, key=lambda failure: isinstance(failure, InputError))
    if args.queries:
        where = f"{len(failures)} of {len(outcomes)} queries failed; number"
        raise type(worst)(f"{where} {outcomes.index(worst) + 1}: {worst}")
    raise worst


def _on_one_sheet(
    args: argparse.Namespace, config: PlanConfig, envelope: Envelope, queries: Array
) -> list[_Outcome]:
    if args.start_z is not None or args.goal_z is not None:
        raise InputError("--start-z and --goal-z need --site: a map has one storey")
    terrain = None
    if args.map:
        ends = None if args.plot else queries[..., :2].reshape(-1, 2)  # a plot shows the whole map
        reach = furthest_reach(config.planner)
        terrain = load_map(args.map, config.robot, read_scan_options(args), ends, reach)
    settings = config.planner, config.cost, config, envelope
    planner = StoredMapPlanner(*settings, terrain) if terrain else OpenGroundPlanner(*settings)
    outcomes = _answer(planner.plan, queries, args, config)
    if args.plot:
        from firl_tools.plots.plan import save_plans  # matplotlib is slow to import

        save_plans(args.plot, [o for o in outcomes if isinstance(o, Plan)], terrain, config.robot)
    return outcomes


def _on_site(
    args: argparse.Namespace, config: PlanConfig, envelope: Envelope, queries: Array
) -> list[_Outcome]:
    from firl_site.checks import load_site  # only these queries pay for the import
    from firl_site.site_planner import SitePlan, SitePlanner

    if args.map or read_scan_options(args) != ScanOptions():
        raise InputError("--site takes neither --map nor the options for reading a scan")
    if not np.isfinite([args.start_z or 0, args.goal_z or 0]).all():
        raise InputError("--start-z and --goal-z must be finite")
    survey, annotations = load_site(args.site, config.robot)
    planner = SitePlanner(config.planner, config.cost, config, envelope, survey, annotations.zones)
    plan = partial(planner.plan, start_z=args.start_z, goal_z=args.goal_z)
    outcomes = _answer(plan, queries, args, config)
    if args.plot:
        from firl_tools.plots.site import save_site  # matplotlib is slow to import

        save_site(args.plot, survey, annotations, [o for o in outcomes if isinstance(o, SitePlan)])
    return outcomes


def _config(args: argparse.Namespace) -> PlanConfig:
    chosen = {"planner.objective": args.objective} if args.objective else {}
    return validate(PlanConfig, nest(parse_overrides(args.set) | chosen), "--set")


def _queries(args: argparse.Namespace) -> Array:
    """(n, 2, 3): each query's start and goal."""
    if not args.queries and args.start and args.goal:
        for name, pose in (("--start", args.start), ("--goal", args.goal)):
            if not np.isfinite(pose).all():
                raise InputError(f"{name} must be three finite numbers: x, y and yaw")
        return np.array([[args.start, args.goal]])
    if not args.queries or args.start or args.goal:
        raise InputError("give either --start and --goal, or --queries")
    table = read_table(args.queries, COLUMNS, "queries")
    if len(table["x0"]) > MAX_QUERIES:
        raise InputError(f"queries {args.queries}: more rows than the limit of {MAX_QUERIES:,}")
    return np.stack([table[name] for name in COLUMNS], axis=1).reshape(-1, 2, 3)


def _answer(
    plan: Callable[[Array, Array], Plan],
    queries: Array,
    args: argparse.Namespace,
    config: PlanConfig,
) -> list[_Outcome]:
    """Print each answer as it is found, which also shows the progress."""
    outcomes: list[_Outcome] = []
    for number, (start, goal) in enumerate(queries, 1):
        try:
            outcomes.append(plan(start, goal))
        except PlanningError as error:
            outcomes.append(error)
        except InputError as error:
            outcomes.append(InvalidGoalError(error))
        if args.json:
            print(_as_json(outcomes[-1]), flush=True)
        elif args.queries:
            print(f"{number}: {_as_text(outcomes[-1], config)}", flush=True)
        elif isinstance(outcomes[-1], Plan):
            print(_as_text(outcomes[-1], config))
    return outcomes


def _as_json(outcome: _Outcome) -> str:
    if isinstance(outcome, PlanningError):
        answer = {"ok": False, "error": outcome.code, "message": str(outcome)}
        if cause := outcome.obstruction:
            answer["obstruction"] = asdict(cause) | {"setting": cause.setting}
        return json.dumps(answer)
    answer = {"ok": True, "time_s": outcome.time_s, "solver": outcome.solver}
    answer["failure_chance"] = round(outcome.failure_chance, 5)
    heights = {"z": outcome.heights.round(3).tolist()} if hasattr(outcome, "heights") else {}
    return json.dumps(answer | {"path": outcome.poses.tolist()} | heights)


def _as_text(outcome: _Outcome, config: PlanConfig) -> str:
    if isinstance(outcome, PlanningError):
        return f"{outcome.code}: {outcome}"
    length = np.hypot(*se2.twists(outcome.poses)[:, :2].T).sum()
    arrival = arrival_time(outcome.poses, outcome.times, config.robot)
    return (
        f"{outcome.time_s:.2f} s over {length:.2f} m; {arrival:.2f} s from rest to rest "
        f"({outcome.solver}); {outcome.failure_chance:.1%} chance of failure"
    )
