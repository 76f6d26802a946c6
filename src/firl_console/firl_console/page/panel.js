// The figures, sliders and lists beside the view. Each shows what the robot reports.
import { byId, duration, element, notify, say, sentence } from "./dom.js";
import { describeMission } from "./wording.js";

const SLIDERS = { speed_limit: " m/s", risk_alpha: "" };
const MAX_ENTRIES = 300;
// Forward is up, and left is left.
const drawn = ([forward, left]) => [-left, -forward];
const percentage = (share) => (share < 0.001 ? "< 0.1%" : `${(100 * share).toFixed(1)}%`);

export class Panel {
  #sliding = null;

  constructor(link, tools) {
    this.link = link;
    this.state = link.state;
    this.tools = tools;
    for (const id of ["cancel", "release", "pause_mission", "resume_mission", "cancel_mission"]) {
      byId(id).onclick = () => this.#ask({ do: id });
    }
    for (const name in SLIDERS) this.#watchSlider(name);
  }

  take(changes) {
    const shows = {
      setup: this.#setup,
      task: this.#task,
      robot: this.#velocity,
      envelope: (rim) => byId("holdable").setAttribute("points", rim.map(drawn).join(" ")),
      battery: (share) => say("battery", share === null ? "–" : `${Math.round(100 * share)}%`),
      settings: this.#settings,
      mission: this.#mission,
      site: this.#site,
      fix: this.#siteState,
      nodes: this.#nodes,
    };
    for (const name in shows) if (name in changes) shows[name].call(this, changes[name]);
  }

  async #ask(command) {
    const answer = await this.link.ask(command);
    notify(answer.ok ? "" : answer.message);
  }

  #watchSlider(name) {
    const slider = byId(name);
    slider.oninput = () => {
      this.#sliding = name;
      say(`${name}-value`, `${slider.valueAsNumber.toFixed(2)}${SLIDERS[name]}`);
    };
    slider.onchange = async () => {
      await this.#ask({ do: "adjust", name, value: slider.valueAsNumber });
      slider.onblur();
    };
    slider.onblur = () => {
      this.#sliding = null;
      this.#settings(this.state.settings);
    };
  }

  #setup({ limits, topSpeed, namespace }) {
    const [xs, ys] = [0, 1].map((axis) => limits.map((point) => 1.15 * drawn(point)[axis]));
    const [left, top] = [xs, ys].map((values) => Math.min(...values));
    byId("envelope").setAttribute("viewBox", [left, top, Math.max(...xs) - left, Math.max(...ys) - top]);
    byId("limits").setAttribute("points", limits.map(drawn).join(" "));
    byId("speed_limit").max = Math.ceil(20 * topSpeed) / 20;
    say("graph-name", `Nodes in ${namespace}`);
    this.#mission(this.state.mission);
  }

  #settings(settings) {
    for (const name in SLIDERS) {
      if (name === this.#sliding) continue;
      const value = Math.min(settings[name], byId(name).max);
      byId(name).value = value;
      say(`${name}-value`, `${value.toFixed(2)}${SLIDERS[name]}`);
    }
  }

  #task({ state, time, distance, chance, done }) {
    const running = ["waiting", "active"].includes(state);
    say("time", running && time !== null ? duration(time) : "–");
    say("distance", running && distance !== null ? `${distance.toFixed(1)} m` : "–");
    say("chance", running && chance !== null ? percentage(chance) : "–");
    byId("done").value = running ? done : 0;
  }

  #velocity({ twist }) {
    const [forward, left, turn] = twist.map((value) => value.toFixed(2).replace("-0.00", "0.00"));
    byId("velocity").setAttribute("d", `M0 0L${drawn(twist)}`);
    say("twist", `${forward} m/s forward\n${left} m/s left\n${turn} rad/s turn`);
  }

  #mission(mission) {
    const state = mission?.state;
    const underWay = ["running", "paused"].includes(state);
    const steps = (underWay ? mission.steps : []).map((label, index) =>
      element("li", { className: index + 1 === mission.step ? "present" : "" }, label),
    );
    say("mission-state", describeMission(mission));
    byId("mission-steps").replaceChildren(...steps);
    byId("mission-steps").scrollTop = (steps[mission?.step - 1]?.offsetTop ?? 0) - 40;
    byId("pause_mission").hidden = state !== "running";
    byId("resume_mission").hidden = state !== "paused";
    byId("cancel_mission").hidden = !underWay;
    byId("choose-mission").hidden = underWay;
  }

  #site({ name, places, zones }) {
    const button = (text, onclick) => element("button", { className: "command", onclick }, text);
    const entry = (text, ...buttons) => element("li", {}, element("span", {}, text), ...buttons);
    const remover = (kind, name) => button("Delete", () => this.tools.askToRemove(kind, name));
    const placeEntries = places.slice(0, MAX_ENTRIES).map((place) =>
      entry(place.name, button("Route", () => this.tools.aimAt(place)), remover("place", place.name)),
    );
    const zoneEntries = zones.slice(0, MAX_ENTRIES).map(({ name, type }) =>
      entry(`${name ?? ""} (${type.replace("_", " ")})`, ...(name ? [remover("zone", name)] : [])),
    );
    document.body.classList.add("in-site");
    say("site-name", `Site ${name}`);
    byId("places").replaceChildren(...placeEntries);
    byId("zones").replaceChildren(...zoneEntries);
    this.#siteState();
  }

  #siteState() {
    const { site, fix } = this.state;
    const problem = site?.problem || (fix?.good ? "" : (fix?.message ?? ""));
    byId("site-state").className = problem ? "bad" : "";
    say("site-state", sentence(problem) || "The robot is localised.");
  }

  #nodes(nodes) {
    const lines = nodes.map(([name, className, message]) =>
      element("li", { className }, element("b", {}, name), element("span", {}, message)),
    );
    byId("nodes").replaceChildren(...lines);
  }
}
