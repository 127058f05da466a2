import { useSyncExternalStore } from "react";
import { moment, NOTHING, relative } from "../lib/format";

const TICK_MS = 5000;

function everyTick(notify: () => void) {
  const timer = setInterval(notify, TICK_MS);
  return () => clearInterval(timer);
}

export function Ago({ time, never = NOTHING }: { time: string | null | undefined; never?: string }) {
  useSyncExternalStore(everyTick, () => Math.floor(Date.now() / TICK_MS));
  if (!time) return <span className="quiet">{never}</span>;
  return (
    <time dateTime={time} title={moment(time)} style={{ whiteSpace: "nowrap" }}>
      {relative(time, Date.now())}
    </time>
  );
}

export function At({ time }: { time: string }) {
  return (
    <time dateTime={time} title={time} className="quiet" style={{ whiteSpace: "nowrap" }}>
      {moment(time)}
    </time>
  );
}
