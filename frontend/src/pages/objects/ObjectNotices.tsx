import type { Stream, StreamObject } from "../../api/types";
import { Notice } from "../../components/Notice";
import { Problems } from "../../components/Problems";
import { counted } from "../../lib/format";
import { PendingApprovals } from "../approvals/PendingApprovals";
import { DiffersNotice } from "../verifications/DiffersNotice";
import { problemsOf } from "./backfills";

/** Whatever keeps an object's copy from being equal, each with its next step. */
export function ObjectNotices({ stream, item }: { stream: Stream; item: StreamObject }) {
  const problems = [...problemsOf(item, stream), ...item.warnings].map((problem) => ({ ...problem, object: null }));
  return (
    <>
      <PendingApprovals stream={stream.name} object={item.name} />
      {item.state === "paused" && (
        <Notice tone="warn" title="It is paused, and its changes are skipped.">
          <p>Resuming it backfills the table.</p>
        </Notice>
      )}
      {item.state === "healing" && (
        <Notice tone="busy" title="It takes no changes until its backfill or rebuild begins.">
          <p>{item.approval_id ? "That waits for the approval." : "Tailrace starts that by itself."}</p>
        </Notice>
      )}
      <Problems problems={problems} />
      {item.verification_state === "different" && <DiffersNotice stream={stream.name} object={item.name} />}
      {item.is_sweeping && !item.sweep_error && (
        <Notice tone="busy" title="Rows from before a truncate or a drop are being deleted.">
          <p>Until that is done, the destination still shows some of them.</p>
        </Notice>
      )}
      {item.holdup && !item.approval_id && <Notice tone="busy" title={item.holdup} />}
      {item.unconverted_values > 0 && (
        <Notice tone="warn" title={`${counted(item.unconverted_values, "value")} did not fit the destination's types.`}>
          <p>
            Each is NULL there, with its text in the row's <code>_tailrace.unconverted</code>.
          </p>
        </Notice>
      )}
    </>
  );
}
