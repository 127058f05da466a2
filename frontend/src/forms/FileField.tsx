import { Button, FileButton, Group, Textarea } from "@mantine/core";
import { Upload } from "lucide-react";
import { useRef, useState } from "react";

const LARGEST_BYTES = 512_000;

interface Props {
  label: string;
  description: string | null;
  error?: string;
  required: boolean;
  value: string;
  isSecret: boolean;
  /** Says that there is one already, which is not shown. */
  kept?: string;
  onChange: (text: string) => void;
  onRemove: () => void;
}

/** A key or a certificate: uploaded, dropped or pasted. It is read in the browser, and sent as text. */
export function FileField({ value, isSecret, kept, onChange, onRemove, error, ...common }: Props) {
  const [refusal, setRefusal] = useState<string>();
  const reset = useRef<() => void>(null);
  async function read(file: File | null | undefined) {
    reset.current?.();
    if (!file) return;
    if (file.size > LARGEST_BYTES) return setRefusal(`${file.name} is over 512 KB, so it is no key or certificate.`);
    const text = await decoded(file);
    if (!text?.trim()) return setRefusal(`${file.name} holds no text. Give it as PEM or JSON, not as DER or PKCS #12.`);
    setRefusal(undefined);
    onChange(text);
  }
  return (
    <div>
      <Textarea
        {...common}
        error={refusal ?? error}
        rows={3}
        placeholder={kept ?? "Paste it, or drop its file here"}
        autoComplete="off"
        spellCheck={false}
        styles={{ input: value ? { fontFamily: "monospace", WebkitTextSecurity: isSecret ? "disc" : "none" } : {} }}
        value={value}
        onChange={(event) => {
          setRefusal(undefined);
          onChange(event.target.value);
        }}
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => {
          event.preventDefault();
          void read(event.dataTransfer.files[0]);
        }}
      />
      <Group gap="xs" mt={6}>
        <FileButton onChange={read} resetRef={reset}>
          {(props) => (
            <Button
              {...props}
              variant="default"
              size="xs"
              leftSection={<Upload size={14} />}
              aria-label={`Upload ${common.label}`}
            >
              Upload
            </Button>
          )}
        </FileButton>
        {(value || kept) && (
          <Button variant="subtle" size="xs" aria-label={`Remove ${common.label}`} onClick={onRemove}>
            Remove
          </Button>
        )}
      </Group>
    </div>
  );
}

/** PowerShell's `>` writes UTF-16. */
async function decoded(file: File): Promise<string | undefined> {
  try {
    const bytes = new Uint8Array(await file.arrayBuffer());
    const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0] ?? 0] ?? "utf-8";
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return text.includes("\0") ? undefined : text.replaceAll("\r\n", "\n");
  } catch {
    return undefined;
  }
}
