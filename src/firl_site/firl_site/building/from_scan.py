"""A scan's or a mesh's solid spans, from its file."""

from collections.abc import Callable
from pathlib import Path

from firl_site.building.from_cloud import survey_cloud
from firl_site.building.from_mesh import survey_mesh
from firl_site.columns import Columns
from firl_site.localisation.site_cloud import SiteCloud
from firl_terrain.scans.load import ScanOptions, checked_cloud, checked_mesh, naming_scan
from firl_terrain.scans.readers import read_scan


def survey_scan(
    path: Path, options: ScanOptions, headroom: float, watch: Callable[[float], None]
) -> tuple[Columns, SiteCloud]:
    """`watch` is told the share of the work that is done."""
    scan = read_scan(path)
    with naming_scan(path, options):
        if scan.faces is not None:
            return survey_mesh(checked_mesh(scan, options), options.crop, headroom, watch)
        points, spacing, _ = checked_cloud(scan, options)
        return survey_cloud(points, spacing, headroom, watch)
