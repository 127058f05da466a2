import { Button, Group, Stack } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, named, ok } from "../../api/client";
import { JOB, onRequest, queryClient, streamQuery } from "../../api/queries";
import type { Schemas, Stream } from "../../api/types";
import { Sheet } from "../../components/Dialog";
import { Loaded } from "../../components/Loaded";
import { Notice } from "../../components/Notice";
import { ProblemNotice } from "../../components/Problems";
import { RecoverForm } from "./RecoverForm";
import { RecoveryFacts } from "./RecoveryFacts";

/** Asks the source what is possible, lets a person choose, and then shows how the stream went on. */
export function RecoverSheet({ stream, onClose }: { stream: Stream; onClose: () => void }) {
  const { name } = stream;
  const [earlier] = useState(stream.last_recovery?.at);
  const choices = useQuery({
    queryKey: [JOB, "recovery-choices", name],
    queryFn: () => ok(api.POST("/api/v1/streams/{name}/recovery-choices", named(name))),
    gcTime: 0,
    ...onRequest,
  });
  const recover = useMutation({
    mutationFn: (body: Schemas["RecoverOptions"]) =>
      ok(api.POST("/api/v1/streams/{name}/recover", { ...named(name), body })),
    // Or the error from before would pass for the outcome, until the stream is next read.
    onSuccess: (after) => queryClient.setQueryData(streamQuery(name).queryKey, after),
  });
  return (
    <Sheet title={`Recover ${name}`} size="44rem" onClose={onClose}>
      {recover.isSuccess ? (
        <Stack gap="sm">
          <Outcome stream={stream} earlier={earlier} />
          <Group justify="flex-end">
            <Button onClick={onClose} autoFocus>
              Done
            </Button>
          </Group>
        </Stack>
      ) : (
        <Loaded query={choices} working="A worker is asking the source where the stream could go on from…">
          {(found) => <RecoverForm choices={found} recover={recover} onAskAgain={choices.refetch} onClose={onClose} />}
        </Loaded>
      )}
    </Sheet>
  );
}

function Outcome({ stream: { last_recovery, error, holdup }, earlier }: { stream: Stream; earlier?: string }) {
  const recovery = last_recovery?.at === earlier ? null : last_recovery;
  return (
    <>
      {recovery && <Notice tone="good" title="The stream has recovered." />}
      {recovery && <RecoveryFacts recovery={recovery} />}
      {error && <ProblemNotice problem={error} />}
      {!recovery && !error && (
        <Notice tone="busy" title={holdup ?? "The recovery is under way."}>
          <p>It goes on if you close this, and its outcome is then on the stream's overview.</p>
        </Notice>
      )}
    </>
  );
}
