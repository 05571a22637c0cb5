// The review as the server has it, with this tab's unsaved changes laid over it.
//
// A change says which points to add and remove, never what the whole patch holds, so two tabs
// cannot undo each other's work. It waits in the browser's storage until the server has it, so
// it also outlives a server that is killed.

const POLL_MS = 2000;
const BUSY_POLL_MS = 300;
const SAME_POINT_PX = 0.02;
const UNREACHABLE =
  "agricount has stopped, so this page is paused. Run the same command again and carry on in " +
  "the page that it opens. Your work is kept.";
const REPLACED = "This page is from an earlier run. Carry on in the page that agricount opened last.";

class Refusal extends Error {}

export async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(path, body && { ...post, body: JSON.stringify(body) }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response.json();
  if (response.status === 403) throw new Error(REPLACED);
  const { error } = await response.json().catch(() => ({ error: `Error ${response.status}.` }));
  throw response.status < 500 ? new Refusal(error) : new Error(error);
}

export const samePoint = (a, b) => Math.abs(a[0] - b[0]) + Math.abs(a[1] - b[1]) <= SAME_POINT_PX;

export class Store {
  state = null;
  trouble = null; // why nothing can be saved just now
  refusal = null; // why the last request was turned down
  #outbox = [];
  #sending = false;
  #changes = 0; // counts edits, to tell when an answer is already out of date
  #timer;

  constructor(onChange) {
    this.onChange = onChange;
  }

  get unsaved() {
    return this.#outbox.length;
  }

  // Applies {add, remove, checked} to a patch at once, and saves it in the background.
  edit(patch, change) {
    const id = `${Date.now()}-${String(this.#changes++).padStart(6, "0")}-${Math.random()}`;
    const edit = { id, image: patch.image, shown: patch.marks, ...change };
    this.#outbox.push(edit);
    this.#apply(edit);
    this.refusal = null;
    this.#send();
    localStorage.setItem(this.#storageKey(id), JSON.stringify(edit));
    this.onChange();
  }

  // Starts or stops work on the server.
  async command(path, body = {}) {
    this.refusal = await ask(path, body).then(() => null, (error) => error.message);
    await this.refresh();
  }

  async refresh() {
    const changes = this.#changes;
    try {
      const state = await ask("state");
      if (!this.unsaved) this.trouble = null;
      if (changes === this.#changes) this.#adopt(state);
      this.#send();
    } catch (error) {
      this.trouble = error.message;
    }
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.refresh(), this.state?.task.name ? BUSY_POLL_MS : POLL_MS);
    this.onChange();
  }

  #adopt(state) {
    const isFirst = this.state === null;
    this.state = state;
    if (isFirst) {
      const left = Object.keys(localStorage).filter((key) => key.startsWith(this.#storageKey("")));
      this.#outbox = left.sort().map((key) => JSON.parse(localStorage.getItem(key)));
    }
    this.#outbox.forEach((edit) => this.#apply(edit));
  }

  #apply({ image, add = [], remove = [], checked }) {
    const patch = this.state.patches.find((other) => other.image === image);
    if (!patch) return;
    const stays = (mark) => ![...add, ...remove].some((other) => samePoint(mark, other));
    patch.marks = [...patch.marks.filter(stays), ...add];
    patch.checked = checked ?? patch.checked;
  }

  async #send() {
    if (this.#sending || !this.unsaved) return;
    this.#sending = true;
    while (this.unsaved) {
      try {
        await ask("edit", this.#outbox[0]);
      } catch (error) {
        if (!(error instanceof Refusal)) {
          this.trouble = error.message;
          break;
        }
        this.refusal = `A change was not saved. ${error.message}`;
      }
      localStorage.removeItem(this.#storageKey(this.#outbox.shift().id));
      this.#changes++;
    }
    this.#sending = false;
    if (this.unsaved) this.onChange();
    else this.refresh();
  }

  #storageKey(id) {
    return `unsaved ${this.state.id} ${id}`;
  }
}
