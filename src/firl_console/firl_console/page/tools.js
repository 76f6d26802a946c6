// Goals, places, zones and missions are drafted first. Nothing is sent until one is confirmed.
import { byId, duration, notify, say, sentence } from "./dom.js";

const LEAST_DRAG = 12; // pixels that give a heading
const MAX_MISSION = 200000; // bytes
const HINTS = {
  goal: "Click the ground for a goal, and drag for its heading.",
  turn: "Drag to turn the view. The wheel, or two fingers, zoom.",
  pan: "Drag to move the view. The wheel, or two fingers, zoom.",
  place: "Click where the place is, and drag for its heading.",
  zone: "Click each corner of the zone.",
  guess: "Click where the robot stands, and drag the way that it faces.",
};
const CONFIRMATIONS = {
  goal: "Go",
  place: "Save",
  zone: "Save",
  guess: "Set",
  mission: "Start",
  removal: "Delete",
};
const centimetres = (values) => values.map((value) => Math.round(100 * value) / 100);

export class Tools {
  chosen = "goal";
  #pressed = null;

  constructor(view, link) {
    this.view = view;
    this.link = link;
    for (const button of byId("tools").children) button.onclick = () => this.choose(button.value);
    byId("discard").onclick = () => this.discard();
    byId("zone-type").onchange = () => this.#show();
    byId("choose-mission").onclick = () => byId("mission-file").click();
    byId("mission-file").onchange = ({ target }) => this.#openMission(target);
    byId("draft").onsubmit = (event) => {
      event.preventDefault();
      this.#confirm();
    };
    this.choose("goal");
  }

  choose(tool) {
    this.chosen = tool;
    for (const button of byId("tools").children) button.ariaPressed = String(button.value === tool);
    say("hint", HINTS[tool]);
    if (!["turn", "pan", this.view.draft.kind].includes(tool)) this.discard();
  }

  discard() {
    this.#pressed = null;
    this.#set({});
    byId("draft-name").value = "";
  }

  press(pixel) {
    const picked = this.view.pick(pixel);
    if (!picked) return;
    const before = this.view.draft;
    this.#pressed = { pixel, before };
    if (this.chosen === "zone") {
      this.#set({ kind: "zone", corners: [...(before.corners ?? []), picked.point], held: true });
      return;
    }
    const [x, y] = picked.point;
    const [robotX, robotY] = this.view.robotPose ?? [0, 0];
    const aim = [...picked.point, Math.atan2(y - robotY, x - robotX)];
    this.#set({ kind: this.chosen, aim, known: picked.known, held: true });
  }

  drag(pixel) {
    const aim = this.view.draft.aim;
    if (!aim || !this.#pressed) return;
    const towards = this.view.camera.onPlane(pixel, aim[2]);
    const moved = Math.hypot(...pixel.map((value, axis) => value - this.#pressed.pixel[axis]));
    if (towards && moved >= LEAST_DRAG) aim[3] = Math.atan2(towards[1] - aim[1], towards[0] - aim[0]);
  }

  release() {
    if (!this.#pressed) return;
    this.#pressed = null;
    const draft = this.view.draft;
    draft.held = draft.kind === "zone";
    if (draft.kind === "goal") this.#preview(draft);
    else this.#show();
  }

  // A second finger has come down, so the first was not meant for the tool.
  abandon() {
    if (this.#pressed) this.#set(this.#pressed.before);
    this.#pressed = null;
  }

  aimAt(place) {
    const [x, y, yaw] = place.pose;
    const z = place.z ?? this.view.ground.heightNear(x, y, this.view.floor, Infinity);
    this.choose("goal");
    this.#set({ kind: "goal", aim: [x, y, z, yaw], known: place.z !== null, name: place.name });
    this.#preview(this.view.draft);
  }

  // Not by `confirm()`, whose dialogue would keep the stop button from being pressed.
  askToRemove(entry, name) {
    this.#set({ kind: "removal", entry, name, words: `Delete the ${entry} “${name}” from the site?` });
  }

  #set(draft) {
    this.view.draft = draft;
    this.#show();
  }

  async #preview(draft) {
    draft.words = "Planning…";
    this.#show();
    const answer = await this.link.ask({ do: "preview", ...aimed(draft) });
    const target = draft.name ? `To ${draft.name}: ` : "";
    draft.route = answer.ok ? answer.route : [];
    draft.words = answer.ok
      ? `${target}${answer.distance.toFixed(1)} m, about ${duration(answer.time)}`
      : `${target}${sentence(answer.message)}. Go lets it try anyway.`;
    this.#show();
  }

  async #openMission(input) {
    const [file] = input.files;
    if (file.size > MAX_MISSION) notify(`${file.name} is larger than the limit of 200 kB`);
    else this.#set({ kind: "mission", name: file.name, text: await textOf(file), words: file.name });
    input.value = "";
  }

  #show() {
    const { kind, words, corners } = this.view.draft;
    const speedy = ["speed", "drift"].includes(byId("zone-type").value);
    byId("draft").hidden = !kind || (Boolean(this.#pressed) && kind !== "zone");
    byId("draft-name").hidden = !["place", "zone"].includes(kind);
    byId("draft-name").required = !byId("draft-name").hidden;
    byId("zone-type").hidden = kind !== "zone";
    byId("zone-speed").hidden = !(kind === "zone" && speedy);
    say("draft-words", words ?? (corners ? `Corners: ${corners.length}` : ""));
    say("confirm", CONFIRMATIONS[kind] ?? "");
    this.view.redraw();
  }

  async #confirm() {
    const draft = this.view.draft;
    const name = byId("draft-name").value.trim();
    const command = {
      goal: () => ({ do: "go", ...aimed(draft) }),
      guess: () => ({ do: "guess_pose", ...aimed(draft) }),
      place: () => ({ do: "add_place", name, pose: aimed(draft).pose, z: aimed(draft).z }),
      zone: () => ({ do: "add_zone", zone: zoneOf(name, draft.corners) }),
      mission: () => ({ do: "run_mission", name: draft.name, text: draft.text }),
      removal: () => ({ do: `remove_${draft.entry}`, name: draft.name }),
    }[draft.kind]();
    notify("");
    const answer = await this.link.ask(command);
    if (!answer.ok) notify(answer.message);
    else if (draft === this.view.draft) this.discard();
  }
}

function aimed({ aim, known }) {
  const [x, y, z, yaw] = centimetres(aim);
  return { pose: [x, y, yaw], z, known };
}

// It lies on the storey of its first corner, and points along its first side.
function zoneOf(name, corners) {
  const type = byId("zone-type").value;
  const speed = Number(byId("zone-speed").firstElementChild.value);
  const [first, second = first] = corners;
  const heading = Math.atan2(second[1] - first[1], second[0] - first[0]);
  const rule = {
    speed: { limit: speed },
    one_way: { heading: centimetres([heading])[0] },
    drift: { velocity: centimetres([speed * Math.cos(heading), speed * Math.sin(heading)]) },
  }[type];
  const polygon = corners.map((corner) => centimetres(corner.slice(0, 2)));
  return { name, type, polygon, z: centimetres(first)[2], ...rule };
}

// Unlike `file.text()`, a FileReader follows a byte-order mark, so UTF-16 is read too.
function textOf(file) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onloadend = () => resolve(reader.result ?? "");
    reader.readAsText(file);
  });
}
