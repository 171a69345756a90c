/** Builds the values that a case sends, and compares what comes back with its patterns. */

import { isDeepStrictEqual } from "node:util";

export type Values = Map<string, unknown>;

const BUILDERS = ["$get", "$repeat", "$concat", "$lines"];

export function build(template: unknown, values: Values): unknown {
  if (Array.isArray(template)) return template.map((item) => build(item, values));
  if (!isObject(template)) return template;
  if (typeof template.$get === "string") {
    if (!values.has(template.$get)) throw new Error(`No value is named ${template.$get}`);
    return values.get(template.$get);
  }
  if (Array.isArray(template.$repeat)) return String(template.$repeat[0]).repeat(template.$repeat[1]);
  if (template.$concat) return (build(template.$concat, values) as unknown[][]).flat();
  if (template.$lines) return (build(template.$lines, values) as string[]).join("\n");
  return Object.fromEntries(Object.entries(template).map(([key, item]) => [key, build(item, values)]));
}

export function differences(pattern: unknown, actual: unknown, values: Values, path = "$"): string[] {
  const expected = (wanted: string) => [`${path}: expected ${wanted}, got ${shown(actual)}`];
  if (isObject(pattern) && !BUILDERS.some((builder) => builder in pattern)) {
    if (Object.keys(pattern).length === 0 && !isObject(actual)) return expected("an object");
    return Object.entries(pattern).flatMap(([key, inner]) => {
      if (key.startsWith("$")) return holds(key, inner, actual, values) ? [] : expected(`${key} ${shown(inner)}`);
      if (typeof actual !== "object" || actual === null) return expected(`something with "${key}"`);
      return differences(inner, Reflect.get(actual, key), values, `${path}.${key}`);
    });
  }
  if (Array.isArray(pattern) && Array.isArray(actual) && pattern.length === actual.length) {
    return pattern.flatMap((inner, index) => differences(inner, actual[index], values, `${path}.${index}`));
  }
  const wanted = build(pattern, values);
  return isDeepStrictEqual(wanted, actual) ? [] : expected(shown(wanted));
}

export function matches(pattern: unknown, actual: unknown, values: Values): boolean {
  return differences(pattern, actual, values).length === 0;
}

function holds(operator: string, argument: unknown, actual: unknown, values: Values): boolean {
  switch (operator) {
    case "$type":
      return typeOf(actual) === argument;
    case "$save":
      values.set(String(argument), actual);
      return actual !== undefined;
    case "$includes":
      return strings(actual).some((text) => text.includes(String(argument)));
    case "$some":
      return Array.isArray(actual) && actual.some((item) => matches(argument, item, values));
    case "$not":
      return !matches(argument, actual, values);
    case "$min":
      return typeof actual === "number" && actual >= Number(argument);
    case "$max":
      return typeof actual === "number" && actual <= Number(argument);
    default:
      throw new Error(`Unknown operator ${operator}`);
  }
}

function typeOf(value: unknown): string {
  if (value === undefined) return "absent";
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeOf(value) === "object";
}

function strings(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(strings) : [];
}

function shown(value: unknown): string {
  return JSON.stringify(value)?.slice(0, 300) ?? "nothing";
}
