import type { Connection, ConnectionType } from "../../api/types";

export function typeOf(connection: Connection | undefined, types: ConnectionType[]): ConnectionType | undefined {
  return types.find((each) => each.type === connection?.type);
}

export function addressOf(connection: Connection, type: ConnectionType | undefined): string {
  return type?.address_template.replace(/\{(\w+)\}/g, (_, field) => String(connection[field] ?? "")) ?? "";
}
