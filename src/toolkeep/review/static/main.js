// The frame around the views: which one is shown, the keys, and news of work that is running.

import { ask, complain, events, sentence, state, tell } from "./api.js";
import { button, empty, fill, h, refill } from "./dom.js";
import { resumeCorrecting } from "./editor.js";
import * as inbox from "./inbox.js";
import * as learn from "./learn.js";
import * as misses from "./misses.js";
import * as trying from "./try.js";
import * as versions from "./versions.js";

const VIEWS = new Map(Object.entries({ try: trying, inbox, misses, versions, learn }));
const main = document.querySelector("main");
const current = () =>
  VIEWS.has(location.hash.slice(1)) ? location.hash.slice(1) : state?.paths.length ? "inbox" : "try";
let renders = 0;

/** In Try a letter belongs to the next request, unless it comes straight after Esc. */
const typing = () => !document.body.classList.contains("escaped") && main.querySelector("[data-typing]");
const escaped = (on) => document.body.classList.toggle("escaped", on);

async function render(entering) {
  const [number, name] = [++renders, current()];
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  if (entering) fill(main, h("p.loading", null, "Loading…")).focus();
  const failed = (error) => [
    empty("This view cannot be shown", sentence(error.message)),
    h(
      "div.actions.centred",
      null,
      button("Try again", () => render(true)),
    ),
  ];
  const content = await VIEWS.get(name).view(entering).catch(failed);
  if (number !== renders) return;
  refill(main, content);
  if (entering) main.querySelector("[data-typing]")?.focus();
}

function announce(job) {
  const message =
    job.state === "running"
      ? `The ${job.kind} is running…`
      : [job.message, ...(job.kind === "lesson" ? [] : job.warnings)].join(" ");
  if (job.kind === "lesson") tell(current() !== "learn" && message, h("a", { href: "#learn" }, "Show"));
  else if (job.state === "running" || job.state === "done") tell(message);
  else tell();
  if (job.kind !== "lesson" && job.state === "failed") complain(new Error(message));
}

events.addEventListener("state", ({ detail: before }) => {
  const badge = (number) => (number ? number.toLocaleString("en") : "");
  document.title = `${state.store} · toolkeep review`;
  fill(document.getElementById("store"), state.store);
  fill(document.getElementById("version"), `version ${state.version}`);
  fill(document.getElementById("waiting"), badge(state.waiting), state.reading && "+");
  fill(document.getElementById("pending"), badge(state.pending));
  const moved =
    before && state.job && (before.job?.id !== state.job.id || before.job.state !== state.job.state);
  if (moved) announce(state.job);
  const shown = (own) => [own.version, own.faults.total, own.forceable].join();
  if (moved || (before && shown(before) !== shown(state))) render(false);
});
events.addEventListener("refresh", ({ detail: done }) => render(false).then(done));
addEventListener("hashchange", () => (tell(), complain(null), render(true)));

addEventListener("pointerdown", () => escaped(false));
addEventListener("keydown", (event) => {
  const dialog = [...document.querySelectorAll("dialog[open]")].at(-1);
  const box = !dialog && typing();
  if (event.key === "Shift") return;
  escaped(event.key === "Escape" && !dialog && !event.isComposing);
  if (event.key === "Escape" && !dialog && !event.isComposing) main.focus({ preventScroll: true });
  if (event.target.matches("input, textarea, select")) return;
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const target = [...(dialog ?? document).querySelectorAll("[data-key]")].find(
    (own) => own.dataset.key === event.key.toLowerCase(),
  );
  if (box && /^\S$/u.test(event.key)) return box.focus();
  if (!target) return;
  event.preventDefault();
  if (target.matches("input")) (target.focus(), target.select());
  else target.click();
});

async function watch(wasLost) {
  const lost = await ask("state").then(
    () => false,
    (error) => (complain(error), true),
  );
  if (wasLost && !lost) complain(null);
  setTimeout(watch, 500, lost);
}

await watch(false);
await render(true);
resumeCorrecting();
