// Shows one patch with its dots, enlarged, and converts between the screen and the patch's pixels.

import { byId, dotFor, rebuild } from "./dom.js";

const MOST_ZOOM = 6;
const MARGIN_PX = 8; // so that a dot on the patch's edge shows whole
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Stage {
  element = byId("stage");
  #patch = null;
  #fruitPx = 0;
  #zoom = 1;
  #centre = [0, 0]; // the pixel of the patch in the middle of the stage
  #pictures = new Map();

  constructor(onLoad) {
    this.onLoad = onLoad;
    new ResizeObserver(() => this.#place()).observe(this.element);
  }

  // "loading", "shown" or "missing".
  get status() {
    const picture = this.#patch && this.picture(this.#patch);
    if (!picture?.complete) return "loading";
    return picture.naturalWidth ? "shown" : "missing";
  }

  // Screen pixels to one of the patch's.
  get scale() {
    const [width, height] = this.#patch.size;
    const { clientWidth, clientHeight } = this.element;
    const fit = Math.min((clientWidth - 2 * MARGIN_PX) / width, (clientHeight - 2 * MARGIN_PX) / height);
    return fit * this.#zoom;
  }

  // The patch's picture, which starts to load when it is first asked for.
  picture({ image }) {
    if (!this.#pictures.has(image)) {
      const src = `patch/${image.split("/").map(encodeURIComponent).join("/")}`;
      const picture = Object.assign(new Image(), { src, alt: "", onload: this.onLoad, onerror: this.onLoad });
      this.#pictures.set(image, picture);
    }
    return this.#pictures.get(image);
  }

  show(patch, { classes, fruitPx, pointed, cursor }) {
    const isNew = patch.image !== this.#patch?.image;
    this.#patch = patch;
    this.#fruitPx = fruitPx;
    if (isNew) {
      this.#zoom = 1;
      byId("photo").replaceChildren(this.picture(patch));
    }
    rebuild("dots", [patch.marks, patch.size, classes], () =>
      patch.marks.map((mark) => this.#put(dotFor(mark[2], classes), mark)),
    );
    patch.marks.forEach((mark, n) => byId("dots").children[n].classList.toggle("pointed", mark === pointed));
    this.element.classList.toggle("on-dot", Boolean(pointed));
    byId("cursor").hidden = !cursor;
    if (cursor) this.#put(byId("cursor"), cursor);
    this.#place();
  }

  // The patch's pixel under a point of the screen. It may be off the patch.
  toPatch(clientX, clientY) {
    const { left, top } = byId("picture").getBoundingClientRect();
    return [(clientX - left) / this.scale, (clientY - top) / this.scale];
  }

  // Zooms, and keeps the pixel `fixed` where it is on the screen.
  zoomBy(factor, fixed = this.#centre) {
    const zoom = clamp(this.#zoom * factor, 1, MOST_ZOOM);
    this.#centre = this.#centre.map((at, n) => fixed[n] + ((at - fixed[n]) * this.#zoom) / zoom);
    this.#zoom = zoom;
    this.#place();
  }

  dragBy(...screenPx) {
    this.#centre = this.#centre.map((at, n) => at - screenPx[n] / this.scale);
    this.#place();
  }

  // Moves a zoomed patch just enough to show that pixel.
  bringIntoView(point) {
    const reach = this.#halfView().map((half) => 0.8 * half);
    this.#centre = this.#centre.map((at, n) => clamp(at, point[n] - reach[n], point[n] + reach[n]));
    this.#place();
  }

  #halfView() {
    const { clientWidth, clientHeight } = this.element;
    return [clientWidth, clientHeight].map((side) => (side / 2 - MARGIN_PX) / this.scale);
  }

  #put(element, [x, y]) {
    element.style.left = `${(100 * x) / this.#patch.size[0]}%`;
    element.style.top = `${(100 * y) / this.#patch.size[1]}%`;
    return element;
  }

  #place() {
    if (!this.#patch) return;
    const { scale } = this;
    const { size } = this.#patch;
    this.#centre = this.#halfView().map((half, n) =>
      2 * half >= size[n] ? size[n] / 2 : clamp(this.#centre[n], half, size[n] - half),
    );
    const { style } = byId("picture");
    style.width = `${size[0] * scale}px`;
    style.height = `${size[1] * scale}px`;
    style.left = `${this.element.clientWidth / 2 - this.#centre[0] * scale}px`;
    style.top = `${this.element.clientHeight / 2 - this.#centre[1] * scale}px`;
    style.setProperty("--fruit", `${this.#fruitPx * scale}px`);
    style.setProperty("--dot", `${clamp(0.3 * this.#fruitPx * scale, 9, 15)}px`);
  }
}
