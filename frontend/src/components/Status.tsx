import type { ReactNode } from "react";
import { words } from "../lib/format";
import classes from "./Status.module.css";

export type Tone = "quiet" | "busy" | "good" | "warn" | "bad";

const TONES: Record<string, Tone> = {
  running: "good",
  flowing: "good",
  completed: "good",
  ready: "good",
  equal: "good",
  repaired: "good",
  approved: "good",
  healing: "busy",
  sweeping: "busy",
  repairing: "busy",
  starting: "busy",
  draining: "busy",
  active: "busy",
  paused: "warn",
  stopped: "warn",
  deleting: "warn",
  left_out: "warn",
  incomplete: "warn",
  dropped: "warn",
  held: "warn",
  different: "bad",
  failed: "bad",
  failed_permanently: "bad",
  parked: "bad",
  denied: "bad",
};

export const toneOf = (state: string): Tone => TONES[state] ?? "quiet";

export function Pill({ tone, children }: { tone: Tone; children: ReactNode }) {
  return (
    <span className={classes.pill} data-tone={tone}>
      {children}
    </span>
  );
}

export function Status({ state, label, tone }: { state: string; label?: string; tone?: Tone }) {
  return (
    <span className={`${classes.pill} ${classes.dotted}`} data-tone={tone ?? toneOf(state)}>
      {label ?? words(state)}
    </span>
  );
}

export function Bar({ percent, tone, label }: { percent: number; tone: Tone; label: string }) {
  return (
    <div className={classes.track} data-tone={tone} role="progressbar" aria-label={label} aria-valuenow={percent}>
      <div className={classes.filled} style={{ width: `${percent}%` }} />
    </div>
  );
}
