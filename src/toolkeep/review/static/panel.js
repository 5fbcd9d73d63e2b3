// A request with the model's answer, and what a person can decide about it. Try and the Inbox both show it.

import { act } from "./api.js";
import { KINDS, answer, calls, context, request } from "./card.js";
import { button, h } from "./dom.js";
import { correct } from "./editor.js";
import { decide, pin, undo, unpin } from "./labels.js";

const strip = (kind, title, own, action) =>
  h(`div.suggested.${kind}`, null, h("div", null, h("h3", null, title), calls(own)), action);
const inOrder = (list) =>
  JSON.stringify(list.map((call) => [call.name, Object.entries(call.arguments).sort()]).sort());

function labelled(card) {
  const { kind, calls: own } = card.label;
  const back = {
    decision: button("Undo", () => undo([card.key]), { key: "u" }),
    pin: button("Unpin", () => unpin(card)),
  };
  return strip(
    "label",
    kind === "decision" ? "Your decision, not learned yet" : KINDS[kind],
    own,
    back[kind],
  );
}

export function panel(card, more) {
  const {
    label,
    answer: { problem, question, held },
  } = card;
  const save = (own, corrected, message) => () => act(() => decide(card, { calls: own, corrected }, message));
  const pinned = label?.kind === "pin";
  // An answer that asks, or lacks an argument, has no calls, but "no call" is seldom its right label.
  const unfinished = Boolean(problem || question);
  const overruled = Boolean(label) && inOrder(label.calls) !== inOrder(card.calls);
  return h(
    `article.card.${overruled ? "overruled" : ""}`,
    null,
    h("div.body", null, card.origin && h("p.origin", null, card.origin), context(card), request(card)),
    answer(card, !pinned && save(held, true, "That call is saved.")),
    card.suggested &&
      strip(
        "",
        card.generated ? "Another model's answer" : "Its file's label",
        card.suggested,
        button("Use this", save(card.suggested, true, "That answer is saved."), { key: "f" }),
      ),
    label && labelled(card),
    h(
      "div.actions",
      null,
      button("Accept", save(card.calls, false, "Accepted."), {
        key: "a",
        kind: label ? "" : "primary",
        disabled: unfinished || pinned,
      }),
      button("Correct", () => correct(card), { key: "c" }),
      button("No call", save([], card.calls.length > 0 || unfinished, "Saved as no call."), {
        key: "n",
        disabled: pinned,
      }),
      button(
        overruled && !pinned ? "Pin your label" : "Pin",
        () => act(() => pin(card, (label ?? card).calls)),
        {
          key: "p",
          disabled: pinned || (unfinished && !label),
          title: "Make it a case that every update must keep right",
        },
      ),
      more,
    ),
  );
}
