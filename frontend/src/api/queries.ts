import { MutationCache, QueryCache, QueryClient, queryOptions } from "@tanstack/react-query";
import { ApiError, api, everyPage, named, ok, setCsrfToken } from "./client";
import type { Connection } from "./types";

declare module "@tanstack/react-query" {
  interface Register {
    defaultError: ApiError;
  }
}

export const LIVE_MS = 2000;
export const SLOW_MS = 10_000;
/** The first part of the key of a query that a worker must run. Those are repeated only when someone asks. */
export const JOB = "job";
export const onRequest = { staleTime: Number.POSITIVE_INFINITY, refetchOnWindowFocus: false } as const;

/** The session's query says whether the server is there and who is signed in, so any doubt of either goes to it. */
function doubtSession(error: ApiError) {
  if (error.isOutage || ["unauthorized", "forbidden", "csrf_token_wrong"].includes(error.code)) {
    void queryClient.refetchQueries({ queryKey: sessionQuery.queryKey }, { cancelRefetch: false });
  }
}

export function refreshAll(): Promise<void> {
  return queryClient.invalidateQueries({ predicate: ({ queryKey }) => queryKey[0] !== JOB });
}

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: (error, query) => query.queryKey[0] !== "session" && doubtSession(error) }),
  mutationCache: new MutationCache({ onError: doubtSession, onSettled: () => void refreshAll() }),
  // A browser with no internet can still reach a server on its own machine.
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
});

export const sessionQuery = queryOptions({
  queryKey: ["session"],
  async queryFn() {
    try {
      const session = await ok(api.GET("/api/v1/session"));
      setCsrfToken(session.csrf_token);
      return session;
    } catch (error) {
      if (error instanceof ApiError && error.status === 401) return null;
      throw error;
    }
  },
  staleTime: LIVE_MS,
});

export const typesQuery = queryOptions({
  queryKey: ["connection-types"],
  queryFn: async () => (await ok(api.GET("/api/v1/connection-types"))).items,
});

export const connectionsQuery = queryOptions({
  queryKey: ["connections"],
  queryFn: (): Promise<Connection[]> =>
    everyPage((cursor) => ok(api.GET("/api/v1/connections", { params: { query: { cursor } } }))),
});

export const poolsQuery = queryOptions({
  queryKey: ["worker-pools"],
  queryFn: async () => (await ok(api.GET("/api/v1/worker-pools"))).items,
});

export const connectionQuery = (name: string) =>
  queryOptions({
    queryKey: ["connection", name],
    queryFn: (): Promise<Connection> => ok(api.GET("/api/v1/connections/{name}", named(name))),
  });

export const connectionTestQuery = (name: string, etag: string) =>
  queryOptions({
    queryKey: [JOB, "test", name, etag],
    queryFn: () => ok(api.POST("/api/v1/connections/{name}/test", named(name))),
    ...onRequest,
  });

export const streamQuery = (name: string) =>
  queryOptions({ queryKey: ["stream", name], queryFn: () => ok(api.GET("/api/v1/streams/{name}", named(name))) });

/** The latest few, and how many there are: of all streams, of one, or of one of its objects. */
export const pendingApprovalsQuery = (stream?: string, object?: string) =>
  queryOptions({
    queryKey: ["pending-approvals", stream, object],
    queryFn: () =>
      ok(api.GET("/api/v1/approvals", { params: { query: { stream, object, state: ["pending"], limit: 3 } } })),
    refetchInterval: stream ? LIVE_MS : 2 * LIVE_MS,
  });

export const summaryQuery = (name: string) =>
  queryOptions({
    queryKey: ["summary", name],
    queryFn: () => ok(api.GET("/api/v1/streams/{name}/summary", named(name))),
    refetchInterval: LIVE_MS,
  });
