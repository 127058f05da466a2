import { useState } from "react";
import { SecretInput } from "./SecretInput";

const EMPTY = { value: "", again: "", isChecked: false };
export const PASSWORD_RULE = "12 characters or more.";

export function useNewPassword() {
  const [state, setState] = useState(EMPTY);
  const change = (changes: Partial<typeof EMPTY>) => setState({ ...state, ...changes });
  function check() {
    change({ isChecked: true });
    return state.value === state.again;
  }
  return { ...state, change, check, clear: () => setState(EMPTY) };
}

/** One's own, typed twice, since a slip would lock its owner out. */
export function NewPassword(props: { label: string; password: ReturnType<typeof useNewPassword>; error?: string }) {
  const { value, again, isChecked, change } = props.password;
  const common = { autoComplete: "new-password", required: true, withAsterisk: false };
  return (
    <>
      <SecretInput
        {...common}
        label={props.label}
        description={PASSWORD_RULE}
        error={props.error}
        value={value}
        onChange={(event) => change({ value: event.target.value })}
      />
      <SecretInput
        {...common}
        label={`${props.label} again`}
        error={isChecked && value !== again && "The two differ."}
        value={again}
        onChange={(event) => change({ again: event.target.value })}
      />
    </>
  );
}
