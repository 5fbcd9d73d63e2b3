// Saying what is right for a request, and taking it back. No label is replaced without a yes.

import { actNext, ask, order, refresh, tell } from "./api.js";
import { KINDS, calls, pair } from "./card.js";
import { agreed, button, count, h } from "./dom.js";

const NOUNS = { pin: "its pin", decision: "your decision", example: "its learned label" };

/** The server saves nothing while another label is in the way, and gives that label back. */
async function save(route, card, body) {
  const other = await ask(route, { subject: card.subject, ...body });
  if (!other) return true;
  const both = [
    pair(KINDS[other.kind], calls(other.calls)),
    pair(route === "pin" ? "New pin" : "New", calls(body.calls)),
  ];
  const consequence = [
    h("p", { dir: "auto" }, card.request),
    h("dl.pair", null, both),
    route === "pin" && other.kind === "decision" && h("p", null, "A pin is checked, but never learned."),
  ];
  const yes = await agreed(`Replace ${NOUNS[other.kind]}?`, consequence, "Replace");
  return yes && save(route, card, { ...body, over: other.kind });
}

async function saved(card, message) {
  tell(
    message,
    button("Undo", () => undo([card.key]), { kind: "link" }),
  );
  await refresh();
}

/** These two give false if the person keeps the earlier label. */
export const pin = (card, own) => save("pin", card, { calls: own });
export async function decide(card, body, message) {
  const done = await save("decide", card, { ...body, in_inbox: Boolean(card.inInbox) });
  if (done) await saved(card, message);
  return done;
}

export const skip = (card) => ask("skip", { subject: card.subject }).then(() => saved(card, "Skipped."));
export const unpin = (card) => order(`unpin/${card.key}`);

function undone([own, ...more]) {
  if (more.length) return `Put ${count(more.length + 1, "request")} back.`;
  const request = own.request.length > 120 ? `${own.request.slice(0, 120)}…` : own.request;
  const earlier = own.replaced ? " The decision before it is back." : "";
  return `Undid ${own.skipped ? "the skip" : own.in_words} for "${request}".${earlier}`;
}

export async function takeBack(keys) {
  tell(undone(await ask("undo", { keys })));
  await refresh();
}

export const undo = (keys) => actNext(() => takeBack(keys), `undo ${keys}`);
