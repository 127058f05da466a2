import { Button, Group } from "@mantine/core";
import { Check, CircleAlert, CircleCheck, Copy, Info, TriangleAlert } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import classes from "./Notice.module.css";
import type { Tone } from "./Status";

const ICONS = { quiet: Info, busy: Info, good: CircleCheck, warn: TriangleAlert, bad: CircleAlert };

export function Notice(props: { tone: Tone; title: ReactNode; children?: ReactNode; actions?: ReactNode }) {
  const Icon = ICONS[props.tone];
  return (
    <div className={classes.notice} data-tone={props.tone} role={props.tone === "bad" ? "alert" : "status"}>
      <Icon size={17} className={classes.icon} />
      <div className={classes.body}>
        <p className={classes.title}>{props.title}</p>
        {props.children}
        {props.actions && <Group gap="xs">{props.actions}</Group>}
      </div>
    </div>
  );
}

export function Copyable({ text, what }: { text: string; what: string }) {
  const block = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState<string>();
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      // Over plain HTTP there is no clipboard API.
      getSelection()?.selectAllChildren(block.current as Node);
      if (!document.execCommand("copy")) return;
    }
    setCopied(text);
  }
  return (
    <div className={classes.code}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, also by keyboard */}
      <pre ref={block} tabIndex={0}>
        {text}
      </pre>
      <Button
        variant="subtle"
        size="compact-sm"
        m={5}
        leftSection={copied === text ? <Check size={14} /> : <Copy size={14} />}
        onClick={copy}
        onBlur={() => setCopied(undefined)}
      >
        {copied === text ? "Copied" : `Copy ${what}`}
      </Button>
    </div>
  );
}
