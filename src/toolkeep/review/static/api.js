// Talking to the server. Every reply carries the state that all views share.

import { button, empty, fill, h } from "./dom.js";

const token = new URLSearchParams(location.search).get("token");
const GONE =
  "toolkeep review is not running. Your decisions are saved: start it again, and open its new link.";

export const events = new EventTarget();
export let state = null;
let sent = 0;
let received = 0;

export async function ask(route, body = {}) {
  const number = ++sent;
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${route}`, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error(GONE);
  });
  if (response.status >= 500)
    throw new Error("toolkeep review failed; its terminal says why. Your decisions are saved.");
  if (!response.ok) throw new Error(await response.text());
  const reply = await response.json();
  if (number > received) {
    const before = state;
    [received, state] = [number, reply.state];
    events.dispatchEvent(new CustomEvent("state", { detail: before }));
  }
  return reply.result;
}

export const sentence = (text) =>
  text.replace(/^(the|that|this|there|those|it) /, (word) => word[0].toUpperCase() + word.slice(1));

function toast(id, kind, ...content) {
  const place = document.getElementById(id);
  const close = button("×", () => fill(place), { kind: "icon", "aria-label": "Dismiss" });
  fill(
    place,
    content[0] && h(`div.toast.${kind}`, null, h("span", null, content[0]), content.slice(1), close),
  );
}

export const tell = (...content) => toast("notice", "", ...content);
export const complain = (error) => toast("problem", "bad", error && sentence(error.message));

/** Show the current view again, since what it shows has changed. */
export const refresh = () =>
  new Promise((done) => events.dispatchEvent(new CustomEvent("refresh", { detail: done })));

let acting = null;

/** One action at a time, or a second key press would decide on a request that nobody has seen. */
export async function act(work) {
  if (acting) return;
  let done;
  acting = new Promise((resolve) => (done = resolve));
  complain(null);
  try {
    await work();
  } catch (error) {
    complain(error);
  } finally {
    acting = null;
    done();
  }
}

const queued = new Set();

/** For what means the same after the action that is still ending, and so waits. A repeated name counts once. */
export async function actNext(work, name = work) {
  if (queued.has(name)) return;
  queued.add(name);
  while (acting) await acting;
  await act(work);
  queued.delete(name);
}

/** Send a command, whose effect the shared state then shows. */
export const order = (route, body) => actNext(() => ask(route, body), JSON.stringify([route, body]));

/** What every view says instead of its own next step, while the store can call nothing. */
export const noTools = () =>
  empty(
    "The store has no tools",
    ["Add some in a terminal: ", h("code", null, `toolkeep learn ${state.path} tools.json`)],
    "The default engine needs no examples for them. You can then try and correct them here.",
  );
