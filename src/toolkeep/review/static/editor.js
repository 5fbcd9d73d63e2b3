// Correcting a request's calls: choose the tool, and give words or values to its arguments.

import { act, ask, sentence } from "./api.js";
import { context, hueOf } from "./card.js";
import { control } from "./controls.js";
import { breakable, button, fill, h, kept, modal, refill } from "./dom.js";
import { blank, fromCalls, give, itemsOf, setItems, toCall } from "./draft.js";
import { decide, pin } from "./labels.js";
import { selector } from "./selector.js";

const HELP = "Select words by dragging over them, or with ← → and Shift. Then give them to an argument.";
const TITLES = { pin: "Change the pin", decision: "Change your decision", example: "Change the label" };
const takesWords = (field) => field.control !== "json" && !field.options?.includes("true");

export const correct = (card) => act(() => open({ card }));
export const resumeCorrecting = () => kept.get("draft") && act(() => open(kept.get("draft")));

async function open(draft) {
  const tools = await ask("tools");
  const { card } = draft;
  const toolOf = (call) => tools.find((tool) => tool.name === call.name);
  const fieldsOf = (call) => toolOf(call)?.fields ?? [];
  const start = card.label ?? (card.answer?.held.length ? { ...card, calls: card.answer.held } : card);
  const calls = (draft.calls ??= fromCalls(start.calls, start.marks, card.words, fieldsOf));
  if (!calls.length) calls.push(blank(""));
  const names = () => [...new Set(calls.flatMap((call) => fieldsOf(call).map((field) => field.name)))];
  const named = () => calls.filter((call) => call.name);
  const finished = () => named().map((call) => toCall(call, fieldsOf(call)));
  const [hint, form, verdict] = [
    h("p.quiet.hint", { role: "status" }),
    h("div.form"),
    h("p.verdict", { role: "status" }),
  ];
  const words = selector(card.words, (text) => fill(hint, text ? ["Selected: ", h("b", null, text)] : HELP));
  /** The selections that the server is still reading. */
  const reading = new Set();
  let [checks, sections] = [0, []];

  function say(kind, text) {
    checks++;
    verdict.className = `verdict ${kind}`;
    fill(verdict, sentence(text));
  }

  async function check() {
    const number = ++checks;
    kept.set("draft", draft);
    const marks = (call, field) => itemsOf(call, field).map(({ span }) => ({ span, argument: field.name }));
    const all = calls.flatMap((call) => fieldsOf(call).flatMap((field) => marks(call, field)));
    words.show(
      all.filter((mark) => mark.span),
      names(),
    );
    const found = await ask("check", { subject: card.subject, calls: finished() });
    if (number !== checks) return;
    for (const input of form.querySelectorAll("[data-argument]")) {
      input.ariaInvalid = found[input.dataset.call].arguments.includes(input.dataset.argument);
    }
    const problem = found.find((own) => own.problem)?.problem;
    say(
      problem ? "bad" : "good",
      problem ?? (found.length ? "This fits the schema." : "This request will get no call."),
    );
  }

  /** The dialog covers the page's notices, so it shows its own errors. */
  const attempt = (work) => work().catch((error) => say("bad", error.message));

  async function useWords(call, field) {
    const span = words.span();
    // Enter must save now, and not press the button again.
    words.node.focus();
    if (!span) throw new Error("Select some words in the request first.");
    const read = ask("read", { subject: card.subject, tool: call.name, argument: field.name, span });
    const given = read.then((value) => (give(call, field, value, span), render()));
    reading.add(given);
    await given.finally(() => reading.delete(given));
  }

  function row(call, field, key) {
    const id = `call-${calls.indexOf(call)}-${fieldsOf(call).indexOf(field)}`;
    const items = itemsOf(call, field).length ? [...itemsOf(call, field)] : [{ text: "" }];
    const edit = (at, ...added) => (items.splice(at, 1, ...added), setItems(call, field, items));
    const goTo = (at) => (render(), document.getElementById(`${id}-${at}`).focus());
    const input = ({ text }, at) => {
      const label = at > 0 && `${field.name} ${at + 1}`;
      const own = { "aria-label": label, "data-call": named().indexOf(call), "data-argument": field.name };
      const typed = (value) => (edit(at, { text: value }), attempt(check));
      return h(
        "div.value",
        null,
        control(field, text, { ...own, id: `${id}-${at}` }, typed),
        button("×", () => (edit(at), goTo(0)), {
          kind: "icon",
          "aria-label": `Clear ${label || field.name}`,
        }),
      );
    };
    const another = () => (edit(items.length, { text: "" }), goTo(items.length - 1));
    return h(
      "div.field",
      null,
      h(
        "div",
        null,
        h(`label.${hueOf(names(), field.name)}`, { for: `${id}-0` }, breakable(field.name)),
        field.required && h("small", null, "required"),
      ),
      h(
        "div",
        null,
        items.map(input),
        field.many && button("Add another", another, { kind: "link", "aria-label": `Add to ${field.name}` }),
        field.description && h("small", null, field.description),
      ),
      takesWords(field) &&
        button("Use words", () => attempt(() => useWords(call, field)), {
          key,
          "aria-label": `Use the words for ${field.name}`,
        }),
    );
  }

  /** The list of tools stays in place while its choice changes, or typing a name would start again at each letter. */
  function section(call, number) {
    const options = new Set([...tools.map((tool) => tool.name), call.name].filter(Boolean));
    const choice = h(
      "select",
      { id: `tool-${number}`, onchange: () => ((call.name = choice.value), render()) },
      h("option", { value: "" }, "No call"),
      [...options].map((name) => h("option", { value: name, selected: name === call.name }, name)),
    );
    const label = h("label.plain", { for: choice.id }, number ? `Tool ${number + 1}` : "Tool");
    const remove = calls.length > 1 && button("Remove", () => (calls.splice(number, 1), build()));
    const [about, rows] = [h("small"), h("div")];
    const node = h("section", null, h("div.field", null, label, h("div", null, choice, about), remove), rows);
    return { node, call, about, rows };
  }

  const add = button("Add another call", () => (calls.push(blank(calls.at(-1).name)), build()), {
    kind: "link",
  });

  function build() {
    sections = calls.map(section);
    refill(
      form,
      sections.map((own) => own.node),
      add,
    );
    render();
  }

  function render() {
    const keys = [..."123456789"];
    for (const { call, about, rows } of sections) {
      fill(about, toolOf(call)?.description);
      refill(
        rows,
        fieldsOf(call).map((field) => row(call, field, takesWords(field) && keys.shift())),
      );
    }
    add.hidden = !calls.at(-1).name;
    attempt(check);
  }

  const finish = (work) => () =>
    act(() =>
      attempt(async () => {
        await Promise.all(reading);
        if (await work(finished())) dialog.close();
      }),
    );
  // A stored label is what this form is there to change, so that needs no question.
  const save = finish((own) =>
    decide(card, { calls: own, corrected: true, over: "example" }, "The correction is saved."),
  );
  const pinIt = finish((own) => pin(card, own));
  const [pinned, title] = [card.label?.kind === "pin", TITLES[card.label?.kind] ?? "Correct the call"];
  const main = pinned ? pinIt : save;
  const dialog = modal(
    title,
    h("div.top", null, h("h3", null, title), context(card), words.node, hint),
    form,
    h(
      "div.actions",
      null,
      verdict,
      button("Cancel", () => dialog.close()),
      !pinned && button("Pin", pinIt, { title: "Make it a case that every update must keep right" }),
      button([pinned ? "Pin" : "Save", h("kbd", { "aria-hidden": "true" }, "↵")], main, { kind: "primary" }),
    ),
  );
  dialog.addEventListener("close", () => kept.set("draft", null));
  dialog.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || event.target.matches("button, textarea, select"))
      return;
    event.preventDefault();
    main();
  });
  build();
}
