import { Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { api, ok } from "../../api/client";
import { SLOW_MS } from "../../api/queries";
import { Notice } from "../../components/Notice";
import { verificationsAddress } from "../../lib/addresses";
import { findingsOf } from "./verification";

/** For an object whose last verdict is `different`. It leads to the verification that gave it. */
export function DiffersNotice({ stream, object }: { stream: string; object: string }) {
  const found = useQuery({
    queryKey: ["differs", stream, object],
    queryFn: () =>
      ok(
        api.GET("/api/v1/streams/{name}/verifications", {
          params: { path: { name: stream }, query: { object, state: ["different", "repairing"], limit: 1 } },
        }),
      ),
    refetchInterval: SLOW_MS,
  }).data?.items[0];
  const show = (
    <Button component={Link} to={verificationsAddress(stream, found?.id)} variant="default" size="xs">
      Show the differences
    </Button>
  );
  const rows = found ? `: ${findingsOf(found)}` : "";
  return <Notice tone="bad" title={`Rows of ${object} differ from the source${rows}.`} actions={show} />;
}
