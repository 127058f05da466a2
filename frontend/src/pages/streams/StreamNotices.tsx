import { Button } from "@mantine/core";
import { Link } from "react-router";
import type { Stream } from "../../api/types";
import { Notice } from "../../components/Notice";
import { ProblemNotice } from "../../components/Problems";
import { Ago } from "../../components/Time";
import { objectAddress } from "../../lib/addresses";
import { size } from "../../lib/format";
import { PendingApprovals } from "../approvals/PendingApprovals";
import { gapOf } from "../recovery/gaps";

/** Whatever keeps the stream as a whole from flowing, on each of its tabs. */
export function StreamNotices({ stream, onRecover }: { stream: Stream; onRecover?: () => void }) {
  const { error, holdup, state, deleting } = stream;
  const [gap, logError, retained] = [
    gapOf(stream),
    stream.checkpoint?.log_error,
    stream.checkpoint?.retained_log_bytes,
  ];
  const recover = onRecover ? (
    <Button size="xs" onClick={onRecover}>
      Recover the stream
    </Button>
  ) : (
    <p className="small">An operator can recover it.</p>
  );
  // While it recovers, the gap is old news, unless that has failed.
  const isRecovering = stream.is_recovering && !error;
  const next = error && (
    <p className="small">
      {stream.retry_at ? (
        <>
          Tailrace keeps trying by itself. Next attempt: <Ago time={stream.retry_at} />.
        </>
      ) : (
        "It stays stopped until the fix is applied and it is resumed."
      )}{" "}
      {error.object && <Link to={objectAddress(stream.name, error.object)}>Open {error.object}</Link>}
    </p>
  );
  return (
    <>
      {deleting && (
        <Notice tone="warn" title="This stream is being deleted.">
          <p>It goes once Tailrace has removed what it made at the source.</p>
        </Notice>
      )}
      {gap && !deleting && !isRecovering && <ProblemNotice problem={gap} actions={recover} />}
      {error && (error !== gap || deleting) && <ProblemNotice problem={error} actions={next} />}
      {isRecovering && <Notice tone="busy" title="A recovery has been asked for, and is not done yet." />}
      <PendingApprovals stream={stream.name} />
      {holdup && <Notice tone="busy" title={holdup} />}
      {logError && !error && !gap && <ProblemNotice problem={{ ...logError, severity: "warning" }} />}
      {state === "paused" && !gap && !stream.backfill?.only && (
        <Notice tone="quiet" title="While it is paused, changes wait in the source's log, for as long as that is kept.">
          {retained != null && (
            <p>
              That took {size(retained)} of its disk when it was last measured,{" "}
              <Ago time={stream.checkpoint?.log_measured_at} />.
            </p>
          )}
        </Notice>
      )}
    </>
  );
}
