"""The site's named places, as the executive knows them."""

from firl_core.io.site_file import add_place
from firl_core.site import Place
from firl_core.state import BodyState
from firl_geometry.errors import InputError
from firl_nav.executive import Executive

_NO_SITE = "the robot has no site; start it with --site"


def find_place(executive: Executive, name: str) -> Place:
    """The place of a name, or an InputError."""
    if executive.site is None:
        raise InputError(f"unknown place {name!r:.60}: {_NO_SITE}")
    return executive.site.annotations.place(name)


def add_place_here(
    executive: Executive, state: BodyState, name: str, replace: bool = False
) -> Place:
    """Save where the robot stands in site.yaml. It must know where that is."""
    if executive.site is None:
        raise InputError(_NO_SITE)
    place = executive.site.here(state)
    executive.inputs(state.stamp).require_sure()
    executive.site.require_place(f"place {name!r}", place)
    add_place(executive.site.folder, name, place, replace)
    return place
