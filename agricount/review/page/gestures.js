// Turns the mouse, a pen or fingers on the stage into taps, long presses, drags and zooms.

const TAP_SLACK_PX = 8; // a pointer that moves further is dragging
const LONG_PRESS_MS = 500;
const WHEEL_PX_TO_DOUBLE = 300;

// `tap`, `hold` and `hover` are given a pixel of the patch; `hover` gets null when the mouse leaves.
export function listenForGestures(stage, { tap, hold, hover }) {
  const { element } = stage;
  const pointers = new Map();
  const pixelOf = (event) => stage.toPatch(event.clientX, event.clientY);
  const gap = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  let press = null; // the pointer's first event, for as long as it could still be a tap
  let timer;

  function endPress() {
    press = null;
    clearTimeout(timer);
  }

  element.addEventListener("pointerdown", (event) => {
    if (event.target !== element || stage.status !== "shown") return;
    if (event.button === 2) hold(pixelOf(event));
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    endPress();
    if (pointers.size > 1) return;
    press = event;
    if (event.pointerType === "mouse") return;
    timer = setTimeout(() => hold(pixelOf(event)) && endPress(), LONG_PRESS_MS);
  });

  element.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return stage.status === "shown" && hover(pixelOf(event));
    if (press && gap(press, event) < TAP_SLACK_PX) return;
    endPress();
    const other = [...pointers.values()].find(({ pointerId }) => pointerId !== event.pointerId);
    if (other) stage.zoomBy(gap(event, other) / Math.max(gap(last, other), 1), pixelOf(other));
    else stage.dragBy(event.clientX - last.clientX, event.clientY - last.clientY);
    pointers.set(event.pointerId, event);
  });

  for (const type of ["pointerup", "pointercancel"]) {
    element.addEventListener(type, (event) => {
      if (press && type === "pointerup") tap(pixelOf(press));
      pointers.delete(event.pointerId);
      endPress();
    });
  }

  element.addEventListener("pointerleave", () => hover(null));
  element.addEventListener("contextmenu", (event) => event.preventDefault());
  element.addEventListener("wheel", (event) => {
    if (stage.status !== "shown") return;
    event.preventDefault();
    stage.zoomBy(2 ** (-event.deltaY / WHEEL_PX_TO_DOUBLE), pixelOf(event));
  });
}
