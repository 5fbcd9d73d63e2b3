// How a request and its calls are shown.

import { breakable, button, code, h, meter, percent } from "./dom.js";

const HUES = 6;
const SPEAKERS = { system: "System", user: "User", assistant: "Assistant", tool: "Result" };

/** A value arrives as JSON text. Only a string is unpacked, so that a number keeps every digit. */
export const shown = (text) => (text.startsWith('"') ? JSON.parse(text) : text);
export const worded = (text) => ({ true: "yes", false: "no", null: "none" })[text] ?? shown(text);

export const hueOf = (names, name) => `hue${Math.max(0, names.indexOf(name)) % HUES}`;
const argumentNames = (calls) => [...new Set(calls.flatMap((call) => Object.keys(call.arguments)))];

/** The words, with those behind each argument marked. `word` makes the node of one, by its number. */
export function marked(words, marks, names, word = (text) => text) {
  const parts = [];
  for (let at = 0; at < words.length;) {
    const mark = marks.find((own) => own.span[0] === at);
    const end = mark ? mark.span[1] : at + 1;
    const run = words.slice(at, end).map(([gap, text], n) => [n > 0 && gap, word(text, at + n)]);
    const kind = mark && (mark.argument ? hueOf(names, mark.argument) : "loose.bad");
    const tagged = mark && h(`mark.${kind}`, { "data-argument": mark.argument ?? "stops the call" }, run);
    parts.push(words[at][0], tagged || run);
    at = end;
  }
  return parts;
}

export function request(card, size = "") {
  const loose = (card.answer?.loose ?? []).map((span) => ({ span }));
  const names = argumentNames([...card.calls, ...(card.answer?.held ?? [])]);
  return h(`p.request.${size}`, { dir: "auto" }, marked(card.words, [...loose, ...card.marks], names));
}

export function context(card) {
  const turns = card.context.map((turn) => [h("dt", null, SPEAKERS[turn.role]), h("dd", null, turn.text)]);
  return (
    turns.length > 0 && h("div.context", { tabindex: 0, "aria-label": "Context" }, h("dl.pair", null, turns))
  );
}

/** Against the `right` calls, only the arguments that differ have a colour. */
export function calls(list, right) {
  const agrees = (name, value) => right.some((call) => String(call.arguments[name]) === String(value));
  const hue = (name, value) =>
    right ? (agrees(name, value) ? "" : "bad") : hueOf(argumentNames(list), name);
  const argument = ([name, value]) =>
    h(
      `span.argument.${hue(name, value)}`,
      null,
      h("span", null, breakable(name)),
      " ",
      h("b", null, [value].flat().map(worded).join(", ")),
    );
  const one = (call) =>
    h("div.call", null, code(call.name, "tool"), Object.entries(call.arguments).map(argument));
  return h(
    "div.calls",
    null,
    list.length ? list.map(one) : h("div.call", null, h("span.tool.none", null, "No call")),
  );
}

/** `use` saves the call that the model held back as the right one. */
export function answer(card, use) {
  const { confidence, problem, reason, question, held, carried, runners_up: others } = card.answer;
  const rivals = others.filter(([, chance]) => chance >= 0.005);
  const rival = ([text, chance]) => h("li", null, code(text), h("span", null, percent(chance)));
  const from = ([name, words]) => h("p.quiet.carried", null, code(name), ` is carried over from "${words}".`);
  const waits = question ? "The call that waits" : "The call that was held back";
  return h(
    "div.answer",
    null,
    h(
      "div",
      null,
      h("h3", null, question ? "The model asks" : "The model's answer"),
      question ? h("p.question", { dir: "auto" }, question) : calls(card.calls),
      !question && problem && h("p.note.warn", null, `It has no valid call: ${problem}.`),
      !question && !problem && reason && h("p.quiet", null, `Because ${reason}.`),
      held.length > 0 && [
        h("h3", null, waits),
        h("div.held", null, calls(held), !problem && use && button("Use this call", use, { key: "h" })),
      ],
      carried.map(from),
    ),
    h(
      "div",
      null,
      h("h3", null, held.length ? "Confidence in that call" : "Confidence"),
      h("div.confidence", null, h("b", null, percent(confidence)), meter(confidence)),
      h("h3", null, "Runners-up"),
      rivals.length ? h("ul.rivals", null, rivals.map(rival)) : h("p.quiet", null, "None came close."),
    ),
  );
}

export const HELD_OUT =
  "These answers are held out: each example is answered as if it had not been learned, so Try may answer it otherwise.";
export const KINDS = { pin: "Pinned", decision: "Your decision", example: "Learned label" };
export const pair = (term, ...content) => [h("dt", null, term), h("dd", null, content)];

/** In a list, a request's pin or waiting decision. Its stored label is shown there in any case. */
export const labelPair = (label) =>
  label &&
  label.kind !== "example" &&
  pair(h("span.badge.good", null, KINDS[label.kind]), calls(label.calls));

/** A case that the gate or a comparison lists, whose calls are in words. */
export const listedCase = (own, title) =>
  h(
    "li",
    null,
    h(
      "div",
      null,
      h("p.request.small", { dir: "auto" }, own.request, own.badge && h("span.badge.bad", null, own.badge)),
      h(
        "dl.pair",
        null,
        pair("Label", code(own.expected)),
        pair(title, code(own.actual, "wrong")),
        labelPair(own.label),
      ),
    ),
  );
