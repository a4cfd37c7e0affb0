// Zooming, moving and turning the map, by mouse or by keyboard.
"use strict";

const ZOOM_STEP = 1.4, PAN_STEP = 0.15, TURN_STEP = Math.PI / 12;
// To the right, up, and inwards.
const MOVES = { ArrowLeft: [-1, 0, 0], ArrowRight: [1, 0, 0], ArrowUp: [0, 1, 0], ArrowDown: [0, -1, 0], "+": [0, 0, 1], "=": [0, 0, 1], "-": [0, 0, -1] };

function panned({ xaxis, yaxis }, [right, up, inwards]) {
  const moved = ({ range: [low, high] }, step) => [-1, 1].map((side) => (low + high) / 2 + (high - low) * (step * PAN_STEP + side / 2 / ZOOM_STEP ** inwards));
  return { "xaxis.range": moved(xaxis, right), "yaxis.range": moved(yaxis, up) };
}

function turned({ scene: { camera } }, [right, up, inwards]) {
  const { center } = camera, [x, y, z] = [..."xyz"].map((axis) => camera.eye[axis] - center[axis]);
  const away = Math.hypot(x, y, z) / ZOOM_STEP ** inwards, around = Math.atan2(y, x) + right * TURN_STEP;
  const above = Math.max(-1.5, Math.min(1.5, Math.atan2(z, Math.hypot(x, y)) + up * TURN_STEP)), flat = away * Math.cos(above);
  const eye = { x: center.x + flat * Math.cos(around), y: center.y + flat * Math.sin(around), z: center.z + away * Math.sin(above) };
  return { "scene.camera": { ...camera, eye } };
}

/** Keep `VIEW` as the reader leaves the map, and `rename` it then. Returns what resets the view. */
function steer(node, redraw, rename) {
  const button = byId("unzoom");
  const reset = () => {
    Object.assign(VIEW, { ranges: null, camera: null });
    if (document.activeElement === button) node.focus();
    button.hidden = true;
    redraw();
  };
  button.onclick = reset;
  node.on("plotly_doubleclick", reset);
  node.on("plotly_relayout", (change) => {
    if ("scene.camera" in change) VIEW.camera = structuredClone(change["scene.camera"]);
    else if (Object.keys(change).some((key) => key.includes("axis.range"))) VIEW.ranges = ["xaxis", "yaxis"].map((axis) => [...node.layout[axis].range]);
    else return;
    button.textContent = VIEW.camera ? "Reset the view" : "Zoom out";
    button.hidden = false;
    rename();
  });
  node.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !(event.key === "0" || event.key in MOVES)) return;
    event.preventDefault();
    if (event.key === "0") reset();
    else amend(node, (node.data[0].type === "scatter3d" ? turned : panned)(node.layout, MOVES[event.key]));
  };
  return reset;
}
