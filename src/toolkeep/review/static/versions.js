import { ask, noTools, order, sentence, state } from "./api.js";
import { HELD_OUT, listedCase } from "./card.js";
import { button, count, empty, fill, h, heading, link, paged } from "./dom.js";
import { overVersions } from "./plot.js";

async function compare(entry, place) {
  fill(place, h("p.quiet", null, `Comparing it with version ${entry.parent}…`));
  const part = (title, kind, cases, label) =>
    h(
      "section",
      null,
      h(`h3.${kind}`, null, `${title} ${count(cases.length, "case")}`),
      paged(cases, (own) => listedCase(own, label), 8),
    );
  const found = ({ mended, broken }) => [
    h("p.quiet", null, HELD_OUT),
    part("Mended", "good", mended, "Held out, before"),
    part("Broke", "bad", broken, "Held out"),
  ];
  const none = h("p.quiet", null, "It has too few examples to be compared.");
  await ask(`changes/${entry.version}/${entry.parent}`).then(
    (changes) => fill(place, changes.scored ? found(changes) : none),
    (error) => fill(place, h("p.note.warn", null, sentence(error.message))),
  );
}

function version(entry, lineage) {
  const place = h("div.changes");
  const current = entry.version === state.version;
  const when =
    entry.created && new Date(entry.created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const facts = [
    when,
    count(entry.tools.length, "tool"),
    entry.parent !== null && `from version ${entry.parent}`,
  ];
  const verb = lineage.includes(entry.version) ? "Roll back" : "Make current";
  const go = () => order(`rollback/${entry.version}`);
  const toggle = ({ target }) => target.open && !place.children.length && compare(entry, place);
  return h(
    "li.version",
    { "aria-label": `Version ${entry.version}` },
    h(`span.number.${current ? "current" : ""}`, null, entry.version),
    h(
      "div",
      null,
      h(
        "p",
        null,
        h("b", null, entry.action),
        current && h("span.badge.good", null, "current"),
        entry.forced && h("span.badge.warn", null, "forced"),
        entry.pruned && h("span.badge", null, "pruned"),
      ),
      h("p.quiet", null, facts.filter(Boolean).join(" · ")),
      entry.parent !== null &&
        h("details", { ontoggle: toggle }, h("summary", null, "What it mended and broke"), place),
    ),
    !current && !entry.pruned && button(verb, go),
  );
}

export async function view() {
  const { history, lineage } = await ask("versions");
  const advice = [
    "A tool is scored once it has a few examples. Label some in the ",
    link("Inbox"),
    ", and learn them.",
  ];
  return [
    heading(
      "Versions",
      "Every change makes a version. A rollback deletes nothing, so you can go forward again.",
    ),
    state.tools ? overVersions(history, lineage) || empty("No scores yet", advice) : noTools(),
    h(
      "section.card",
      null,
      paged(history.toReversed(), (entry) => version(entry, lineage)),
    ),
  ];
}
