import { act, actNext, ask, noTools, refresh, state } from "./api.js";
import { button, count, empty, h, heading, link } from "./dom.js";
import { skip, takeBack } from "./labels.js";
import { panel } from "./panel.js";

// It does not wait its turn, since the action that is ending may change which decision is the last.
const undoLast = () => act(() => takeBack([state.last]));
const undoButton = () => button("Undo", undoLast, { key: "u", disabled: !state.last });

function faults({ total, first }) {
  const rest = total > first.length && h("li", null, `and ${total - first.length} more`);
  const list = h(
    "ul",
    null,
    first.map((fault) => h("li", null, fault)),
    rest,
  );
  return (
    total > 0 &&
    h(
      "details.note.warn",
      null,
      h("summary", null, `Left out of the inbox: ${count(total, "fault")} in its files`),
      list,
    )
  );
}

function nothing() {
  if (!state.paths.length) {
    const command = h("code", null, `toolkeep review ${state.path} requests.txt`);
    const log = h("code", null, "toolkeep serve --log");
    return empty(
      "The inbox has no file",
      ["Start again with ", command, ", one request a line."],
      ["A file from ", log, " brings what your users really ask."],
    );
  }
  const again = button("Look for new requests", () => actNext(() => ask("look-again").then(refresh)));
  const next = state.pending
    ? ["Go to ", link("Learn"), ` to teach your ${count(state.pending, "decision")}.`]
    : "Add requests to its files, or try some of your own.";
  return [empty("No request is waiting", next), h("div.actions.centred", null, again, undoButton())];
}

export async function view(entering) {
  if (entering) await ask("look-again");
  const title = heading(
    "Inbox",
    "The most useful request comes first: one that the model is unsure of, and that is unlike those with a label.",
  );
  if (!state.tools) return [title, noTools()];
  const card = await ask("next");
  const more = [h("span.gap"), button("Skip", () => act(() => skip(card)), { key: "s" }), undoButton()];
  return [title, faults(state.faults), card ? panel({ ...card, inInbox: true }, more) : nothing()];
}
