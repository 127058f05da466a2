import { Button, Group, PasswordInput, Stack } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, ok, ROOT } from "../../api/client";
import { announce } from "../../components/Dialog";
import { Columns, Facts, Panel } from "../../components/layout";
import { Copyable } from "../../components/Notice";
import { fieldErrors, Refusal } from "../../components/Problems";
import { NewPassword, useNewPassword } from "../../forms/NewPassword";
import { words } from "../../lib/format";
import { useUser } from "../../shell/session";
import { RIGHTS } from "./roles";

export function Account() {
  const user = useUser();
  const [current, setCurrent] = useState("");
  const password = useNewPassword();
  const save = useMutation({
    mutationFn: () =>
      ok(api.POST("/api/v1/session/password", { body: { current_password: current, new_password: password.value } })),
    onSuccess() {
      setCurrent("");
      password.clear();
      announce("Your password has been changed.");
    },
  });
  const errors = fieldErrors(save.error);
  return (
    <Columns least="22rem">
      <Panel title="You" description="An admin sets your role.">
        <Stack>
          <Facts
            facts={[
              ["Name", user.name],
              ["Role", `${words(user.role)}. ${RIGHTS[user.role]}`],
            ]}
          />
          <p>To use the command line as yourself:</p>
          <Copyable text={`tailrace login ${ROOT.href.replace(/\/$/, "")} --name ${user.name}`} what="command" />
        </Stack>
      </Panel>
      <Panel title="Password" description="A new one ends your other sessions. Your tokens go on working.">
        <Stack
          component="form"
          onSubmit={(event) => {
            event.preventDefault();
            if (password.check()) save.mutate();
          }}
        >
          <PasswordInput
            label="Current password"
            autoComplete="current-password"
            required
            withAsterisk={false}
            value={current}
            onChange={(event) => setCurrent(event.target.value)}
          />
          <NewPassword label="New password" password={password} error={errors.new_password} />
          {!errors.new_password && <Refusal error={save.error} />}
          <Group>
            <Button type="submit" loading={save.isPending}>
              Change password
            </Button>
          </Group>
        </Stack>
      </Panel>
    </Columns>
  );
}
