import { stringify } from "yaml";
import type { Schemas, Stream } from "../api/types";

/** Of a table's settings, those that say something. Not for a target, where an empty list does. */
export function withoutEmpty(options: Schemas["TableOptions"]): Schemas["TableOptions"] {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value && Object.keys(value).length));
}

/** The settings alone, as a PUT takes them. The type names each, so that a new one cannot be forgotten. */
export function settingsOf(stream: Stream): Schemas["NewStream"] & Record<keyof Schemas["NewStream"], unknown> {
  const { name, source, destination, include, exclude, tables, target, source_options, backfill } = stream;
  const { policies, recovery, verify, approvals, alerts } = stream;
  const own = Object.entries(tables ?? {}).map(([table, options]) => [table, withoutEmpty(options)]);
  return {
    name,
    source,
    destination,
    include,
    exclude,
    tables: Object.fromEntries(own),
    target,
    source_options,
    backfill,
    policies,
    recovery,
    verify,
    approvals,
    alerts,
  };
}

/** For `tailrace apply`, which reads `${NAME}` as a variable and `$${` as the characters themselves. */
export function yamlOf(stream: Schemas["NewStream"]): string {
  function escaped(this: unknown, _: unknown, value: unknown) {
    if (typeof value === "string") return value.replaceAll("${", () => "$${");
    // In the target, a null keeps the connection's default out.
    return this === stream.target ? value : (value ?? undefined);
  }
  return stringify({ streams: [stream] }, escaped, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false });
}
