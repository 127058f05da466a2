import { Checkbox, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, named, ok, unchanged } from "../../api/client";
import type { Role, Schemas } from "../../api/types";
import { announce, Dialog } from "../../components/Dialog";
import { Panel } from "../../components/layout";
import { PagedTable } from "../../components/PagedTable";
import { Status } from "../../components/Status";
import type { Column } from "../../components/Table";
import { Ago } from "../../components/Time";
import { PASSWORD_RULE } from "../../forms/NewPassword";
import { SecretInput } from "../../forms/SecretInput";
import { words } from "../../lib/format";
import { AddButton, RowActions, ShownOnce } from "./parts";
import { RolePicker } from "./roles";

type User = Schemas["UserView"];

export function Users() {
  const [open, setOpen] = useState<{ dialog: "edit"; user?: User } | { dialog: "link" | "delete"; user: User }>();
  const [link, setLink] = useState<string>();
  const onClose = () => setOpen(undefined);
  const columns: Column<User>[] = [
    { title: "Name", cell: (user) => user.name },
    { title: "Role", cell: (user) => words(user.role) },
    {
      title: "State",
      cell: (user) =>
        user.disabled ? <Status state="disabled" tone="warn" /> : <Status state="enabled" tone="good" />,
    },
    { title: "Last sign-in", cell: (user) => <Ago time={user.last_login_at} never="Never" /> },
    {
      title: "Actions",
      header: null,
      end: true,
      cell: (user) => (
        <RowActions
          of={user.name}
          actions={{
            ...(!user.disabled && { "Sign-in link": () => setOpen({ dialog: "link", user }) }),
            Edit: () => setOpen({ dialog: "edit", user }),
            Delete: () => setOpen({ dialog: "delete", user }),
          }}
        />
      ),
    },
  ];
  return (
    <Panel
      title="Users"
      description="Roles hold for the whole install."
      actions={<AddButton label="New user" onClick={() => setOpen({ dialog: "edit" })} />}
      flush
    >
      <PagedTable
        label="Users"
        fetch={(query) => ok(api.GET("/api/v1/users", { params: { query } }))}
        columns={columns}
        keyOf={(user) => user.name}
        empty={null}
      />
      {open?.dialog === "edit" && <UserDialog user={open.user} onClose={onClose} />}
      {open?.dialog === "link" && (
        <Dialog
          title={`Make a sign-in link for ${open.user.name}?`}
          verb="Make the link"
          act={() => ok(api.POST("/api/v1/users/{name}/sign-in-link", named(open.user.name)))}
          onDone={(issued) => setLink(issued.url)}
          onClose={onClose}
        >
          <p>Whoever opens it first is signed in as them, with no password. Their last link stops working.</p>
        </Dialog>
      )}
      {open?.dialog === "delete" && (
        <Dialog
          title={`Delete ${open.user.name}?`}
          verb="Delete user"
          destructive
          act={() => ok(api.DELETE("/api/v1/users/{name}", named(open.user.name)))}
          onDone={() => announce(`Deleted ${open.user.name}.`)}
          onClose={onClose}
        >
          <p>Their sessions end, and their tokens stop working, also in scripts. What they have made stays.</p>
        </Dialog>
      )}
      {link && (
        <ShownOnce title="Sign-in link" what="link" secret={link} onClose={() => setLink(undefined)}>
          It works once, within a day.
        </ShownOnce>
      )}
    </Panel>
  );
}

function UserDialog({ user, onClose }: { user?: User; onClose: () => void }) {
  const [form, setForm] = useState({
    name: "",
    password: "",
    role: user?.role ?? ("viewer" as Role),
    disabled: user?.disabled ?? false,
  });
  const { name, password, role, disabled } = form;
  const save = () =>
    user
      ? ok(
          api.PATCH("/api/v1/users/{name}", {
            ...unchanged(user.name, user.etag),
            body: { role, disabled, password: password || null },
          }),
        )
      : ok(api.POST("/api/v1/users", { body: { name: name.trim(), password, role } }));
  return (
    <Dialog
      title={user ? `Edit ${user.name}` : "New user"}
      verb={user ? "Save" : "Create user"}
      act={save}
      fields={["name", "password"]}
      onClose={onClose}
    >
      {(errors) => (
        <>
          {!user && (
            <TextInput
              label="Name"
              description="It may be an email address."
              autoComplete="off"
              required
              data-autofocus
              error={errors.name}
              value={name}
              onChange={(event) => setForm({ ...form, name: event.target.value })}
            />
          )}
          <SecretInput
            label={user ? "New password" : "First password"}
            description={`${PASSWORD_RULE} ${user ? "It ends their sessions. Leave it empty to keep theirs." : "They can change it."}`}
            autoComplete="new-password"
            required={!user}
            error={errors.password}
            value={password}
            onChange={(event) => setForm({ ...form, password: event.target.value })}
          />
          <RolePicker highest="admin" value={role} onChange={(next) => setForm({ ...form, role: next })} />
          {user && (
            <Checkbox
              label="Disabled"
              description="Their sessions end, and their tokens stop working until they are enabled again."
              checked={disabled}
              onChange={(event) => setForm({ ...form, disabled: event.target.checked })}
            />
          )}
        </>
      )}
    </Dialog>
  );
}
