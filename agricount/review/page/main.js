// The review page: joins its parts, binds the buttons and keys, and shows the present state.

import { byId, dotFor, make, rebuild, setText, showText } from "./dom.js";
import { Editor } from "./editor.js";
import { listenForGestures } from "./gestures.js";
import { Panel } from "./panel.js";
import { Stage } from "./stage.js";
import { Store } from "./store.js";

const PRELOADED = 4; // patches ahead of the one on show
const ZOOM_STEP = 1.5;
const STAGE_NOTES = { loading: "Loading…", missing: "This patch's picture is missing from the folder." };

const store = new Store(show);
const stage = new Stage(show);
const editor = new Editor(store, stage);
const panel = new Panel(store);

// Wraps an action so that the page is brought up to date after it.
function act(action) {
  return (...values) => {
    if (!store.state || !editor.patch) return undefined;
    const result = action(...values);
    show();
    return result;
  };
}

function show() {
  showText("trouble", store.trouble);
  const { state } = store;
  if (!state) return;
  editor.settle();
  const { patch } = editor;
  panel.show(patch);
  showProgress(state, patch);
  showClasses(state.classes);
  if (patch) showPatch(state, patch);
  showText("stage-note", STAGE_NOTES[stage.status]);
  byId("finished").hidden = !patch || !editor.finished;
  byId("undo").disabled = !editor.canUndo;
  byId("back").disabled = state.patches.indexOf(patch) < 1;
  byId("done").disabled = !editor.canEdit;
}

function showProgress({ name, patches, coming }, current) {
  document.title = `Review ${name}`;
  setText("name", name);
  setText("saved", store.unsaved ? "Saving…" : editor.canUndo ? "Saved" : "");
  setText("progress", `${patches.filter(({ checked }) => checked).length} of ${patches.length + coming} checked`);
  const images = patches.map(({ image }) => image);
  rebuild("strip", [images, coming], () =>
    Array.from({ length: images.length + coming }, (_, n) =>
      make("button", { title: `Patch ${n + 1}`, tabIndex: -1, onclick: act(() => editor.goTo(editor.patches[n])) }),
    ),
  );
  patches.forEach((patch, n) => {
    const button = byId("strip").children[n];
    button.classList.toggle("checked", patch.checked);
    button.setAttribute("aria-current", patch === current);
  });
}

function showClasses(classes) {
  rebuild("classes", classes, () =>
    classes.map((name, n) => {
      const key = name === "unsure" ? "U" : String(n + 1);
      const hint = key.length === 1 ? [make("kbd", {}, key)] : [];
      return make("button", { onclick: act(() => editor.chooseClass(name)) }, dotFor(name, classes), name, ...hint);
    }),
  );
  classes.forEach((name, n) => byId("classes").children[n].setAttribute("aria-pressed", name === editor.className));
}

function showPatch({ patches, classes, needs_size }, patch) {
  const fruitPx = needs_size ? panel.fruitPx : patch.fruit_px;
  stage.show(patch, { classes, fruitPx, pointed: editor.pointed, cursor: editor.cursor });
  const at = patches.indexOf(patch);
  patches.slice(at + 1, at + 1 + PRELOADED).forEach((next) => stage.picture(next));

  byId("dots").hidden = editor.dotsHidden || stage.status !== "shown";
  byId("dots").classList.toggle("sizing", needs_size);
  byId("hidden-note").hidden = !editor.dotsHidden;
  byId("hide").setAttribute("aria-pressed", editor.dotsHidden);
  const place = [`Patch ${at + 1}${patch.checked ? " (checked)" : ""}`, patch.block, patch.photo];
  setText("place", place.filter(Boolean).join(" · "));
  const unsure = patch.marks.filter(([, , name]) => name === "unsure").length;
  setText("tally", `${patch.marks.length - unsure} fruit${unsure ? `, ${unsure} unsure` : ""}`);
}

const zoomIn = () => stage.zoomBy(ZOOM_STEP, editor.aim ?? undefined);
const zoomOut = () => stage.zoomBy(1 / ZOOM_STEP, editor.aim ?? undefined);

const BUTTONS = {
  done: () => editor.done(),
  back: () => editor.browse(-1),
  undo: () => editor.undo(),
  hide: () => editor.toggleDots(),
  "zoom-in": zoomIn,
  "zoom-out": zoomOut,
  "finished-close": () => (editor.finishedSeen = true),
};

const KEYS = {
  enter: ({ repeat }) => repeat || editor.done(), // a held key must not check patches unseen
  " ": ({ repeat }) => repeat || (editor.aim ? editor.toggleAt(editor.aim) : editor.moveCursor([0, 0])),
  delete: () => editor.removePointed(),
  backspace: () => editor.removePointed(),
  pageup: () => editor.browse(-1),
  pagedown: () => editor.browse(1),
  arrowleft: ({ shiftKey }) => editor.moveCursor([-1, 0], shiftKey),
  arrowright: ({ shiftKey }) => editor.moveCursor([1, 0], shiftKey),
  arrowup: ({ shiftKey }) => editor.moveCursor([0, -1], shiftKey),
  arrowdown: ({ shiftKey }) => editor.moveCursor([0, 1], shiftKey),
  ",": () => editor.jumpToDot(-1),
  ".": () => editor.jumpToDot(1),
  c: () => editor.cycleClassAt(editor.aim),
  u: () => editor.pressClassKey("unsure"),
  h: ({ repeat }) => repeat || editor.toggleDots(),
  z: () => editor.undo(),
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
  0: () => stage.zoomBy(0),
  escape: () => (editor.finishedSeen = true),
};
for (let digit = 1; digit <= 9; digit++) {
  KEYS[digit] = () => editor.pressClassKey(store.state.classes[digit - 1]);
}

for (const [id, action] of Object.entries(BUTTONS)) byId(id).onclick = act(action);

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && key !== "z";
  const pressesControl = ["enter", " "].includes(key) && event.target.matches("button, summary");
  if (!Object.hasOwn(KEYS, key) || isShortcut || pressesControl || event.target.matches("input")) return;
  event.preventDefault();
  act(KEYS[key])(event);
});

// After a click on a button, Enter must still mean "done".
document.addEventListener("click", (event) => {
  if (event.detail && event.target.closest("button, summary")) stage.element.focus({ preventScroll: true });
});

listenForGestures(stage, {
  tap: act((point) => editor.toggleAt(point)),
  hold: act((point) => editor.cycleClassAt(point)),
  hover: act((point) => editor.hover(point)),
});
addEventListener("focus", () => store.refresh());
addEventListener("beforeunload", (event) => store.unsaved && store.trouble && event.preventDefault());
store.refresh();
