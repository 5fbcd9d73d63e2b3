// A request whose words can be selected, by dragging over them or with the arrow keys.

import { marked } from "./card.js";
import { fill, h } from "./dom.js";

export function selector(words, changed) {
  let [anchor, reach] = [null, null];
  const span = () => (anchor === null ? null : [Math.min(anchor, reach), Math.max(anchor, reach) + 1]);
  const node = h("p.request.selectable", {
    tabindex: 0,
    role: "application",
    "aria-label": "The request's words",
    dir: "auto",
    autofocus: true,
    onkeydown(event) {
      const [by, last] = [{ ArrowRight: 1, ArrowLeft: -1 }[event.key], words.length - 1];
      const stepped = by && (reach === null ? (by > 0 ? 0 : last) : Math.min(last, Math.max(0, reach + by)));
      const to = stepped ?? { Home: 0, End: last }[event.key];
      if (to === undefined) return;
      event.preventDefault();
      select(to, event.shiftKey);
      node.querySelector(`[data-word="${to}"]`).scrollIntoView({ block: "nearest" });
    },
    onpointerdown: (event) => pointAt(event, event.shiftKey),
    onpointermove: (event) => event.buttons === 1 && pointAt(event, true),
  });

  function pointAt(event, extend) {
    const at = document.elementFromPoint(event.clientX, event.clientY)?.dataset.word;
    if (at !== undefined) select(Number(at), extend);
  }

  function select(at, extend) {
    [anchor, reach] = [extend && anchor !== null ? anchor : at, at];
    const [first, end] = span() ?? [0, 0];
    node
      .querySelectorAll("[data-word]")
      .forEach((word, n) => word.classList.toggle("selected", first <= n && n < end));
    changed(words.slice(first, end).flat().join("").trim());
  }

  const word = (text, at) => h("span", { "data-word": at }, text);
  const show = (marks, names) => (fill(node, marked(words, marks, names, word)), select(reach, true));
  return { node, span, show };
}
