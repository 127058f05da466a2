import { Group, Loader, Skeleton, Stack } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Refusal } from "./Problems";

interface Props<Data> {
  query: UseQueryResult<Data>;
  /** What a worker is doing meanwhile. Its last answer is not shown while it works again, nor if it then fails. */
  working?: string;
  inset?: boolean;
  children: (data: Data) => ReactNode;
}

/** Through an outage, what was last read stays on show, under the shell's banner. */
export function Loaded<Data>({ query, working, inset, children }: Props<Data>) {
  const padding = inset ? "md" : 0;
  if (working && query.isFetching) {
    return (
      <Group gap="sm" p={padding} role="status" aria-busy wrap="nowrap">
        <Loader size="xs" />
        <span className="quiet">{working}</span>
      </Group>
    );
  }
  if (query.error && (working || query.data === undefined || !query.error.isOutage)) {
    return (
      <Stack p={padding}>
        <Refusal error={query.error} retry={query.refetch} />
      </Stack>
    );
  }
  return query.data === undefined ? <Loading inset={inset} /> : children(query.data);
}

export function Loading({ inset }: { inset?: boolean }) {
  return (
    <Stack gap="sm" p={inset ? "md" : 0} role="status" aria-label="Loading" aria-busy>
      {["40%", "90%", "70%"].map((width) => (
        <Skeleton key={width} height={16} width={width} />
      ))}
    </Stack>
  );
}
