// The mouse, the wheel and fingers. One pointer works the tool; all else moves the camera.
import { byId } from "./dom.js";

const TURN = 0.006; // rad per pixel

export function watchGestures(view, tools) {
  const canvas = byId("marks");
  const camera = view.camera;
  const pointers = new Map();
  let mode = null;
  const pixelOf = (event) => [event.offsetX, event.offsetY];

  function pan(from, to) {
    camera.pan(from, to);
    view.follows = false;
  }

  function pinch(before, after) {
    const middle = ([a, b]) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
    const span = ([a, b]) => Math.hypot(a[0] - b[0], a[1] - b[1]) + 1;
    const angle = ([a, b]) => Math.atan2(a[1] - b[1], a[0] - b[0]);
    pan(middle(before), middle(after));
    camera.distance *= span(before) / span(after);
    camera.yaw += angle(after) - angle(before);
  }

  canvas.oncontextmenu = (event) => event.preventDefault();

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pixelOf(event));
    if (mode === "tool") tools.abandon();
    if (pointers.size > 1) mode = "pinch";
    else if (event.button === 1 || event.shiftKey) mode = "pan";
    else if (event.button === 2) mode = "turn";
    else mode = ["turn", "pan"].includes(tools.chosen) ? tools.chosen : "tool";
    if (mode === "tool") tools.press(pixelOf(event));
  };

  canvas.onpointermove = (event) => {
    const from = pointers.get(event.pointerId);
    if (!from) return;
    const to = pixelOf(event);
    const before = [...pointers.values()];
    pointers.set(event.pointerId, to);
    if (mode === "tool") tools.drag(to);
    if (mode === "pan") pan(from, to);
    if (mode === "pinch" && pointers.size === 2) pinch(before, [...pointers.values()]);
    if (mode === "turn") {
      camera.yaw -= TURN * (to[0] - from[0]);
      camera.pitch += TURN * (to[1] - from[1]);
    }
    view.redraw();
  };

  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (mode === "tool" && event.type === "pointerup") tools.release();
    else if (mode === "tool") tools.abandon();
    pointers.delete(event.pointerId);
    mode = null;
  };

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    camera.distance *= Math.exp(Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 500, 0.2));
    view.redraw();
  }, { passive: false });
}
