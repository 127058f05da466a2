import { NativeSelect, Stack, TextInput } from "@mantine/core";
import { useState } from "react";
import { Pill } from "../../components/Status";
import { type Column, SearchBox, Table } from "../../components/Table";
import { count } from "../../lib/format";
import type { Discovered } from "./queries";
import { isLeftOut, type Mapping, mappingOf, type TableDraft, withMapping } from "./tableDraft";

const MOST_SHOWN = 40;
const FEW = 10;
const MASKS = [
  { value: "", label: "None" },
  { value: "hash", label: "Hash" },
  { value: "nullify", label: "Nullify" },
  { value: "constant", label: "Constant" },
];

interface Row {
  name: string;
  /** Undefined for a column that the table does not have. */
  source_type?: string;
}

interface Props {
  found?: Discovered;
  table: TableDraft;
  errors: Record<string, string>;
  onChange: (changes: TableDraft) => void;
}

/** Each column's name, type and mask in the destination. */
export function ColumnSettings({ found, table, errors, onChange }: Props) {
  const [search, setSearch] = useState("");
  // Fixed when it opens, so that no row goes while it is being cleared.
  const [mapped] = useState(() => Object.keys(table.columns ?? {}));
  const present: Row[] = found?.columns ?? [];
  const absent = mapped.filter((name) => !present.some((column) => column.name === name));
  const all: Row[] = [...absent.map((name) => ({ name })), ...present];
  const matching = all.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()));
  const isMapped = (name: string) => mapped.includes(name) || Object.hasOwn(table.columns ?? {}, name);
  const shown = matching.filter(({ name }, index) => index < MOST_SHOWN || isMapped(name));

  const control = (row: Row, setting: keyof Mapping, label: string) => ({
    size: "xs",
    "aria-label": `${label} of ${row.name}`,
    disabled: isLeftOut(table, row.name),
    error: errors[`columns.${row.name}.${setting}`] ?? (setting === "mask" && errors[`columns.${row.name}`]),
    value: mappingOf(table, row.name)[setting] ?? "",
    onChange: (event: { target: { value: string } }) =>
      onChange(withMapping(table, row.name, { [setting]: event.target.value })),
  });
  const text = { autoComplete: "off", autoCapitalize: "none", spellCheck: false };
  const columns: Column<Row>[] = [
    {
      title: "Column",
      cell: (row) => (
        <>
          {row.name} <code className="quiet">{row.source_type}</code>{" "}
          {isLeftOut(table, row.name) && <Pill tone="quiet">Left out</Pill>}
          {!row.source_type && <Pill tone="warn">Not in the table</Pill>}
        </>
      ),
    },
    {
      title: "New name",
      width: "24%",
      cell: (row) => <TextInput {...text} {...control(row, "name", "New name")} placeholder="The same" />,
    },
    {
      title: "Type",
      width: "22%",
      cell: (row) => <TextInput {...text} {...control(row, "type", "Type")} placeholder="By the source's" />,
    },
    {
      title: "Mask",
      width: "22%",
      cell: (row) => (
        <Stack gap={4}>
          <NativeSelect {...control(row, "mask", "Mask")} data={MASKS} />
          {mappingOf(table, row.name).mask === "constant" && (
            <TextInput {...text} {...control(row, "value", "Constant")} placeholder="Empty text" />
          )}
        </Stack>
      ),
    },
  ];
  return (
    <Stack gap="xs">
      {all.length > FEW && <SearchBox label="Search columns" value={search} onChange={setSearch} />}
      <Table
        label="Columns"
        columns={columns}
        items={shown}
        keyOf={(row) => row.name}
        maxHeight="22rem"
        empty={<p className="quiet">No column matches.</p>}
      />
      {shown.length < matching.length && (
        <p className="quiet small">
          {count(shown.length)} of {count(matching.length)} columns. Search for the others.
        </p>
      )}
    </Stack>
  );
}
