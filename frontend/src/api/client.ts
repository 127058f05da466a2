import createClient from "openapi-fetch";
import type { paths } from "./schema";
import type { Listed, Problem, Schemas } from "./types";

export const ROOT = new URL(document.baseURI);
const READ_TIMEOUT_MS = 20_000;
const NAMES_PER_REQUEST = 2000;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly fix: string,
    readonly problems: Problem[] = [],
  ) {
    super(message);
  }

  get isOutage(): boolean {
    return ["unreachable", "database_unavailable", "shutting_down"].includes(this.code);
  }
}

let csrfToken = "";

export function setCsrfToken(token: string | null) {
  csrfToken = token ?? "";
}

export const api = createClient<paths>({
  baseUrl: ROOT.href,
  fetch(request) {
    request.headers.set("X-CSRF-Token", csrfToken);
    // A connection that went silent would otherwise leave old figures on show as if they were live.
    const limit = request.method === "GET" ? [AbortSignal.timeout(READ_TIMEOUT_MS)] : [];
    return fetch(request, { signal: AbortSignal.any([request.signal, ...limit]) });
  },
});

/** The answer's body, or else an ApiError. */
export async function ok<Data>(call: Promise<{ data?: Data; error?: unknown; response: Response }>): Promise<Data> {
  const answer = await call.catch(() => undefined);
  if (answer?.response.ok) return answer.data as Data;
  const refusal = answer?.error as Schemas["ErrorDocument"] | undefined;
  if (refusal?.code) throw new ApiError(refusal.status, refusal.code, refusal.detail, refusal.fix, refusal.problems);
  const status = answer?.response.status ?? 0;
  const message = status ? `Something in front of Tailrace answered ${status}.` : "Tailrace cannot be reached.";
  throw new ApiError(status, "unreachable", message, "Check that the server is running, and try again.");
}

export async function everyPage<Item>(page: (cursor?: string) => Promise<Listed<Item>>): Promise<Item[]> {
  let last = await page();
  const items = [...last.items];
  while (last.next) {
    last = await page(last.next);
    items.push(...last.items);
  }
  return items;
}

/** Keeps each request well inside the limit on a body's size. */
export function inParts(names: string[]): string[][] {
  const parts = Math.ceil(names.length / NAMES_PER_REQUEST);
  return Array.from({ length: parts }, (_, part) =>
    names.slice(part * NAMES_PER_REQUEST, (part + 1) * NAMES_PER_REQUEST),
  );
}

/** For a route whose only parameter is `{name}`. */
export function named(name: string) {
  return { params: { path: { name } } };
}

/** Refused if someone else has changed it since this `etag` was read. */
export function unchanged(name: string, etag: string) {
  return { params: { path: { name }, header: { "if-match": etag } } };
}
