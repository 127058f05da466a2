import { Textarea } from "@mantine/core";
import { type Making, withTable } from "./draft";
import { refusedOf } from "./mending";

export function RowFilter({ making, name }: { making: Making; name: string }) {
  return (
    <Textarea
      label="Row filter"
      description="Only rows that meet it are copied. As after WHERE, by the source's names."
      placeholder="region = 'eu'"
      classNames={{ input: "code" }}
      rows={2}
      resize="vertical"
      spellCheck={false}
      error={refusedOf(making, name).errors.filter}
      value={making.draft.tables[name]?.filter ?? ""}
      onChange={(event) => making.change(withTable(making.draft, name, { filter: event.target.value }))}
    />
  );
}
