import { ask, events, noTools, order, sentence, state } from "./api.js";
import { HELD_OUT, calls, context, labelPair, listedCase } from "./card.js";
import {
  accuracy,
  agreed,
  button,
  code,
  count,
  empty,
  fill,
  h,
  heading,
  link,
  paged,
  percent,
} from "./dom.js";
import { undo } from "./labels.js";

const STRICT = { "(pins)": "pinned", "(corrections)": "an earlier correction" };
const VERDICTS = { passed: "good", screened: "good", new: "good", harmed: "bad", unchecked: "" };
const TITLES = {
  done: "The lesson is learned",
  refused: "The gate refused the lesson",
  failed: "The lesson failed",
  stopped: "The lesson was stopped",
};
const start = (force) => order(`learn?force=${force}`);

const [stage, bar] = [h("p.quiet"), h("progress", { "aria-label": "Progress" })];
events.addEventListener("state", () => {
  const progress = state.job?.progress;
  if (!progress) return;
  fill(stage, progress.stage, progress.total > 0 && `: ${progress.done} of ${progress.total}`);
  if (progress.total) bar.value = progress.done / progress.total;
  else bar.removeAttribute("value");
});

function running() {
  const stop = button("Stop", () => order("stop"));
  return h(
    "section.card",
    null,
    h("div.body", null, h("h2", null, "Learning"), stage, h("div.line", null, bar, stop)),
  );
}

function table(findings) {
  const wrong = ({ verdicts }) =>
    verdicts && h(`small.below.${verdicts.wrong ? "wrong" : ""}`, null, count(verdicts.wrong, "wrong call"));
  const figure = (tally) =>
    h(
      "td",
      null,
      tally ? [percent(accuracy(tally)), h("small", null, ` of ${tally.total}`), wrong(tally)] : "–",
    );
  const row = (own) =>
    h(
      "tr",
      null,
      h("th", { scope: "row" }, code(own.tool)),
      figure(own.before),
      figure(own.after),
      h("td", null, h(`span.badge.${VERDICTS[own.verdict]}`, null, own.verdict)),
    );
  const head = h(
    "tr",
    null,
    ["Tool", "Before", "After", "Verdict"].map((title) => h("th", { scope: "col" }, title)),
  );
  const all = h("table", null, h("thead", null, head), h("tbody", null, findings.map(row)));
  return findings.length > 0 && h("div.wide", null, all);
}

/** The requests that changed, each once, with pins and corrections first. */
function losses(findings, pending) {
  const cases = new Map();
  const rank = (finding) => Object.keys(STRICT).toReversed().indexOf(finding.tool);
  for (const finding of findings.toSorted((a, b) => rank(b) - rank(a))) {
    for (const own of [...finding.broken, ...finding.moved].filter((own) => !cases.has(own.request))) {
      const decided = pending.find((other) => other.request === own.request);
      const label = decided && { kind: "decision", calls: decided.calls };
      cases.set(own.request, { ...own, label, badge: finding.tool.startsWith("(") && STRICT[finding.tool] });
    }
  }
  return [...cases.values()];
}

function verdict(job, pending) {
  const refused = job.state === "refused";
  const moved = (own) => own.verdict === "harmed" || JSON.stringify(own.before) !== JSON.stringify(own.after);
  const changed = job.findings
    .filter(moved)
    .sort((a, b) => (b.verdict === "harmed") - (a.verdict === "harmed"));
  const same = job.findings.filter((own) => own.before && !moved(own)).length;
  const cases = losses(job.findings, pending);
  const consequence = "The requests that are listed will break. You can roll back under Versions.";
  const force = async () => (await agreed("Accept the loss?", consequence, "Learn anyway")) && start(true);
  const next = state.forceable
    ? " Undo the decisions at fault below, or accept the loss."
    : " The decisions or the store have changed since, so this may no longer hold. Learn again to see.";
  const title = `${count(cases.length, "request")} ${refused ? "would break" : "got another answer"}`;
  return h(
    `section.card.outcome.${job.state}`,
    { "aria-label": "Verdict" },
    h(
      "div.body",
      null,
      h("h2", null, TITLES[job.state]),
      h("p.message", null, sentence(job.message), refused && next),
      job.warnings.map((warning) => h("p.note.warn", null, sentence(warning))),
      table(changed),
      same > 0 && h("p.quiet", null, `${count(same, "other tool")} scored as before.`),
      job.advice.length > 0 && h("p.note.warn.advice", null, job.advice.join("\n")),
    ),
    cases.length > 0 && [h("h3.inset", null, title), paged(cases, (own) => listedCase(own, "Answer"), 6)],
    cases.some((own) => !own.badge) && h("p.quiet.aside", null, HELD_OUT),
    state.forceable && h("div.actions", null, button("Learn anyway", force, { kind: "danger" })),
  );
}

const decision = (own) =>
  h(
    "li",
    null,
    h(
      "div",
      null,
      context(own),
      h("p.request.small", { dir: "auto" }, own.request),
      calls(own.calls),
      own.label && h("dl.pair", null, labelPair(own.label)),
    ),
    button("Undo", () => undo([own.key])),
  );

export async function view() {
  const { file, decisions } = await ask("decisions");
  const [pending, skipped] = [
    decisions.filter((own) => !own.skipped),
    decisions.filter((own) => own.skipped),
  ];
  const job = state.job?.kind === "lesson" && state.job;
  const learn = button(`Learn ${count(pending.length, "decision")}`, () => start(false), {
    key: "g",
    kind: "primary",
    disabled: state.job?.state === "running",
  });
  const restore = button("Put them back", () => undo(skipped.map((own) => own.key)), { kind: "link" });
  const advice = [
    "Decide on some requests in the ",
    link("Inbox"),
    " or in ",
    link("Try"),
    ", and teach them here.",
  ];
  return [
    heading(
      "Learn",
      "The gate checks each lesson against all that the store knew. If it refuses, nothing changes.",
    ),
    job && (job.state === "running" ? running() : verdict(job, pending)),
    !state.tools && noTools(),
    pending.length
      ? h(
          "section.card",
          { "aria-label": "Decisions" },
          h("div.toolbar", null, h("h2", null, "Not learned yet"), learn),
          paged(pending, decision),
        )
      : state.tools > 0 && empty("No decision is waiting", advice),
    skipped.length > 0 && h("p.quiet", null, `You skipped ${count(skipped.length, "request")}. `, restore),
    h("p.quiet", null, "Decisions are saved as you go, in ", h("code", null, file), "."),
  ];
}
