// The robot's state in plain words: [tone, headline, reason].
import { sentence } from "./dom.js";

export function describe({ task, guard, fix, mission }) {
  if (!task || !guard) return ["", "Starting", "The nodes have not all reported yet."];
  const because = (reason) => reason && `${sentence(reason)}.`;
  if (guard.inhibited) return ["bad", "Stopped, and takes no goal", because(guard.reason)];
  if (guard.mode === "stopped") return ["warn", "Held by the guard", because(guard.reason)];
  if (guard.mode === "slowed") return ["warn", "Slowed by the guard", because(guard.reason)];
  if (task.state === "waiting") return ["warn", "Waiting", because(task.message)];
  if (task.state === "active") return ["good", "Walking", because(task.message)];
  if (guard.mode === "moving") return ["good", "Moving, with no task", ""];
  if (fix && !fix.good) return ["warn", "Not localised in the site", because(fix.message)];
  if (mission?.state === "paused" && task.outcome === "cancelled") {
    return ["warn", "The mission is paused", "It stands until you resume it, or give a goal."];
  }
  if (task.outcome === "reached") return ["good", "Arrived", because(task.message)];
  if (task.outcome === "cancelled") return ["", "Cancelled", "It stands until it is given a goal."];
  if (task.outcome === "estopped") return ["", "Ready", "The last task was ended by a stop."];
  if (task.outcome) return ["bad", "The task has failed", sentence(task.message)];
  return ["", "Ready", "It waits for a goal. Red by its feet may be only ground that it cannot see yet."];
}

export function describeMission(mission) {
  if (!mission || mission.state === "idle") return "None is running.";
  const loops = mission.loops === 1 ? "" : `, loop ${mission.loop} of ${mission.loops || "∞"}`;
  const skipped = mission.skipped ? `, ${mission.skipped} skipped` : "";
  const message = mission.message && `: ${mission.message}`;
  return `${mission.name}: ${mission.state}${loops}${skipped}${message}`;
}
