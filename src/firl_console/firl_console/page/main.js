// Joins the parts, and keeps the two things that must always work: the stop, and the staleness.
import { byId, notify, say, sentence } from "./dom.js";
import { watchGestures } from "./gestures.js";
import { Link } from "./link.js";
import { Panel } from "./panel.js";
import { Tools } from "./tools.js";
import { View } from "./view.js";
import { describe } from "./wording.js";

const STOP_PATIENCE = 1000; // ms
const OTHER_STOP = "To stop a real robot, use its own e-stop.";

export const link = new Link({
  frame(changes) {
    showState();
    panel.take(changes);
    view.take(changes);
  },
  tile: (...tile) => view.addTile(...tile),
  close: showState,
  refusal: notify,
});

let stopProblem = "";

async function stop() {
  const asked = link.ask({ do: "stop" }, STOP_PATIENCE);
  tools.discard();
  const answer = await asked;
  stopProblem = answer.ok ? "" : `The stop is NOT confirmed: ${answer.message}. ${OTHER_STOP}`;
  showState();
}

// Escape always stops. Space does, unless a name is being typed, and it never presses a button.
function onKey(event) {
  const typing = event.target === byId("draft-name");
  if (event.key !== "Escape" && (event.key !== " " || typing)) return;
  event.preventDefault();
  if (event.type === "keydown" && !event.repeat) stop();
}

byId("stop").onpointerdown = stop;
byId("stop").onclick = (event) => event.detail === 0 && stop(); // by the Enter key
addEventListener("keydown", onKey, true);
addEventListener("keyup", onKey, true);

function showState() {
  const { state } = link;
  const linked = link.open && state.setup && link.silence <= state.setup.staleAfter;
  const stale = linked ? state.stale.join("; ") : "";
  const silence = link.open ? `Nothing has come for ${link.silence.toFixed(0)} s` : "The link is lost";
  let [tone, headline, reason] = describe(state);
  let banner = stale && `${sentence(stale)}. What is shown may be out of date.`;
  if (stale) [tone, headline, reason] = ["bad", "The data is stale", `Last heard: ${headline}. ${reason}`];
  if (!linked && state.setup) {
    [tone, headline, reason] = ["bad", "No link", "If FiRL was restarted, open the new link that it printed."];
    banner = `${silence}, and the robot may still be moving. ${OTHER_STOP}`;
  }
  if (linked && !stale && state.guard?.inhibited) stopProblem = "";
  document.body.classList.toggle("unlinked", !linked);
  document.body.classList.toggle("stale", !linked || Boolean(stale));
  for (const control of document.querySelectorAll(".command")) control.disabled = !linked;
  byId("state").className = tone;
  byId("release").hidden = !state.guard?.inhibited;
  byId("cancel").hidden = state.guard?.inhibited || !["waiting", "active"].includes(state.task?.state);
  byId("stale").hidden = !(stopProblem || banner);
  say("headline", headline);
  say("reason", reason);
  say("stale", stopProblem || banner);
  document.title = `${headline} · FiRL`;
}

setInterval(showState, 200);

export const view = new View(link.state);
const tools = new Tools(view, link);
const panel = new Panel(link, tools);
watchGestures(view, tools);
