// All that lies on the ground, drawn over it so that no wall or ceiling hides it.
// A pose here is [x, y, z, yaw], with z on the ground.
const INK = "#1d2530";
const PATH = "#1149a8";
const DRAFT = "#c2187a";
const GOAL = "#13683a";
const ZONES = { keep_out: "#c62828", speed: "#b97a00", one_way: "#00838f", drift: "#6a4fc2" };
const ARROW_SPACING = 0.7; // m between the headings that a path shows
const MAX_LABELS = 150;
const LINE = 16; // pixels

export class Marks {
  constructor(canvas, camera) {
    this.pen = canvas.getContext("2d");
    this.camera = camera;
  }

  // `scene` is from `View.#scene`.
  draw(scene, setup) {
    const pen = this.pen;
    const scale = pen.canvas.width / this.camera.width;
    pen.setTransform(scale, 0, 0, scale, 0, 0);
    pen.clearRect(0, 0, this.camera.width, this.camera.height);
    pen.lineJoin = pen.lineCap = "round";
    this.size = setup.body;
    this.labels = [];
    for (const zone of scene.zones) this.#zone(zone);
    for (const { name, pose } of scene.places) {
      this.#arrow(pose, 0.3, INK);
      this.labels.push([name, pose, INK]);
    }
    this.#path(scene.path, PATH, []);
    if (scene.goal) this.#footprint(scene.goal, GOAL, `${GOAL}30`);
    if (scene.block) {
      this.#footprint(scene.block, "#000000", "#ffe600a0");
      this.labels.push(["blocked here", scene.block, ZONES.keep_out]);
    }
    for (const mover of scene.movers) this.#mover(mover);
    if (scene.robot) this.#robot(scene.robot, setup);
    this.#path(scene.route, DRAFT, [2, 7]);
    if (scene.aim) this.#footprint(scene.aim, DRAFT, `${DRAFT}30`);
    this.#shape(scene.corners, DRAFT, `${DRAFT}30`);
    for (const corner of scene.corners) this.#shape([corner, corner], DRAFT, null, 9);
    const back = scene.robot && this.camera.project(placed(scene.robot.pose, [0, 0, setup.body[2]]));
    this.taken = back ? [[...back, 2 * LINE]] : [];
    for (const label of this.labels.slice(-MAX_LABELS).reverse()) this.#label(...label);
  }

