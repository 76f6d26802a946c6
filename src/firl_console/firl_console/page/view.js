// The 3D view: what is shown, and from where. The ground is drawn again only when it must be.
import { Camera, OVERHEAD, SLANT } from "./camera.js";
import { byId, element, notify } from "./dom.js";
import { Ground } from "./ground.js";
import { GroundPainter, HEIGHT_COLOURS, RISK_COLOURS } from "./ground_painter.js";
import { Marks } from "./marks.js";

const ROAM = 0.22; // of the camera's distance, by which the robot may leave the centre
const HEADROOM = 1.8; // m above the robot's ground, within which its flight is always shown
const EVERY_LEVEL = [-Infinity, Infinity];

export class View {
  camera = new Camera();
  ground = null;
  draft = {}; // the operator's aim, route and corners
  #marks = new Marks(byId("marks"), this.camera);
  #painter = null;
  #painted = "";
  #groundChanged = true;
  #scheduled = false;

  constructor(state) {
    this.state = state;
    this.#startPainter();
    byId("ground").addEventListener("webglcontextlost", (event) => event.preventDefault());
    byId("ground").addEventListener("webglcontextrestored", () => this.#startPainter());
    new ResizeObserver(() => this.#resize()).observe(byId("view"));
    byId("colouring").onchange = byId("storey").onchange = () => this.redraw();
    byId("follow").onclick = () => (this.follows = !this.follows);
    byId("overhead").onclick = () => {
      const camera = this.camera;
      camera.pitch = camera.pitch < OVERHEAD ? OVERHEAD : SLANT;
      if (camera.pitch === OVERHEAD) camera.yaw = Math.PI / 2;
      this.redraw();
    };
  }

  get follows() {
    return byId("follow").ariaPressed === "true";
  }

  set follows(value) {
    byId("follow").ariaPressed = String(value);
    this.redraw();
  }

  // [x, y, z of its ground, yaw], or undefined.
  get robotPose() {
    const { robot, setup } = this.state;
    return robot && [robot.pose[0], robot.pose[1], robot.z - setup.body[2], robot.pose[2]];
  }

  // The height at which a click beside the known ground lies.
  get floor() {
    const chosen = Number(byId("storey").value);
    return Number.isNaN(chosen) ? (this.robotPose?.[2] ?? 0) : chosen;
  }

  // [low, high] of the levels that are shown: those nearer to the storey than to any other.
  get levels() {
    const storeys = this.state.storeys ?? [];
    const choice = byId("storey").value;
    if (choice === "all" || !storeys.length) return EVERY_LEVEL;
    const z = this.floor;
    const between = storeys.slice(1).map((level, index) => (level + storeys[index]) / 2);
    const spare = choice === "robot" ? HEADROOM / 2 : 0;
    const low = between.findLast((level) => level <= z) ?? -Infinity;
    const high = between.find((level) => level > z) ?? Infinity;
    const rounded = Math.round(4 * z) / 4;
    return [Math.min(low, rounded - spare), Math.max(high, rounded + spare)];
  }

  take(changes) {
    if ("map" in changes) {
      for (const tile of this.ground?.tiles.values() ?? []) this.#painter?.release(tile);
      this.ground = new Ground(this.state.setup);
      this.#groundChanged = true;
    }
    if ("storeys" in changes) this.#listStoreys();
    if (Object.keys(changes).length > 1) this.redraw();
  }

  addTile(...tile) {
    const old = this.ground.add(...tile);
    this.#painter?.release(old);
    this.#groundChanged = true;
    this.redraw();
  }

  // What lies under a pixel: { point: [x, y, z], known }, or null above the horizon.
  pick(pixel) {
    const onGround = this.ground?.pick(this.camera, pixel, this.levels);
    const point = onGround ?? this.camera.onPlane(pixel, this.floor);
    return point && { point, known: Boolean(onGround) };
  }

  redraw() {
    this.camera.update();
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame(() => {
      this.#scheduled = false;
      if (this.ground) this.#draw();
    });
  }

  #startPainter() {
    for (const tile of this.ground?.tiles.values() ?? []) delete tile.meshes;
    this.#groundChanged = true;
    try {
      this.#painter = new GroundPainter(byId("ground"));
    } catch (error) {
      notify(error.message);
    }
  }

  #resize() {
    const { clientWidth: width, clientHeight: height } = byId("view");
    Object.assign(this.camera, { width, height });
    for (const canvas of [byId("ground"), byId("marks")]) {
      canvas.width = width * devicePixelRatio;
      canvas.height = height * devicePixelRatio;
    }
    this.#groundChanged = true;
    this.redraw();
  }

