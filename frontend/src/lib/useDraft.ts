import { useState } from "react";

// Raise the number when a draft's shape changes, so that one from before an upgrade is not misread.
const PREFIX = "tailrace-draft-1:";

function stored<Draft>(key: string): Draft | undefined {
  try {
    return JSON.parse(sessionStorage.getItem(PREFIX + key) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

/** State that outlasts a reload, in this tab alone. Never put a secret in it. */
export function useDraft<Draft extends object>(key: string, initial: () => Draft) {
  const [draft, setDraft] = useState(() => stored<Draft>(key) ?? initial());
  function change(changes: Partial<Draft>) {
    setDraft((before) => {
      const after = { ...before, ...changes };
      try {
        sessionStorage.setItem(PREFIX + key, JSON.stringify(after));
      } catch {
        // Storage is full or forbidden. The wizard still works until the page is left.
      }
      return after;
    });
  }
  const forget = () => sessionStorage.removeItem(PREFIX + key);
  function startOver() {
    forget();
    setDraft(initial());
  }
  return { draft, change, forget, startOver };
}

export function forgetDrafts() {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
}
