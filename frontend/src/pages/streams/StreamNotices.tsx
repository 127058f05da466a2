import { Link } from "react-router";
import type { Stream } from "../../api/types";
import { Notice } from "../../components/Notice";
import { ProblemNotice } from "../../components/Problems";
import { Ago } from "../../components/Time";
import { objectAddress } from "../../lib/addresses";

/** Whatever keeps the stream as a whole from flowing, on each of its tabs. */
export function StreamNotices({ stream }: { stream: Stream }) {
  const { error, holdup, state, deleting } = stream;
  const logError = stream.checkpoint?.log_error;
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
      {error && <ProblemNotice problem={error} actions={next} />}
      {holdup && <Notice tone="busy" title={holdup} />}
      {logError && !error && <ProblemNotice problem={{ ...logError, severity: "warning" }} />}
      {state === "paused" && !stream.backfill?.only && (
        <Notice tone="quiet" title="While it is paused, the source keeps its log, which takes up disk there." />
      )}
    </>
  );
}
