"""`firl site show`."""

import argparse
from pathlib import Path

from firl_core.site import Annotations
from firl_pipeline.config import load_config
from firl_site.checks import doubts, load_site
from firl_site.survey import Survey
from firl_site.tiles import CELL
from firl_tools.options.bag import printable
from firl_tools.options.outputs import check_outputs
from firl_tools.options.run import config_arguments


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("site", type=Path, metavar="SITE")
    parser.add_argument("--plot", "--out", type=Path, metavar="PNG", help="default: SITE/site.png")
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Check the site, and draw each storey."""
    from firl_tools.plots.site import save_site  # matplotlib is slow to import

    picture = args.plot or args.site / "site.png"
    check_outputs([], None, picture)
    robot = load_config(args.config, args.set).robot
    survey, annotations = load_site(args.site, robot)
    save_site(picture, survey, annotations)
    print(printable(describe(args.site, survey, annotations)))
    for doubt in doubts(survey, annotations, robot):
        print(printable(f"Note: {doubt}"))
    print(f"The picture is {picture}")
    return 0


def describe(folder: Path, survey: Survey, annotations: Annotations) -> str:
    """One line."""
    places = survey.ground[0]
    (west, south, _), (east, north, _) = places.min(axis=0), places.max(axis=0)
    storeys = ", ".join(f"{level:g}" for level in survey.storeys())
    return (
        f"{folder}: {len(places) * CELL**2:.0f} m² to stand on; x {west:.1f} to {east:.1f}, "
        f"y {south:.1f} to {north:.1f}; storeys at z = {storeys}; "
        f"places: {len(annotations.places)}; zones: {len(annotations.zones)}"
    )