  // A line through points, or with a fill a polygon.
  #shape(points, stroke, fill = null, width = 2, dashes = []) {
    const pixels = points.map((point) => this.camera.project(point.slice(0, 3))).filter(Boolean);
    if (!pixels.length) return;
    const pen = this.pen;
    pen.beginPath();
    pixels.forEach(([x, y], index) => pen.lineTo(x + index * 1e-3, y));
    if (fill) {
      pen.closePath();
      pen.fillStyle = fill;
      pen.fill();
    }
    pen.setLineDash(dashes);
    pen.lineWidth = width;
    pen.strokeStyle = stroke;
    pen.stroke();
  }

  // It moves up until it covers neither the robot nor another label, or is left out.
  #label(name, point, colour) {
    const pixel = this.camera.project(point.slice(0, 3));
    if (!pixel) return;
    const pen = this.pen;
    pen.font = "600 13px system-ui, sans-serif";
    const text = name.slice(0, 40);
    const width = pen.measureText(text).width;
    const isFree = (row) =>
      this.taken.every(([x, y, w]) => Math.abs(x - pixel[0]) > (w + width) / 2 + 4 || Math.abs(y - row) >= LINE - 1);
    const row = [1, 2, 3, 4].map((lines) => pixel[1] - lines * LINE).find(isFree);
    if (row === undefined) return;
    this.taken.push([pixel[0], row, width]);
    pen.textAlign = "center";
    pen.setLineDash([]);
    pen.lineWidth = 4;
    pen.strokeStyle = "#ffffff";
    pen.fillStyle = colour;
    pen.strokeText(text, pixel[0], row);
    pen.fillText(text, pixel[0], row);
  }

  #arrow(pose, size, colour) {
    const outline = [[1, 0], [-0.6, 0.6], [-0.25, 0], [-0.6, -0.6]];
    this.#shape(outline.map(([x, y]) => placed(pose, [size * x, size * y, 0])), "#ffffff", colour, 1);
  }

  #path(poses, colour, dashes) {
    this.#shape(poses, colour, null, 3, dashes);
    let last = poses[0];
    for (const pose of poses) {
      if (Math.hypot(pose[0] - last[0], pose[1] - last[1]) < ARROW_SPACING) continue;
      this.#arrow(pose, 0.2, colour);
      last = pose;
    }
  }

  #footprint(pose, stroke, fill) {
    const [length, width] = this.size;
    const at = ([x, y]) => placed(pose, [(x * length) / 2, (y * width) / 2, 0]);
    this.#shape(SQUARE.map(at), stroke, fill);
    this.#shape([[0.4, 1], [1, 0], [0.4, -1]].map(at), stroke);
  }

  #zone({ name, type, corners, limit, heading, velocity }) {
    const colour = ZONES[type];
    const middle = [0, 1, 2].map((axis) => corners.reduce((sum, at) => sum + at[axis], 0) / corners.length);
    const direction = velocity ? Math.atan2(velocity[1], velocity[0]) : heading;
    this.#shape(corners, colour, `${colour}38`, 2, [8, 5]);
    if (direction !== undefined) this.#arrow([...middle, direction], 0.5, colour);
    const rule = limit ? `${limit} m/s` : type.replace("_", " ");
    this.labels.push([name ? `${name}: ${rule}` : rule, middle, colour]);
  }

  // The sides that face the camera, and then the top.
  #box(corner, [length, width, low, high], sides, top) {
    const at = ([x, y], z) => corner([(x * length) / 2, (y * width) / 2, z]);
    SQUARE.forEach((from, index) => {
      const to = SQUARE[(index + 1) % 4];
      const face = [at(from, low), at(to, low), at(to, high), at(from, high)];
      const [a, b, c] = face.map((point) => this.camera.project(point));
      const facing = a && b && c && (b[0] - a[0]) * (c[1] - a[1]) < (b[1] - a[1]) * (c[0] - a[0]);
      if (facing) this.#shape(face, INK, sides, 1);
    });
    this.#shape(SQUARE.map((each) => at(each, high)), INK, top, 1);
  }

  #robot({ pose, tilt }, setup) {
    const [length, width, standing] = setup.body;
    const body = ([x, y, z]) => placed(pose, turned([x, y, z], tilt), standing);
    this.#footprint(pose, "#00000000", "#00000030");
    for (const [x, y] of SQUARE) {
      const hip = [(x * setup.feet[0]) / 2, (y * setup.feet[1]) / 2];
      const leg = [[0, 0], [-0.3, -0.5], [0, -1]];
      this.#shape(leg.map(([back, down]) => body([hip[0] + back * standing, hip[1], down * standing])), INK, null, 4);
    }
    this.#box(body, [0.85 * length, 0.62 * width, -0.08, 0.1], "#d9a400", "#ffcf1f");
    this.#shape([[0.4, 0], [0.18, 0.25], [0.18, -0.25]].map(([x, y]) => body([x * length, y * width, 0.1])), INK, INK, 1);
  }

  #mover({ pose, size, velocity }) {
    const [x, y, z] = pose;
    const ahead = [x + velocity[0], y + velocity[1], z, Math.atan2(velocity[1], velocity[0])];
    this.#shape([pose, ahead], "#e65100", null, 3);
    this.#arrow(ahead, 0.2, "#e65100");
    this.#box((point) => placed(pose, point), [size[0], size[1], 0, size[2]], "#f08030b0", "#ffa860d0");
  }
}

const SQUARE = [[1, 1], [-1, 1], [-1, -1], [1, -1]];

function placed([x, y, z, yaw], [ahead, left, up], lift = 0) {
  const cos = Math.cos(yaw);
  const sin = Math.sin(yaw);
  return [x + cos * ahead - sin * left, y + sin * ahead + cos * left, z + up + lift];
}

function turned([x, y, z], [roll, pitch]) {
  const up = y * Math.sin(roll) + z * Math.cos(roll);
  const left = y * Math.cos(roll) - z * Math.sin(roll);
  return [x * Math.cos(pitch) + up * Math.sin(pitch), left, up * Math.cos(pitch) - x * Math.sin(pitch)];
}
