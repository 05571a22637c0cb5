// Small helpers for the page's elements. Names only ever go in as text.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Leaves equal text alone, so that a selection survives and a screen reader does not repeat it.
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Shows the element with that text, or hides it if there is none.
export function showText(id, text) {
  byId(id).hidden = !text;
  setText(id, text ?? "");
}

// Rebuilds an element's children only when `values` differ from the last time.
export function rebuild(id, values, build) {
  const element = byId(id);
  const key = JSON.stringify(values);
  if (element.builtFrom !== key) element.replaceChildren(...build());
  element.builtFrom = key;
}

const LOOKS = 6; // as many as the style sheet has

export function dotFor(name, classes) {
  const dot = make("i", { className: "dot" });
  const number = classes.findIndex((other) => other.toLowerCase() === name.toLowerCase());
  dot.dataset.look = name === "unsure" ? name : Math.max(number, 0) % LOOKS;
  return dot;
}
