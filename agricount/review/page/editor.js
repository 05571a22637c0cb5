// What a person can do to the patches: move between them, change their dots, and undo.

import { samePoint } from "./store.js";

const REACH = 0.35; // of a fruit's side: a click this near a dot is on it
const LEAST_REACH_SCREEN_PX = 9;
const CURSOR_STEP = 0.34; // of a fruit's side, so that the cursor cannot step over a dot
const LONG_STEP = 4;

export class Editor {
  dotsHidden = false;
  finishedSeen = false; // the note that every patch is checked has been put away
  cursor = null; // the keyboard's, as a pixel of the patch
  #image = null;
  #chosenClass = null;
  #mouse = null;
  #justAdded = null; // a class key means the next dot, until the mouse has left this one
  #wantsNext = false; // the next patch is still being drawn
  #history = [];

  constructor(store, stage) {
    this.store = store;
    this.stage = stage;
  }

  get patches() {
    return this.store.state.patches;
  }

  get patch() {
    return this.patches.find(({ image }) => image === this.#image);
  }

  get className() {
    const { classes } = this.store.state;
    return classes.includes(this.#chosenClass) ? this.#chosenClass : classes[0];
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  get finished() {
    return this.#wantsNext && !this.finishedSeen && !this.store.state.task.name?.startsWith("draw");
  }

  get canEdit() {
    return this.stage.status === "shown" && !this.store.trouble && !this.finished;
  }

  // The dot under the keyboard's cursor or the mouse.
  get pointed() {
    const point = this.cursor ?? this.#mouse;
    return point && !this.dotsHidden ? this.#markAt(point) : undefined;
  }

  // Goes to a patch that needs checking, if there is no patch on show or one is awaited.
  settle() {
    if (this.patch && !this.#wantsNext) return;
    const at = this.patches.indexOf(this.patch);
    const next = [...this.patches.slice(at + 1), ...this.patches].find(({ checked }) => !checked);
    if (next) return this.goTo(next);
    this.#image = (this.patch ?? this.patches.at(-1))?.image;
    this.#wantsNext = true;
  }

  goTo(patch) {
    if (!patch) return;
    if (patch.image !== this.#image) this.#mouse = this.cursor = null;
    this.#image = patch.image;
    this.#wantsNext = this.dotsHidden = this.finishedSeen = false;
  }

  browse(step) {
    this.goTo(this.patches[this.patches.indexOf(this.patch) + step]);
  }

  done() {
    if (!this.canEdit) return;
    const { checked } = this.patch;
    this.#wantsNext = true;
    this.finishedSeen = false;
    if (!checked) this.#change({ checked: true }, { checked: false });
    else this.browse(1);
  }

  // Removes the dot at that pixel, or adds one. Hidden dots come back first, unchanged.
  toggleAt(point) {
    if (!this.canEdit) return;
    if (this.dotsHidden) return this.toggleDots();
    const found = this.#markAt(point);
    if (found) return this.#change({ remove: [found] }, { add: [found] });
    if (point.some((at, n) => at < 0 || at >= this.patch.size[n])) return;
    const mark = [...point.map((at) => Math.round(100 * at) / 100), this.className];
    this.#justAdded = mark;
    this.#change({ add: [mark] }, { remove: [mark] });
  }

  removePointed() {
    if (this.pointed) this.toggleAt(this.pointed.slice(0, 2));
  }

  // Gives a dot the next class, and says whether there was one.
  cycleClassAt(point) {
    const { classes } = this.store.state;
    const found = point && !this.dotsHidden && this.#markAt(point);
    if (found) this.#rename(found, classes[(classes.indexOf(found[2]) + 1) % classes.length]);
    return Boolean(found);
  }

  chooseClass(name) {
    this.#chosenClass = name;
  }

  pressClassKey(name) {
    if (!name) return;
    if (this.pointed && !this.#justAdded) this.#rename(this.pointed, name);
    else this.chooseClass(name);
  }

  toggleDots() {
    this.dotsHidden = !this.dotsHidden;
  }

  undo() {
    if (this.store.trouble) return;
    const { image, reverse } = this.#history.pop() ?? {};
    const patch = this.patches.find((other) => other.image === image);
    if (!patch) return;
    this.goTo(patch);
    this.store.edit(patch, reverse);
  }

  hover(point) {
    this.#mouse = point;
    if (point) this.cursor = null;
    const stays = this.#justAdded && this.pointed && samePoint(this.pointed, this.#justAdded);
    if (!stays) this.#justAdded = null;
  }

  moveCursor(direction, far) {
    const { size, fruit_px } = this.patch;
    const from = this.cursor ?? this.#mouse ?? size.map((side) => side / 2);
    const step = CURSOR_STEP * fruit_px * (far ? LONG_STEP : 1);
    this.#putCursor(from.map((at, n) => Math.min(Math.max(at + step * direction[n], 0), size[n] - 1)));
  }

  // Puts the cursor on the next dot down the patch, or with -1 the one before.
  jumpToDot(step) {
    const marks = [...this.patch.marks].sort((a, b) => a[1] - b[1] || a[0] - b[0]);
    const at = marks.indexOf(this.pointed);
    const next = marks.at(at < 0 ? Math.min(step, 0) : (at + step) % marks.length);
    if (next) this.#putCursor(next.slice(0, 2));
  }

  // Where Space and C act.
  get aim() {
    return this.cursor ?? this.#mouse;
  }

  #putCursor(point) {
    this.cursor = point;
    this.#justAdded = null;
    this.stage.bringIntoView(point);
  }

  #markAt([x, y]) {
    const gap = (mark) => Math.hypot(mark[0] - x, mark[1] - y);
    const reach = Math.max(REACH * this.patch.fruit_px, LEAST_REACH_SCREEN_PX / this.stage.scale);
    return this.patch.marks.filter((mark) => gap(mark) <= reach).sort((a, b) => gap(a) - gap(b))[0];
  }

  #rename(mark, name) {
    if (this.canEdit && name !== mark[2]) this.#change({ add: [[mark[0], mark[1], name]] }, { add: [mark] });
  }

  #change(change, reverse) {
    this.#history.push({ image: this.#image, reverse });
    this.store.edit(this.patch, change);
  }
}
