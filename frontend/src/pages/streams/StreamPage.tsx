import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link, Outlet, useOutletContext, useParams } from "react-router";
import { LIVE_MS, streamQuery, summaryQuery } from "../../api/queries";
import type { Stream, Summary } from "../../api/types";
import { Figure, Figures, Page, Tab, Tabs } from "../../components/layout";
import { Pill } from "../../components/Status";
import {
  approvalsAddress,
  connectionAddress,
  lettersAddress,
  streamAddress,
  verificationsAddress,
} from "../../lib/addresses";
import { count, counted, duration, NOTHING, rate, short, size } from "../../lib/format";
import { Found } from "../../shell/Fallback";
import { useCan } from "../../shell/session";
import { PendingCount } from "../approvals/PendingApprovals";
import { RecoverSheet } from "../recovery/RecoverSheet";
import { backfillOf, throughputOf } from "./progress";
import { StreamActions } from "./StreamActions";
import { StreamNotices } from "./StreamNotices";
import { StreamStatus } from "./StreamStatus";

interface Shown {
  stream: Stream;
  summary: Summary;
}

/** For the page's tabs. */
export const useStream = () => useOutletContext<Shown>();

export function StreamPage() {
  const { name = "" } = useParams();
  const stored = useQuery({ ...streamQuery(name), refetchInterval: LIVE_MS });
  const summed = useQuery(summaryQuery(name));
  const back: [string, string] = ["Streams", "/streams"];
  return (
    <Found query={stored} back={back}>
      {(stream) => (
        <Found query={summed} back={back}>
          {(summary) => <Frame key={name} stream={stream} summary={summary} />}
        </Found>
      )}
    </Found>
  );
}

function Frame({ stream, summary }: Shown) {
  const address = streamAddress(stream.name);
  const canEdit = useCan("operator");
  // Here, since the sheet must outlast the notice that leads to it.
  const [isRecovering, setRecovering] = useState(false);
  const recover = () => setRecovering(true);
  const ends = (
    <>
      <Link to={connectionAddress(stream.source)}>{stream.source}</Link> →{" "}
      <Link to={connectionAddress(stream.destination)}>{stream.destination}</Link>
    </>
  );
  return (
    <Page
      title={stream.name}
      crumbs={[["Streams", "/streams"]]}
      status={<StreamStatus stream={stream} />}
      subtitle={ends}
      actions={canEdit && <StreamActions stream={stream} onRecover={recover} />}
    >
      <StreamNotices stream={stream} onRecover={canEdit ? recover : undefined} />
      {isRecovering && <RecoverSheet stream={stream} onClose={() => setRecovering(false)} />}
      {stream.state !== "not_started" && <StreamFigures stream={stream} summary={summary} />}
      <Tabs label="Stream">
        <Tab to={address} end>
          Overview
        </Tab>
        <Tab to={`${address}/objects`}>
          Objects {summary.objects > 0 && <Pill tone="quiet">{count(summary.objects)}</Pill>}
        </Tab>
        <Tab to={verificationsAddress(stream.name)}>Verifications</Tab>
        <Tab to={approvalsAddress(stream.name)}>
          Approvals <PendingCount stream={stream.name} />
        </Tab>
        <Tab to={lettersAddress(stream.name)}>
          Dead letters {summary.dead_letters > 0 && <Pill tone="warn">{count(summary.dead_letters)}</Pill>}
        </Tab>
        <Tab to={`${address}/schema-history`}>Schema history</Tab>
        <Tab to={`${address}/events`}>Events</Tab>
        <Tab to={`${address}/settings`}>Settings</Tab>
      </Tabs>
      <Outlet context={{ stream, summary }} />
    </Page>
  );
}

function retentionNote(bytes: number | null, limitUsed: number | null | undefined): string {
  if (limitUsed == null) return "Kept at the source";
  if (bytes == null && limitUsed < 1) return `${Math.round(100 * limitUsed)}% of its time has passed`;
  return limitUsed >= 1 && !bytes
    ? "The source no longer keeps it"
    : `${Math.round(100 * limitUsed)}% of the source's limit`;
}

function StreamFigures({ stream, summary }: Shown) {
  const { alerts, objects_with_problems: troubled } = summary;
  const backfill = backfillOf(summary);
  const rows = stream.totals.changes + stream.totals.rows_backfilled;
  const followsLog = !stream.backfill?.only;
  return (
    <Figures>
      {followsLog && (
        <Figure
          label="Freshness"
          value={duration(summary.freshness_seconds)}
          note="Behind the source"
          tone={alerts.includes("stream_lagging") ? "bad" : undefined}
        />
      )}
      <Figure
        label="Throughput"
        value={rate(throughputOf(summary))}
        note={`${short(rows)} ${rows === 1 ? "row" : "rows"} in all`}
      />
      <Figure
        label="Backfill"
        value={backfill ? `${backfill.percent}%` : NOTHING}
        note={backfill?.text ?? "None started"}
      />
      <Figure
        label="Problems"
        value={count(troubled + Number(Boolean(stream.error && !stream.error.object)))}
        note={
          troubled ? (
            <Link to={`${streamAddress(stream.name)}/objects?show=problems`}>Show the objects</Link>
          ) : stream.error ? (
            "Of the whole stream"
          ) : (
            `In ${counted(summary.objects, "object")}`
          )
        }
        tone={troubled || stream.error ? "bad" : undefined}
      />
      {summary.dead_letters > 0 && (
        <Figure
          label="Dead letters"
          value={count(summary.dead_letters)}
          note={<Link to={lettersAddress(stream.name)}>Show the rows</Link>}
          tone="warn"
        />
      )}
      {followsLog && (
        <Figure
          label="Retained log"
          value={size(summary.retained_log_bytes)}
          note={retentionNote(summary.retained_log_bytes, stream.checkpoint?.log_limit_used)}
          tone={alerts.includes("log_piling_up") || alerts.includes("log_expiring") ? "bad" : undefined}
        />
      )}
    </Figures>
  );
}
