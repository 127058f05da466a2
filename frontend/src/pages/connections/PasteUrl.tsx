import { Button, Group, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, ok } from "../../api/client";
import type { ConnectionType, Schemas } from "../../api/types";

interface Props {
  /** The ones that will do. Of two that read the same URLs, the earlier is meant. */
  types: ConnectionType[];
  onParsed: (parsed: Schemas["ParsedUrl"], url: string) => void;
}

export function PasteUrl({ types, onParsed }: Props) {
  const [text, setText] = useState("");
  const fits = (parsed: Schemas["ParsedUrl"]) => types.some((each) => each.type === parsed.type);
  const parse = useMutation({
    async mutationFn(url: string) {
      let parsed: Schemas["ParsedUrl"] | undefined;
      for (const { type } of types) {
        parsed = await ok(api.POST("/api/v1/drafts/parse-url", { body: { url, type } as Schemas["PastedUrl"] }));
        if (fits(parsed)) break;
      }
      return parsed;
    },
    onSuccess(parsed, url) {
      if (!parsed || !fits(parsed)) return;
      // It may hold a password.
      setText("");
      onParsed(parsed, url);
    },
  });
  const misfit = parse.data && !fits(parse.data) && `That is a URL of ${parse.data.type}, which does not fit here.`;
  return (
    <Group gap="xs" align="flex-start" wrap="nowrap" maw="52rem">
      <TextInput
        flex={1}
        aria-label="Connection URL"
        placeholder={types[0]?.url_example}
        autoComplete="off"
        spellCheck={false}
        error={parse.error ? `${parse.error.message} ${parse.error.fix}` : misfit}
        value={text}
        onChange={(event) => {
          setText(event.target.value);
          if ((event.nativeEvent as InputEvent).inputType === "insertFromPaste") parse.mutate(event.target.value);
        }}
        onKeyDown={(event) => {
          if (event.key !== "Enter") return;
          event.preventDefault();
          parse.mutate(text);
        }}
      />
      <Button variant="default" disabled={!text.trim()} loading={parse.isPending} onClick={() => parse.mutate(text)}>
        Fill in
      </Button>
    </Group>
  );
}
