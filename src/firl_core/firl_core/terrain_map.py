"""The elevation map that the terrain stage passes on, and its file, MAP.npz."""

import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from firl_core.io import npz
from firl_core.io.files import atomic_write, require_file, require_version
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

MAP_VERSION = 1
MAX_CELLS = 9_000_000
MAX_MAP_BYTES = 1_000_000_000
RESOLUTION_RANGE = (0.01, 0.25)
SUNKEN = 0.5
# Each layer, and what it holds where the ground is unknown.
LAYERS = {
    "height": np.nan,
    "height_sigma": 0.0,
    "normal": np.nan,
    "normal_sigma": 0.0,
    "step": 0.0,
    "roughness": 0.0,
    "span": 0.0,
    "bound": np.nan,
    "void": 0.0,
    "centroid_x": 0.0,
    "centroid_y": 0.0,
    "assumed": 0.0,
}


@dataclass(frozen=True, eq=False)
class TerrainMap:
    """Float32 layers of (ny, nx) cells. `origin` is the x and y of the centre of cell [0, 0]."""

    stamp: float
    resolution: float
    origin: Array
    height: Array  # m; NaN where unknown
    height_sigma: Array  # m
    normal: Array  # (ny, nx, 3), unit and upward; NaN where unknown
    normal_sigma: Array  # rad
    step: Array  # m between the highest and lowest of a cell and its neighbours
    roughness: Array  # m, RMS about the local plane
    span: Array  # m from the height down to the lowest return in the cell: a vertical face
    bound: Array  # m; unknown ground lies below this, since a ray passed there. NaN if none did
    void: Array  # unknown ground is a drop (1), lies low but may be stairs (SUNKEN), or neither (0)
    centroid_x: Array  # m from the cell's centre to the mean of the returns from its surface
    centroid_y: Array
    assumed: Array  # 1 where the height is that of the robot's stance, and was never seen

    @classmethod
    def from_layers(
        cls, stamp: float, resolution: float, origin: ArrayLike, **layers: ArrayLike
    ) -> "TerrainMap":
        """A map from `height` and whichever other layers there are."""
        shape = np.shape(layers["height"])
        complete = {
            name: np.ascontiguousarray(layers[name], np.float32)
            if name in layers
            else np.full(_layer_shape(name, shape), blank, np.float32)
            for name, blank in LAYERS.items()
        }
        return cls(float(stamp), float(resolution), np.array(origin, float), **complete)

    @property
    def layers(self) -> dict[str, Array]:
        """Every layer by name, in the order of `LAYERS`."""
        return {name: getattr(self, name) for name in LAYERS}

    @property
    def known(self) -> Array:
        """Whether each cell has a height."""
        return np.asarray(np.isfinite(self.height))

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The outer edges: x min, x max, y min, y max."""
        low = self.origin - self.resolution / 2
        high = low + self.resolution * np.array(self.height.shape[::-1])
        return float(low[0]), float(high[0]), float(low[1]), float(high[1])

    def padded(self) -> "TerrainMap":
        """The map with one more cell of unknown ground all round."""
        rows, columns = self.height.shape
        layers = {}
        for name, layer in self.layers.items():
            shape = _layer_shape(name, (rows + 2, columns + 2))
            layers[name] = wider = np.empty(shape, np.float32)
            wider[1:-1, 1:-1] = layer
            wider[:: rows + 1] = wider[:, :: columns + 1] = LAYERS[name]
        return TerrainMap(self.stamp, self.resolution, self.origin - self.resolution, **layers)

    def sealed(self) -> "TerrainMap":
        """The map as a finished survey: whatever it has not seen, all round it too, is a drop."""
        padded = self.padded()
        return replace(padded, void=(~padded.known).astype(np.float32))

    def save(self, path: Path) -> None:
        """Write MAP.npz."""
        arrays: dict[str, Any] = {"version": MAP_VERSION, **vars(self)}
        with atomic_write(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, **arrays)

    @classmethod
    def load(cls, path: Path, near: Array | None = None, reach: float = 0.0) -> "TerrainMap":
        """Read MAP.npz. Only `height`, `normal`, `resolution` and `origin` are required.

        If (n, 2) points `near` all lie on the map, only its part within `reach` of the rectangle
        round them is kept in memory.
        """
        arrays = _read_arrays(path, near, reach)
        layers = {name: arrays[name] for name in LAYERS if name in arrays}
        layers["height"] = np.where(np.isfinite(layers["height"]), layers["height"], np.nan)
        for name in layers.keys() - {"height", "normal", "bound"}:
            layers[name] = np.nan_to_num(layers[name], posinf=0.0, neginf=0.0)
        stamp = arrays.get("stamp", np.zeros(1)).item()
        resolution = arrays["resolution"].item()
        return cls.from_layers(stamp, resolution, arrays["origin"], **layers)


def _layer_shape(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape, 3) if name == "normal" else shape


def _read_arrays(path: Path, near: Array | None, reach: float) -> dict[str, Array]:
    source = f"map {path}"
    require_file(path, "map", MAX_MAP_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MAP_BYTES:
                limit = f"{MAX_MAP_BYTES / 1e6:g} MB"
                raise InputError(f"{source}: unpacks to more than the limit of {limit}")
            members = {name.lower().removesuffix(".npy"): name for name in archive.namelist()}
            layers = {key: name for key, name in members.items() if key in LAYERS}
            arrays = {key: npz.outline(archive, name) for key, name in layers.items()}
            for key in members.keys() & {"version", "stamp", "resolution", "origin"}:
                arrays[key] = npz.read(archive, members[key])
            require_version(arrays.get("version", np.array(1)).tolist(), MAP_VERSION, source)
            _check(arrays, source)
            window = _window(arrays, near, reach)
            corner = np.array([window[1].start, window[0].start])
            arrays["origin"] = arrays["origin"].ravel() + corner * arrays["resolution"].item()
            return arrays | {key: npz.read(archive, name, window) for key, name in layers.items()}
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError):
        raise InputError(
            f"{source}: not a .npz file; make one from a scan with `firl terrain`, or make a site "
            "from a world with `firl site build`"
        ) from None


def _window(arrays: dict[str, Array], near: Array | None, reach: float) -> tuple[slice, slice]:
    """The rows and the columns that `TerrainMap.load` keeps."""
    size = arrays["resolution"].item()
    low = np.zeros(2, int)
    high = np.array(arrays["height"].shape[::-1])
    if near is not None and len(near):
        places = (near - arrays["origin"].ravel()) / size
        if ((places >= low) & (places <= high - 1)).all():
            low = np.maximum(places.min(axis=0) - reach / size, low).astype(int)
            high = np.minimum(places.max(axis=0) + reach / size + 2, high).astype(int)
    return slice(low[1], high[1]), slice(low[0], high[0])


def _check(arrays: dict[str, Array], source: str) -> None:
    for name in ("height", "normal", "resolution", "origin"):
        if name not in arrays:
            raise InputError(f"{source}: it has no '{name}' array")
    for name, array in arrays.items():
        if np.asarray(array).dtype.kind not in "fiub":
            raise InputError(f"{source}: '{name}' must hold numbers")
    shape = arrays["height"].shape
    if len(shape) != 2 or not 0 < arrays["height"].size <= MAX_CELLS:
        raise InputError(f"{source}: 'height' must be a grid of 1 to {MAX_CELLS:,} cells")
    for name in LAYERS:
        if name in arrays and arrays[name].shape != _layer_shape(name, shape):
            raise InputError(f"{source}: '{name}' must have the shape {_layer_shape(name, shape)}")
    for name, count in (("resolution", 1), ("origin", 2), ("stamp", 1)):
        if name in arrays and not (arrays[name].size == count and np.isfinite(arrays[name]).all()):
            raise InputError(f"{source}: '{name}' must be {count} finite number{'s' * (count > 1)}")
    least, most = RESOLUTION_RANGE
    if not least <= round(arrays["resolution"].item(), 6) <= most:
        raise InputError(f"{source}: 'resolution' must lie between {least} and {most} m")