  #listStoreys() {
    const select = byId("storey");
    const before = select.value;
    const storeys = this.state.storeys.map((level) => [level, `Storey at ${level} m`]);
    const choices = [["robot", "Robot's storey"], ["all", "All storeys"], ...storeys.reverse()];
    select.replaceChildren(...choices.map(([value, text]) => element("option", { value }, text)));
    select.value = choices.some(([value]) => String(value) === before) ? before : "robot";
  }

  // The camera stands still while the robot is near the centre, and while a goal is being placed.
  #follow() {
    const camera = this.camera;
    const robot = this.robotPose;
    if (!robot || !this.follows || this.draft.held) return;
    const target = [robot[0], robot[1], this.floor];
    const offset = target.map((value, axis) => value - camera.target[axis]);
    const excess = 1 - (ROAM * camera.distance) / Math.hypot(offset[0], offset[1], 3 * offset[2]);
    if (!this.centred || excess > 0.5) camera.target = target;
    else if (excess > 0) camera.target = camera.target.map((v, axis) => v + excess * offset[axis]);
    this.centred = true;
    camera.update();
  }

  #draw() {
    this.#follow();
    const { camera, ground, state, levels } = this;
    const shown = (state.storeys ?? []).filter((level) => level >= levels[0] && level < levels[1]);
    const heights = [(shown[0] ?? 0) - 1, (shown.at(-1) ?? 0) + 1.5];
    const style = { colouring: byId("colouring").value, levels, heights };
    const wanted = String([camera.eye, camera.forward, camera.right, Object.values(style)]);
    if (this.#groundChanged || wanted !== this.#painted) {
      this.#painter?.draw(ground, state.setup, camera, style);
      this.#showLegend(style);
      byId("overhead").ariaPressed = String(camera.pitch >= OVERHEAD);
    }
    this.#painted = wanted;
    this.#groundChanged = false;
    this.#marks.draw(this.#scene(), state.setup);
  }

  #scene() {
    const { ground, state, draft, floor, robotPose } = this;
    const [low, high] = this.levels;
    const isShown = ({ z }) => z == null || (z >= low && z < high);
    const z = robotPose?.[2] ?? 0;
    const laid = ([x, y, yaw], near) => [x, y, ground.heightNear(x, y, near, Infinity), yaw];
    const path = ground.drape(state.path ?? [], z);
    const running = ["waiting", "active"].includes(state.task?.state);
    const hasGoal = state.goal && (running || state.block) && state.task?.behavior !== "return_to_view";
    return {
      robot: robotPose && { pose: robotPose, tilt: state.robot.tilt },
      path,
      goal: hasGoal && laid(state.goal, path.at(-1)?.[2] ?? z),
      block: state.block && laid(state.block, z),
      movers: state.movers ?? [],
      places: (state.site?.places ?? []).filter(isShown).map((place) => ({
        name: place.name,
        pose: laid(place.pose, place.z ?? floor),
      })),
      zones: (state.site?.zones ?? []).filter(isShown).map((zone) => ({
        ...zone,
        corners: zone.polygon.map(([x, y]) => [x, y, zone.z ?? floor]),
      })),
      aim: draft.aim,
      route: ground.drape(draft.route ?? [], z),
      corners: draft.corners ?? [],
    };
  }

  #showLegend({ colouring, heights }) {
    const [low, high] = heights;
    const keys = {
      rule: this.state.setup.rules.map(([, , name, colour]) => [name, colour]),
      height: HEIGHT_COLOURS.map((colour, k) => [`${(low + (k * (high - low)) / 3).toFixed(1)} m`, colour]),
      risk: RISK_COLOURS.map((colour, k) => [["no risk", "low", "high", "the robot's limit"][k], colour]),
    }[colouring];
    const entries = [...keys, ["not seen", "#e9ecf0"], ["moving", "#f08030"]].map(([name, colour]) => {
      const swatch = element("i", {});
      swatch.style.background = colour;
      return element("li", {}, swatch, name);
    });
    byId("legend").replaceChildren(...entries);
  }
}
