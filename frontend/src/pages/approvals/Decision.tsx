import { Button, Group } from "@mantine/core";
import { useState } from "react";
import { api, ok } from "../../api/client";
import { announce, Dialog } from "../../components/Dialog";
import { words } from "../../lib/format";
import { useCan } from "../../shell/session";
import { type Approval, extentOf, WORK } from "./approval";

const OUTCOMES = { approve: "approved", decline: "declined" } as const;
type Answer = keyof typeof OUTCOMES;

/** An answer to a schedule of verifications stands for all of them, so that one can be changed. */
function answersTo({ state, kind }: Approval): Answer[] {
  if (state === "pending") return ["approve", "decline"];
  if (kind !== "verify" || state === "withdrawn") return [];
  return [state === "approved" ? "decline" : "approve"];
}

export function Decision({ approval }: { approval: Approval }) {
  const [answer, setAnswer] = useState<Answer>();
  const [work, isPending] = [WORK[approval.kind], approval.state === "pending"];
  const what = `the ${work.noun} of ${approval.object}`;
  if (!useCan("operator")) return isPending && <span className="quiet small">An operator can decide.</span>;
  return (
    <Group gap={6} wrap="nowrap" display="inline-flex" miw="max-content">
      {answersTo(approval).map((each) => (
        <Button
          key={each}
          variant={each === "approve" && isPending ? "filled" : "default"}
          size="xs"
          aria-label={`${words(each)} ${what}`}
          onClick={() => setAnswer(each)}
        >
          {words(each)}
        </Button>
      ))}
      {answer && (
        <Dialog
          title={`${words(answer)} ${what}?`}
          verb={`${words(answer)} ${work.noun}`}
          destructive={answer === "approve" && approval.kind === "sweep"}
          act={() => ok(api.POST(`/api/v1/approvals/{id}/${answer}`, { params: { path: { id: approval.id } } }))}
          onDone={() => announce(`${words(OUTCOMES[answer])} ${what}.`)}
          onClose={() => setAnswer(undefined)}
        >
          <p className="quiet">{approval.message}</p>
          <p className="quiet small">{extentOf(approval)}</p>
          <p>{work[OUTCOMES[answer]]}</p>
        </Dialog>
      )}
    </Group>
  );
}
