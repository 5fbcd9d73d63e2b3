import { ask, complain, noTools, order, state } from "./api.js";
import { calls, context, labelPair, pair, request } from "./card.js";
import {
  accuracy,
  agreed,
  button,
  code,
  count,
  empty,
  h,
  heading,
  kept,
  meter,
  percent,
  refill,
} from "./dom.js";
import { correct } from "./editor.js";
import { unpin } from "./labels.js";
import { againstFloor } from "./plot.js";

const PAGE = 30;
const LISTS = {
  misses: [
    "Misses",
    "No miss",
    "Every example that has a score is answered rightly. Label requests in the Inbox to find what it cannot do yet.",
  ],
  doubtful: [
    "Doubtful labels",
    "No doubtful label",
    "The other examples do not speak firmly against any label.",
  ],
  examples: ["All examples", "No example", "Label requests in the Inbox or in Try, and learn them."],
  pins: ["Pins", "No pin", "Pin a request in Try, and the gate refuses any update that breaks it."],
};

const UNSCORED = [
  "No example has a score",
  "A tool is scored once it has a few examples. Label some in the Inbox or in Try, and learn them.",
];
let search = kept.get("search") ?? { among: "misses", text: "", limit: PAGE };

async function erase(card) {
  const consequence = `"${card.request}" is removed from every version, and what learned from it is trained again. No rollback brings it back.`;
  if (await agreed("Erase this example for good?", consequence, "Erase"))
    order("erase", { subject: card.subject });
}

function example(card, among) {
  const { miss } = card;
  const sure = miss && h("small", null, `at a confidence of ${percent(miss.confidence)}`);
  const answer = miss && [
    pair(
      "Answer",
      h("div.wrong", null, calls(miss.calls, card.calls)),
      miss.problem && h("small", null, miss.problem),
      miss.calls.length > 0 && sure,
    ),
    miss.held.length > 0 && pair("Held back", calls(miss.held, card.calls), sure),
  ];
  const facts = [among !== "pins" && [pair("Label", calls(card.calls)), answer], labelPair(card.label)];
  return h(
    "li",
    null,
    h("div", null, context(card), request(card, "small"), h("dl.pair", null, facts)),
    h(
      "div.actions",
      null,
      button("Fix", () => correct(card)),
      card.label?.kind === "pin" && button("Unpin", () => unpin(card)),
      among !== "pins" && card.stored && button("Erase", () => erase(card)),
    ),
  );
}

/** The misses come with the wrong calls first, and each kind gets a heading. */
function rows(found, among) {
  const groups = Map.groupBy(found, (card) => among === "misses" && card.miss.verdict);
  return [...groups].map(([verdict, cards]) => [
    verdict && h("h3.inset", null, verdict === "wrong" ? "Wrong calls" : "Missed calls"),
    h(
      "ul.rows",
      null,
      cards.map((card) => example(card, among)),
    ),
  ]);
}

function lead({ scored, verdicts: { wrong = 0, missed = 0 } }) {
  if (!scored) return "This version has no scores.";
  const right = percent((scored - wrong - missed) / scored);
  return `Of ${count(scored, "example")}, each answered as if it had not been learned, ${right} are right, with ${count(wrong, "wrong call")} and ${count(missed, "missed call")}.`;
}

export async function view() {
  if (!state.tools) return [heading("Misses", "Where the store goes wrong."), noTools()];
  let searches = 0;
  const [tabs, results] = [h("div.segments", { role: "group", "aria-label": "Lists" }), h("div")];
  const NO_FILTER = { tool: null, argument: null, instead: null };

  async function update(changes) {
    const number = ++searches;
    kept.set("search", (search = { ...search, limit: PAGE, ...changes }));
    const found = await ask("misses", search);
    if (number === searches) show(found);
    return found;
  }
  const change = (changes) => update(changes).catch(complain);

  function show({ scored, sizes, total, found }) {
    const tab = ([among, [label]]) =>
      button(
        [label, h("span.count", null, sizes[among].toLocaleString("en"))],
        () => change({ among, argument: null, instead: null }),
        { "aria-pressed": String(among === search.among) },
      );
    const filter = search.tool && [
      search.tool,
      search.argument && ` · ${search.argument}`,
      search.instead && ` → ${search.instead}`,
    ];
    const none =
      search.text || filter
        ? ["Nothing matches", "Search for other words, or look under All examples."]
        : !scored && ["misses", "doubtful"].includes(search.among)
          ? UNSCORED
          : LISTS[search.among].slice(1);
    refill(tabs, Object.entries(LISTS).map(tab));
    refill(
      results,
      filter &&
        h(
          "p.filter",
          null,
          "Only ",
          code(filter.filter(Boolean).join("")),
          button("Show all", () => change(NO_FILTER), { kind: "link" }),
        ),
      total ? rows(found, search.among) : empty(...none),
      total > found.length &&
        button("Show more", () => change({ limit: search.limit + PAGE }), { kind: "more" }),
    );
  }

  function summary(title, nothing, rows) {
    // The list may be far below, where nobody would see it change.
    const only = (filter) =>
      change({ among: "misses", ...NO_FILTER, ...filter }).then(() => list.scrollIntoView());
    const item = ([filter, ...content]) =>
      h(
        "li",
        null,
        button(content, () => only(filter), { kind: "entry" }),
      );
    return h(
      "section.card.summary",
      null,
      h("h3", null, title),
      rows.length ? h("ul", null, rows.map(item)) : h("p.quiet", null, nothing),
    );
  }

  const scores = await update({ limit: search.limit });
  const { tools, arguments: wrong, confusions, unscored } = scores;
  const figure = (text) => h("b", null, text);
  const box = h("input", {
    type: "search",
    id: "search",
    value: search.text,
    "aria-label": "Search the examples",
    placeholder: "Search the examples",
    "data-key": "/",
    oninput: () => change({ text: box.value }),
  });
  const list = h("section.card", { "aria-label": "Examples" }, h("div.toolbar", null, tabs, box), results);
  return [
    heading("Misses", lead(scores)),
    unscored.length > 0 &&
      h("p.note.warn", null, "Too few examples for a score: ", code(unscored.join(", "))),
    scores.scored > 0 && againstFloor(scores),
    scores.scored > 0 &&
      h(
        "div.summaries",
        null,
        summary(
          "Right, by tool",
          "",
          tools.map((own) => [
            { tool: own.tool },
            code(own.tool),
            meter(accuracy(own)),
            figure(percent(accuracy(own))),
          ]),
        ),
        summary(
          "Wrong arguments",
          "No argument is wrong.",
          wrong.map(([tool, argument, n]) => [{ tool, argument }, code(`${tool} · ${argument}`), figure(n)]),
        ),
        summary(
          "Confused tools",
          "No tool is taken for another.",
          confusions.map(([tool, instead, n]) => [
            { tool, instead },
            code(`${tool} → ${instead}`),
            figure(n),
          ]),
        ),
      ),
    list,
  ];
}
