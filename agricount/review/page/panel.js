// The panel beside the patch: the estimate so far, the Improve button, and a new crop's form.

import { byId, make, rebuild, setText, showText } from "./dom.js";
import { ask } from "./store.js";

const whole = (number) => Math.round(number).toLocaleString("en");
const percent = (share) => (share === null ? "–" : `${Math.round(100 * share)}%`);
const plural = (count, one, many) => `${count} ${count === 1 ? one : many}`;

export class Panel {
  #estimate = null;
  #estimateKey = null;
  #asking = false;
  #formFilled = false;

  constructor(store) {
    this.store = store;
    for (const id of ["improve", "adopt", "stop", "more"]) byId(id).onclick = () => store.command(id);
    byId("finished-more").onclick = () => store.command("more");
    byId("size").oninput = store.onChange;
    byId("describe").onclick = () => {
      const classes = byId("class-names").value.split(",").filter((name) => name.trim());
      store.command("crop", { fruit_px: this.fruitPx, classes: classes.length ? classes : store.state.classes.slice(0, -1) });
    };
  }

  // The size that the slider shows, which is on a scale of doublings.
  get fruitPx() {
    return Math.round(2 ** byId("size").valueAsNumber);
  }

  show(patch) {
    const { state, refusal } = this.store;
    showText("error", refusal ?? state.task.error);
    byId("more").disabled = byId("finished-more").disabled = Boolean(state.task.name);
    this.#showNewCrop(state, patch);
    this.#updateEstimate(state);
    this.#showEstimate(state);
    this.#showImprove(state);
  }

  #showNewCrop({ needs_size, classes, task }, patch) {
    byId("new-crop").hidden = !needs_size;
    if (!needs_size || !patch) return;
    if (!this.#formFilled) {
      byId("size").value = Math.log2(patch.fruit_px);
      byId("class-names").value = classes.slice(0, -1).join(", ");
      this.#formFilled = true;
    }
    setText("size-text", `${this.fruitPx} pixels`);
    byId("describe").disabled = Boolean(task.name);
  }

  // Asks for the estimate when the checked patches have changed, one request at a time.
  async #updateEstimate({ estimate_key }) {
    if (this.#asking || estimate_key === this.#estimateKey || this.store.trouble) return;
    this.#asking = true;
    this.#estimate = await ask("estimate").catch(({ message }) => ({ verdict: message, count: null, notes: [] }));
    this.#estimateKey = estimate_key;
    this.#asking = false;
    this.store.onChange();
  }

  #showEstimate({ is_survey, has_detector }) {
    byId("result").classList.toggle("waiting", this.#asking);
    if (!this.#estimate) return setText("verdict", "Working out the figures…");
    const { verdict, count, count_low, count_high, detected, notes } = this.#estimate;
    setText("verdict", verdict);
    setText("finished-verdict", verdict);
    rebuild("notes", notes, () => notes.map((note) => make("p", {}, note)));
    byId("corrected").hidden = count === null;
    if (count === null) return;

    setText("count", whole(count));
    setText("count-of", `fruit in ${is_survey ? "the survey" : "the photos"}, ${has_detector ? "corrected" : "estimated"}`);
    const against = has_detector ? ` The detector counted ${whole(detected)}.` : "";
    setText("interval", `95% interval: ${whole(count_low)} to ${whole(count_high)}.${against}`);
    const [least, most] = [Math.min(count_low, detected), Math.max(count_high, detected)];
    const along = (value) => 10 + (80 * (value - least)) / Math.max(most - least, 1);
    byId("range").hidden = !has_detector;
    byId("range-band").style.left = `${along(count_low)}%`;
    byId("range-band").style.width = `${along(count_high) - along(count_low)}%`;
    byId("range-count").style.left = `${along(count)}%`;
    byId("range-detected").style.left = `${along(detected)}%`;
  }

  #showImprove({ improve, task, has_detector, patches }) {
    const { obstacle, minutes, others, comparison, in_use } = improve;
    const working = task.name === "training" || task.name === "detecting";
    byId("in-use").hidden = !in_use || working || Boolean(comparison?.model);
    setText("model-option", `--model ${/\s/.test(in_use) ? `"${in_use}"` : in_use}`);

    byId("task").hidden = !working;
    if (working) showTask(task, minutes);
    byId("comparison").hidden = working || !comparison;
    if (comparison) showComparison(comparison, task);

    byId("start").hidden = working;
    const also = others.length ? ` It also learns from ${others.join(", ")}.` : "";
    const plan = `Trains on the checked patches for ${duration(minutes)}. A third of them are kept back to test the result.`;
    setText("improve-text", obstacle ?? plan + also);
    setText("improve", comparison ? "Improve again" : has_detector ? "Improve" : "Train a first model");
    byId("improve").disabled = Boolean(obstacle || task.name);
    const isNextStep = !obstacle && !comparison && !in_use && patches.every(({ checked }) => checked);
    byId("improve").classList.toggle("primary", isNextStep);
  }
}

function duration(minutes) {
  if (minutes >= 1.5) return `about ${Math.round(minutes)} minutes`;
  return `about ${plural(5 * Math.max(Math.round(12 * minutes), 1), "second", "seconds")}`;
}

function showTask({ name, share, seconds }, minutes) {
  const training = name === "training";
  byId("stop").hidden = !training;
  if (training && share > 0) byId("task-bar").value = share;
  else byId("task-bar").removeAttribute("value");
  let text = `Detecting again with the new model (${seconds} s so far)…`;
  if (training) text = `Training: ${duration((1 - share) * minutes)} left. You can go on checking.`;
  if (training && share === 0) text = "Getting ready to train…";
  if (training && share >= 1) text = "Testing the new model…";
  setText("task-text", text);
}

function showComparison({ before, after, model, trained_on, held_out }, task) {
  const falseShare = ({ precision }) => (precision === null ? null : 1 - precision);
  const rows = [
    ["Fruit found", before.recall, after.recall, +1],
    ["Boxes that are false", falseShare(before), falseShare(after), -1],
  ];
  if ([before, after].some(({ right_class }) => right_class !== null && right_class < 1)) {
    rows.push(["Given the right class", before.right_class, after.right_class, +1]);
  }
  rebuild("scores", rows, () =>
    rows.map(([label, old, now, wanted]) => {
      const same = old === null || now === null || percent(old) === percent(now);
      const className = same ? "" : wanted * (now - old) > 0 ? "gain" : "loss";
      const cells = [make("td", {}, percent(old)), make("td", { className }, percent(now))];
      return make("tr", {}, make("th", { scope: "row" }, label), ...cells);
    }),
  );
  const basis = `It trained on ${plural(trained_on, "patch", "patches")}, and these figures are from ${held_out} others.`;
  const outcome = model
    ? `The new model is better. ${basis}`
    : `The new model is not clearly better, so nothing has changed. ${basis} More patches may help.`;
  setText("outcome", outcome);
  byId("adopt").hidden = !model;
  byId("adopt").disabled = Boolean(task.name);
}
