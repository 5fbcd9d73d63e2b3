// A conversation with the store. Its last request is the one that can be decided on.

import { actNext, ask, noTools, refresh, sentence, state, tell } from "./api.js";
import { button, empty, h, heading, kept } from "./dom.js";
import { panel } from "./panel.js";

const typed = kept.get("typed") ?? { request: "", system: "", now: "" };
const values = () => Object.fromEntries(new FormData(form));

function send(goesOn) {
  const said = values();
  // What is typed while it answers is the next request.
  box.value = "";
  actNext(async () => {
    const after = goesOn ? kept.get("subject") : null;
    try {
      kept.set("subject", await ask("say", { ...said, after }));
    } catch (error) {
      box.value = said.request + box.value;
      throw error;
    }
    kept.set("typed", values());
    tell();
    await refresh();
    box.scrollIntoView({ block: "nearest" });
  });
}

const startOver = () => actNext(() => (kept.set("subject", null), refresh().then(() => box.focus())));

const box = h("input", {
  name: "request",
  id: "request",
  value: typed.request,
  required: true,
  "aria-label": "Request",
  autocomplete: "off",
  "data-key": "/",
  "data-typing": true,
  onkeydown(event) {
    if (event.key !== "Enter" || !event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (form.reportValidity()) send(false);
  },
});
const system = { name: "system", id: "system", rows: 2, placeholder: "Devices: Porch Lamp, Radio" };
const form = h(
  "form.ask",
  {
    onsubmit: (event) => (event.preventDefault(), send(true)),
    oninput: () => kept.set("typed", values()),
  },
  h("div.line", null, box, h("button.primary", null, "Ask")),
  h(
    "small.keys",
    null,
    "Enter goes on with the conversation, and Shift+Enter starts a new one. For a button's letter, press Esc first.",
  ),
  h(
    "details",
    { open: Boolean(typed.system || typed.now) },
    h("summary", null, "System message and time"),
    h(
      "div.setting",
      null,
      h("label", null, "System message", h("textarea", system, typed.system)),
      h(
        "label",
        null,
        "Asked at",
        h("input", { name: "now", id: "now", type: "datetime-local", value: typed.now }),
      ),
    ),
  ),
);

async function result(subject) {
  if (!subject)
    return empty(
      "Ask it something",
      "Type a request as your users would. You will see the call, and the words behind each argument.",
    );
  const again = button("New conversation", startOver, { key: "x" });
  return ask("answer", subject).then(
    (card) => panel(card, [h("span.gap"), again]),
    (error) => [h("p.note.bad", { role: "alert" }, sentence(error.message)), h("div.actions", null, again)],
  );
}

export async function view() {
  const subject = kept.get("subject");
  const content = state.tools ? [await result(subject), form] : noTools();
  box.placeholder = subject ? "Reply, or go on" : "Type a request";
  return [heading("Try a conversation", `Version ${state.version} answers. No tool is run.`), content];
}
