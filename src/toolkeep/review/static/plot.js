// The two plots: accuracy by tool over versions, and wrong and missed calls against the floor.

import { accuracy, breakable, button, count, h, percent } from "./dom.js";

const [TOP, BELOW, MOST_LABELS] = [22, 32, 8];
/** In degrees. Each colour is far from the last, and from all before it. */
const GOLDEN_ANGLE = 137.5;
const SOLID = 8;
const NO_CALL = "(no call)";

/** A plot's frame, from `low` to `high`. Across it, a place is a share from 0 to 1. */
function frame(title, height, [low, high], format) {
  const x = (share) => `${4 + 92 * share}%`;
  const y = (value) => height - BELOW - ((value - low) / (high - low)) * (height - BELOW - TOP);
  const text = (at, level, words, anchor = "middle") =>
    h("text", { x: at, y: level, "text-anchor": anchor }, words);
  const grid = [0, 1, 2, 3, 4]
    .map((step) => low + (step * (high - low)) / 4)
    .map((value) => [
      h("line.grid", { x1: 0, x2: "100%", y1: y(value), y2: y(value) }),
      text(-8, y(value) + 4, format(value), "end"),
    ]);
  return {
    draw: (...parts) => h("svg", { height, role: "img", "aria-label": title }, grid, parts),
    label: (at, words) => text(x(at), height - 10, words),
    guide: (at, words) => [
      h("line.guide", { x1: x(at), x2: x(at), y1: TOP - 6, y2: y(low) }),
      text(x(at), 11, words),
    ],
    point: ([at, value], from, told) => [
      from && h("line", { x1: x(from[0]), y1: y(from[1]), x2: x(at), y2: y(value) }),
      h("circle", { cx: x(at), cy: y(value), r: 4 }, h("title", null, told)),
    ],
  };
}

export function againstFloor({ curve, floors }) {
  const title = "Wrong and missed calls against the floor";
  // At the highest floors nearly every call is missed, and that would flatten the rest.
  const points = curve.filter(([floor]) => floor < 1);
  const most = Math.max(1, ...points.flatMap(([, ...numbers]) => numbers));
  const plot = frame(title, 200, [0, 4 * Math.ceil(most / 4)], String);
  const kinds = [
    ["bad", "wrong call"],
    ["hue0.dashed", "missed call"],
  ];
  const series = kinds.map(([kind, noun], column) => {
    const place = (row) => row && [row[0], row[column + 1]];
    const told = (row) => `${count(row[column + 1], noun)} at a floor of ${row[0]}`;
    return h(
      `g.series.${kind}`,
      null,
      points.map((row, at) => plot.point(place(row), place(points[at - 1]), told(row))),
    );
  });
  return h(
    "section.card.plot",
    null,
    h("h3", null, title),
    plot.draw(
      [0, 0.2, 0.4, 0.6, 0.8, 1].map((floor) => plot.label(floor, floor)),
      floors.map((floor) => plot.guide(floor, "default")),
      series,
    ),
    h(
      "div.legend",
      null,
      kinds.map(([kind, noun]) => h(`span.${kind}`, null, `${noun}s`)),
    ),
  );
}

/** Only the current version's tools, each with the score that holds for it. Null if none has one. */
export function overVersions(history, lineage) {
  const title = "Held-out accuracy by tool, with no floor";
  const entries = new Map(history.map((entry) => [entry.version, entry]));
  // A version that does not tell wrong calls apart also counts the built-in small talk under no call.
  const holds = (tally, tool) => tally?.total && (tool !== NO_CALL || tally.wrong !== null);
  const scored = (entry, tool) =>
    entry && (holds(entry.scores[tool], tool) ? entry : scored(entries.get(entry.parent), tool));
  const current = entries.get(lineage[0]);
  const tools = current.tools.filter((tool) => scored(current, tool)).sort();
  if (current.scores[NO_CALL] && scored(current, NO_CALL)) tools.push(NO_CALL);
  if (!tools.length) return null;
  const versions = history.filter(
    (entry) => entry === current || tools.some((tool) => scored(entry, tool) === entry),
  );
  const lowest = Math.min(
    ...versions.map((entry) => Math.min(...tools.map((tool) => entry.scores[tool]?.accuracy ?? 1))),
  );
  const plot = frame(title, 250, [lowest >= 0.8 ? 0.8 : lowest >= 0.6 ? 0.6 : 0, 1], percent);
  const across = (entry) => (versions.length > 1 ? versions.indexOf(entry) / (versions.length - 1) : 0.5);

  function painted(node, at) {
    node.classList.add("wheel", at % (2 * SOLID) < SOLID ? "solid" : "dashed");
    node.style.setProperty("--turn", 255 + at * GOLDEN_ANGLE);
    return node;
  }

  // A line joins each version to the one that it came from.
  const lines = tools.map((tool, at) => {
    const place = (entry) => entry && [across(entry), entry.scores[tool].accuracy];
    const point = (entry) => {
      const { correct, total } = entry.scores[tool];
      const told = `${tool}, version ${entry.version}: ${correct} of ${total} right`;
      return plot.point(place(entry), place(scored(entries.get(entry.parent), tool)), told);
    };
    return painted(
      h("g.series", null, versions.filter((entry) => scored(entry, tool) === entry).map(point)),
      at,
    );
  });
  const labels = versions
    .filter((_, at) => at % Math.ceil(versions.length / MOST_LABELS) === 0)
    .map((entry) => plot.label(across(entry), `v${entry.version}`));
  const svg = plot.draw(labels, plot.guide(across(current), "current"), lines);

  const keys = tools.map((tool, at) => {
    const figure = h("b", null, percent(accuracy(scored(current, tool).scores[tool])));
    return painted(
      button([h("span", null, breakable(tool)), figure], () => single(at), { "aria-pressed": "false" }),
      at,
    );
  });
  function single(chosen) {
    const on = keys[chosen].ariaPressed === "false";
    keys.forEach((key, at) => (key.ariaPressed = on && at === chosen));
    lines.forEach((line, at) => line.classList.toggle("chosen", on && at === chosen));
    svg.append(lines[chosen]);
  }
  return h("section.card.plot", null, h("h3", null, title), svg, h("div.legend", null, keys));
}
