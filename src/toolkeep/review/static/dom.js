// The only way in which the page makes elements. Strings always become text nodes, never markup.

const SVG = new Set(["svg", "g", "line", "circle", "text", "title"]);

export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(key, value === true ? "" : value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""),
  );
  return node;
}

/** Fill a node anew. A keyboard's user keeps their place and caret, if the control is still there. */
export function refill(node, ...children) {
  const active = node.contains(document.activeElement) ? document.activeElement : null;
  const name = (own) => own.id || own.ariaLabel || own.textContent;
  const caret = [active?.selectionStart, active?.selectionEnd, active?.selectionDirection];
  fill(node, ...children);
  if (!active || active === document.activeElement) return;
  const same = [...node.querySelectorAll(active.tagName)].find((own) => name(own) === name(active));
  (same ?? node.closest("[tabindex]"))?.focus({ preventScroll: true });
  if (same && caret[0] != null) same.setSelectionRange(...caret);
}

/** A long name may go on to the next line where its words meet. */
export const breakable = (text) =>
  text.split(/(?<=[_(=])|(?<=[a-z])(?=[A-Z])/).map((part, at) => [at > 0 && h("wbr"), part]);
export const code = (text, kind = "") => h(`code.${kind}`, null, breakable(text));
export const link = (view) => h("a", { href: `#${view.toLowerCase()}` }, view);

export function button(label, onclick, { key, kind = "", ...attributes } = {}) {
  const shortcut = key && h("kbd", { "aria-hidden": "true" }, key.toUpperCase());
  const own = { type: "button", onclick, "data-key": key, "aria-keyshortcuts": key, ...attributes };
  return h(`button.${kind}`, own, label, shortcut);
}

export const heading = (title, lead) =>
  h("div.heading", null, h("h1", null, title), h("p.quiet", null, lead));
export const empty = (title, ...advice) =>
  h(
    "div.empty",
    null,
    h("h2", null, title),
    advice.map((own) => h("p", null, own)),
  );
export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const accuracy = (tally) => tally.correct / Math.max(1, tally.total);

export function meter(share) {
  const bar = h(`i.${share < 0.5 ? "bad" : share < 0.8 ? "warn" : "good"}`);
  bar.style.width = percent(share);
  return h("span.meter", { "aria-hidden": "true" }, bar);
}

/** A list that shows its first items, and more on request. */
export function paged(items, render, size = 20) {
  const list = h("ul.rows");
  const more = button("Show more", add, { kind: "more" });
  function add() {
    list.append(...items.slice(list.children.length, list.children.length + size).map(render));
    more.hidden = list.children.length >= items.length;
  }
  add();
  return [list, more];
}

export function modal(label, ...children) {
  const dialog = h("dialog", { "aria-label": label, onclose: () => dialog.remove() }, children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Whether the person agrees. Cancel has the focus, so that a stray Enter changes nothing. */
export function agreed(question, consequence, label) {
  const dialog = modal(
    question,
    h("h2", null, question),
    h("div.consequence", null, consequence),
    h(
      "div.actions",
      null,
      button("Cancel", () => dialog.close(), { autofocus: true }),
      button(label, () => dialog.close("yes"), { kind: "danger" }),
    ),
  );
  dialog.classList.add("small");
  return new Promise((done) => dialog.addEventListener("close", () => done(dialog.returnValue === "yes")));
}

/** What a reload must not lose, in this tab. */
export const kept = {
  get: (name) => JSON.parse(sessionStorage.getItem(name)),
  set: (name, value) => sessionStorage.setItem(name, JSON.stringify(value)),
};
