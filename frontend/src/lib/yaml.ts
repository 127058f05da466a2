import { stringify } from "yaml";
import type { Schemas, Stream } from "../api/types";

/** The settings alone, as a PUT takes them. */
export function settingsOf(stream: Stream): Schemas["NewStream"] {
  const { name, source, destination, include, exclude, tables, target, source_options, backfill, alerts } = stream;
  return { name, source, destination, include, exclude, tables, target, source_options, backfill, alerts };
}

/** For `tailrace apply`, which reads `${NAME}` as a variable and `$${` as the characters themselves. */
export function yamlOf(stream: Schemas["NewStream"]): string {
  const escaped = (_: unknown, value: unknown) =>
    typeof value === "string" ? value.replaceAll("${", () => "$${") : (value ?? undefined);
  return stringify({ streams: [stream] }, escaped, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false });
}
