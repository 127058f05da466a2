import { NativeSelect, TextInput } from "@mantine/core";
import { KeyRound } from "lucide-react";
import { useState } from "react";
import { api, ok } from "../../api/client";
import type { Role, Schemas } from "../../api/types";
import { announce, Dialog } from "../../components/Dialog";
import { Empty, Panel } from "../../components/layout";
import { PagedTable } from "../../components/PagedTable";
import { Status } from "../../components/Status";
import type { Column } from "../../components/Table";
import { Ago } from "../../components/Time";
import { words } from "../../lib/format";
import { useUser } from "../../shell/session";
import { AddButton, RowActions, ShownOnce } from "./parts";
import { RolePicker } from "./roles";

type Token = Schemas["TokenView"];

const LIFETIMES: Record<string, number | null> = {
  "In 7 days": 7,
  "In 30 days": 30,
  "In 90 days": 90,
  "In a year": 365,
  Never: null,
};

export function Tokens() {
  const { role } = useUser();
  const [isAdding, setAdding] = useState(false);
  const [issued, setIssued] = useState<Schemas["IssuedToken"]>();
  const [revoking, setRevoking] = useState<Token>();
  const columns: Column<Token>[] = [
    { title: "Name", cell: (token) => token.name },
    { title: "Role", cell: (token) => words(token.role) },
    { title: "Acts as", cell: (token) => token.user ?? <span className="quiet">No user</span> },
    { title: "Last used", cell: (token) => <Ago time={token.last_used_at} never="Never" /> },
    {
      title: "Expires",
      cell: ({ expires_at }) =>
        expires_at && Date.parse(expires_at) < Date.now() ? (
          <Status state="expired" />
        ) : (
          <Ago time={expires_at} never="Never" />
        ),
    },
    {
      title: "Actions",
      header: null,
      end: true,
      cell: (token) => <RowActions of={token.name} actions={{ Revoke: () => setRevoking(token) }} />,
    },
  ];
  return (
    <Panel
      title="API tokens"
      description={role === "admin" ? "Everyone's." : "Your own."}
      actions={<AddButton label="New token" onClick={() => setAdding(true)} />}
      flush
    >
      <PagedTable
        label="API tokens"
        fetch={(query) => ok(api.GET("/api/v1/tokens", { params: { query } }))}
        columns={columns}
        keyOf={(token) => token.id}
        empty={
          <Empty icon={KeyRound} title="No tokens yet">
            Make one for each script, scheduler or Prometheus that calls the API.
          </Empty>
        }
      />
      {isAdding && <TokenDialog highest={role} onDone={setIssued} onClose={() => setAdding(false)} />}
      {issued && (
        <ShownOnce
          title={`Token ${issued.name}`}
          what="token"
          secret={issued.token}
          onClose={() => setIssued(undefined)}
        >
          Send it as <code>Authorization: Bearer</code>, or set <code>TAILRACE_TOKEN</code> for the command line.
        </ShownOnce>
      )}
      {revoking && (
        <Dialog
          title={`Revoke ${revoking.name}?`}
          verb="Revoke token"
          destructive
          act={() => ok(api.DELETE("/api/v1/tokens/{id}", { params: { path: { id: revoking.id } } }))}
          onDone={() => announce(`Revoked ${revoking.name}.`)}
          onClose={() => setRevoking(undefined)}
        >
          <p>It stops working at once, and whatever uses it is refused from then on.</p>
        </Dialog>
      )}
    </Panel>
  );
}

function TokenDialog({
  highest,
  ...events
}: {
  highest: Role;
  onDone: (token: Schemas["IssuedToken"]) => void;
  onClose: () => void;
}) {
  const [form, setForm] = useState({ name: "", role: "viewer" as Role, lifetime: "In 90 days" });
  const body = { name: form.name.trim(), role: form.role, expires_in_days: LIFETIMES[form.lifetime] };
  return (
    <Dialog
      title="New token"
      verb="Create token"
      act={() => ok(api.POST("/api/v1/tokens", { body }))}
      fields={["name"]}
      {...events}
    >
      {(errors) => (
        <>
          <TextInput
            label="Name"
            description="What it is for."
            autoComplete="off"
            required
            data-autofocus
            error={errors.name}
            value={form.name}
            onChange={(event) => setForm({ ...form, name: event.target.value })}
          />
          <RolePicker highest={highest} value={form.role} onChange={(role) => setForm({ ...form, role })} />
          <NativeSelect
            label="Expires"
            data={Object.keys(LIFETIMES)}
            value={form.lifetime}
            onChange={(event) => setForm({ ...form, lifetime: event.target.value })}
          />
        </>
      )}
    </Dialog>
  );
}
