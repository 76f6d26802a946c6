// The ground's tiles: where they are, what a ray meets, and their boxes. See board.py for the format.
const SLAB = 0.2; // m that a floor is drawn thick
const SOLID = 1.5; // m up to which an edge is drawn down to the ground beside it
const HEIGHT = 0;
const LEVEL = 1;
const RULE = 2;
const PLANES = 4;

export class Ground {
  tiles = new Map();

  constructor(setup) {
    this.units = setup.tile;
    this.rules = Object.fromEntries(setup.rules.map(([number, name]) => [name, number]));
  }

  // Returns the tile that it replaces, if any.
  add(column, row, base, planes) {
    const area = this.units.side ** 2;
    const surfaces = [];
    for (let first = 0; first < planes.length; first += PLANES * area) {
      surfaces.push(planes.subarray(first, first + PLANES * area));
    }
    const old = this.tiles.get(`${column} ${row}`);
    this.tiles.set(`${column} ${row}`, { column, row, base, surfaces });
    return old;
  }

  // Every surface at a point, each with its top, its level and its rule.
  column(x, y) {
    const { side, cell, height, level } = this.units;
    const [i, j] = [x, y].map((value) => Math.floor(value / cell));
    const tile = this.tiles.get(`${Math.floor(i / side)} ${Math.floor(j / side)}`);
    if (!tile) return [];
    const index = (j - tile.row * side) * side + i - tile.column * side;
    const read = (planes, plane) => planes[plane * side * side + index];
    return tile.surfaces
      .filter((planes) => read(planes, RULE))
      .map((planes) => ({
        top: tile.base + height * read(planes, HEIGHT),
        level: tile.base + level * read(planes, LEVEL),
        rule: read(planes, RULE),
      }));
  }

  // The height of the ground at a point that is nearest to `z` and within `reach`, or else `z`.
  heightNear(x, y, z, reach = 1) {
    const heights = this.column(x, y).map((each) => this.#footing(each));
    const near = heights.filter((height) => Math.abs(height - z) <= reach);
    return near.sort((a, b) => Math.abs(a - z) - Math.abs(b - z))[0] ?? z;
  }

  // Poses as [x, y, z, yaw], each on the ground that follows on from the last one's.
  drape(poses, z) {
    return poses.map(([x, y, yaw]) => [x, y, (z = this.heightNear(x, y, z)), yaw]);
  }

  // The first surface with a level in `range` that a pixel's ray meets, as [x, y, z]; or null.
  pick(camera, pixel, [low, high]) {
    const ray = camera.ray(pixel);
    for (let range = 0; range < 5 * camera.distance; range += this.units.cell / 2) {
      const [x, y, z] = camera.eye.map((value, axis) => value + range * ray[axis]);
      for (const surface of this.column(x, y)) {
        const inside = z <= surface.top && z >= Math.min(surface.top, surface.level) - SLAB;
        if (inside && surface.level >= low && surface.level < high) {
          return [x, y, this.#footing(surface)];
        }
      }
    }
    return null;
  }

  // One surface as triangles. A vertex is x and y in cells, z in height units, and its face.
  mesh(planes) {
    const { side, height, level } = this.units;
    const area = side * side;
    const done = planes.slice(RULE * area, (RULE + 1) * area).map((rule) => !rule);
    const vertices = [];
    for (let first = 0; first < area; first++) {
      if (done[first]) continue;
      const top = planes[first];
      const floor = planes[LEVEL * area + first];
      const joins = (index) =>
        !done[index] &&
        Math.abs(planes[index] - top) <= 1 &&
        Math.abs(planes[LEVEL * area + index] - floor) <= 1;
      const x = first % side;
      const y = (first - x) / side;
      let wide = 1;
      while (x + wide < side && joins(first + wide)) wide++;
      let deep = 0;
      const rowJoins = (start) => {
        for (let index = start; index < start + wide; index++) if (!joins(index)) return false;
        return true;
      };
      for (; y + deep < side && rowJoins(first + deep * side); deep++) {
        done.fill(1, first + deep * side, first + deep * side + wide);
      }
      let bottom = Math.min(top, (floor * level) / height) - SLAB / height;
      const reachDown = (column, row) => {
        const beside = row * side + column;
        const seen = Math.min(column, row) >= 0 && Math.max(column, row) < side && planes[RULE * area + beside];
        if (seen && top - planes[beside] < SOLID / height) bottom = Math.min(bottom, planes[beside]);
      };
      for (let column = x; column < x + wide; column++) for (const row of [y - 1, y + deep]) reachDown(column, row);
      for (let row = y; row < y + deep; row++) for (const column of [x - 1, x + wide]) reachDown(column, row);
      addBox(vertices, x, y, x + wide, y + deep, Math.round(bottom), top);
    }
    return new Int16Array(vertices);
  }

  #footing(surface) {
    return surface.rule >= this.rules.DROP ? surface.level : surface.top;
  }
}

// Faces: 0 is the top, and 1 to 4 look south, east, north and west. All wind anticlockwise.
function addBox(vertices, west, south, east, north, bottom, top) {
  const corners = [[west, south], [east, south], [east, north], [west, north]];
  for (const corner of [0, 1, 2, 0, 2, 3]) vertices.push(...corners[corner], top, 0);
  corners.forEach(([x0, y0], index) => {
    const [x1, y1] = corners[(index + 1) % 4];
    const face = index + 1;
    vertices.push(x0, y0, bottom, face, x1, y1, bottom, face, x1, y1, top, face);
    vertices.push(x0, y0, bottom, face, x1, y1, top, face, x0, y0, top, face);
  });
}
