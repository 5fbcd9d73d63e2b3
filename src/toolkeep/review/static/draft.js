// The calls in the form. Each value is a list of items, and an item knows the words that it came from.
// Values are filed by their kind of field, so one outlasts a change of tool, and is there again on the way back.

import { shown } from "./card.js";

const kindOf = (field) => JSON.stringify([field.name, field.control, field.many, field.options]);
const BLANK = () => [{ text: "" }];

export const blank = (name) => ({ name, values: {} });
export const itemsOf = (call, field) => (call.values[kindOf(field)] ??= BLANK());

export function setItems(call, field, items) {
  call.values[kindOf(field)] = items.length ? items : BLANK();
}

/** Words give one argument of a call its value, so any other that had them loses it. */
export function give(call, field, text, span) {
  const apart = (item) => !item.span || item.span[1] <= span[0] || span[1] <= item.span[0];
  for (const [kind, items] of Object.entries(call.values)) {
    if (!items.every(apart)) call.values[kind] = items.some(apart) ? items.filter(apart) : BLANK();
  }
  const others = itemsOf(call, field).filter((item) => field.many && !["", "null", text].includes(item.text));
  setItems(call, field, [...others, { text, span }]);
}

export function fromCalls(calls, marks, words, fieldsOf) {
  function spanOf(tool, argument, text) {
    const own = marks.filter((mark) => mark.tool === tool && mark.argument === argument);
    const said = ({ span }) =>
      words
        .slice(...span)
        .flat()
        .join("")
        .trim()
        .toLowerCase();
    const given = new Set(calls.flatMap((call) => (call.name === tool && call.arguments[argument]) || []));
    const inTurn = own.length === given.size ? own[[...given].indexOf(text)] : null;
    return (own.find((mark) => said(mark) === shown(text).toLowerCase()) ?? inTurn)?.span;
  }
  return calls.map(({ name, arguments: given }) => {
    const call = { ...blank(name), first: { name, unlisted: { ...given } } };
    for (const field of fieldsOf(call).filter((own) => Object.hasOwn(given, own.name))) {
      const value = given[field.name];
      const texts = !Array.isArray(value) ? [value] : field.many ? value : [`[${value.join(", ")}]`];
      const item = (text) => ({ text, span: spanOf(name, field.name, text), alone: !Array.isArray(value) });
      call.values[kindOf(field)] = texts.map(item);
      delete call.first.unlisted[field.name];
    }
    return call;
  });
}

/** As the server takes it. A list with no items is an empty one, and one with only blank items is not given. */
export function toCall(call, fields) {
  const given = fields.flatMap((field) => {
    const items = itemsOf(call, field);
    const texts = items.map((item) => item.text).filter(Boolean);
    if (items.length && !texts.length) return [];
    return [[field.name, field.many && !(items.length === 1 && items[0].alone) ? texts : texts[0]]];
  });
  const unlisted = call.first?.name === call.name && call.first.unlisted;
  return { name: call.name, arguments: { ...Object.fromEntries(given), ...unlisted } };
}
