import { NumberInput, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { BellRing } from "lucide-react";
import { useState } from "react";
import { api, named, ok, unchanged } from "../../api/client";
import type { Schemas } from "../../api/types";
import { announce, Dialog } from "../../components/Dialog";
import { Empty, Panel } from "../../components/layout";
import { Notice } from "../../components/Notice";
import { PagedTable } from "../../components/PagedTable";
import { Problems, Refusal } from "../../components/Problems";
import type { Column } from "../../components/Table";
import { Ago } from "../../components/Time";
import { SecretInput } from "../../forms/SecretInput";
import { duration, someOf } from "../../lib/format";
import { AddButton, RowActions } from "./parts";

type Channel = Schemas["AlertChannelView"];

export function Channels() {
  const [open, setOpen] = useState<{ dialog: "edit"; channel?: Channel } | { dialog: "delete"; channel: Channel }>();
  const onClose = () => setOpen(undefined);
  const test = useMutation({
    mutationFn: (name: string) => ok(api.POST("/api/v1/alert-channels/{name}/test", named(name))),
  });
  const columns: Column<Channel>[] = [
    { title: "Name", cell: (channel) => channel.name },
    { title: "Service", cell: (channel) => channel.service },
    { title: "Streams", cell: ({ streams }) => (streams.includes("*") ? "All" : someOf(streams)) },
    { title: "Repeats every", wideOnly: true, cell: (channel) => duration(channel.repeat_seconds) },
    {
      title: "Last message",
      cell: (channel) =>
        channel.last_error ? (
          <span className="toned" data-tone="bad">
            {channel.last_error}
          </span>
        ) : (
          <Ago time={channel.last_sent_at} never="None yet" />
        ),
    },
    {
      title: "Actions",
      header: null,
      end: true,
      cell: (channel) => (
        <RowActions
          of={channel.name}
          actions={{
            "Send a test": () => test.mutate(channel.name),
            Edit: () => setOpen({ dialog: "edit", channel }),
            Delete: () => setOpen({ dialog: "delete", channel }),
          }}
        />
      ),
    },
  ];
  return (
    <>
      <Panel
        title="Alert channels"
        description="Where alerts are sent. Each stream's limits are among its own settings."
        actions={<AddButton label="New channel" onClick={() => setOpen({ dialog: "edit" })} />}
        flush
      >
        <PagedTable
          label="Alert channels"
          fetch={(query) => ok(api.GET("/api/v1/alert-channels", { params: { query } }))}
          columns={columns}
          keyOf={(channel) => channel.name}
          empty={
            <Empty icon={BellRing} title="Nobody is told of alerts yet">
              Add Slack, PagerDuty, email or a webhook, so that a stream that stops does not go unnoticed.
            </Empty>
          }
        />
      </Panel>
      {test.isPending && <Notice tone="busy" title={`Sending a test to ${test.variables}…`} />}
      {test.data?.valid && <Notice tone="good" title={`${test.variables} took the test message.`} />}
      <Problems problems={test.data?.problems.map((problem) => ({ ...problem, object: test.variables })) ?? []} />
      <Refusal error={test.error} />
      {open?.dialog === "edit" && <ChannelDialog channel={open.channel} onClose={onClose} />}
      {open?.dialog === "delete" && (
        <Dialog
          title={`Delete channel ${open.channel.name}?`}
          verb="Delete channel"
          destructive
          act={() => ok(api.DELETE("/api/v1/alert-channels/{name}", named(open.channel.name)))}
          onDone={() => announce(`Deleted channel ${open.channel.name}.`)}
          onClose={onClose}
        >
          <p>It hears nothing more, not even of the end of an alert that is firing. Its URL is forgotten.</p>
        </Dialog>
      )}
    </>
  );
}

function ChannelDialog({ channel, onClose }: { channel?: Channel; onClose: () => void }) {
  const [form, setForm] = useState({
    name: "",
    url: "",
    streams: channel?.streams.join(", ") ?? "*",
    minutes: ((channel?.repeat_seconds ?? 3600) / 60) as number | string,
  });
  const url = form.url.trim();
  const common = {
    streams: form.streams.split(/[\s,]+/).filter(Boolean),
    repeat_seconds: Math.round(Number(form.minutes) * 60),
  };
  const save = () =>
    channel
      ? ok(
          api.PATCH("/api/v1/alert-channels/{name}", {
            ...unchanged(channel.name, channel.etag),
            body: { ...common, url: url || undefined },
          }),
        )
      : ok(api.POST("/api/v1/alert-channels", { body: { ...common, name: form.name.trim(), url } }));
  return (
    <Dialog
      title={channel ? `Edit ${channel.name}` : "New alert channel"}
      verb={channel ? "Save" : "Create channel"}
      act={save}
      fields={["name", "url"]}
      onClose={onClose}
    >
      {(errors) => (
        <>
          {!channel && (
            <TextInput
              label="Name"
              autoComplete="off"
              required
              data-autofocus
              error={errors.name}
              value={form.name}
              onChange={(event) => setForm({ ...form, name: event.target.value })}
            />
          )}
          <SecretInput
            label="URL"
            description="As Apprise writes it: slack://A/B/C, pagerduty://KEY@API_KEY, mailtos://user:password@host or jsons://host/path."
            placeholder={channel && "Stored, and kept unless you give another"}
            autoComplete="new-password"
            required={!channel}
            error={errors.url}
            value={form.url}
            onChange={(event) => setForm({ ...form, url: event.target.value })}
          />
          <TextInput
            label="Streams"
            description="Names with commas between them, where * matches anything."
            required
            value={form.streams}
            onChange={(event) => setForm({ ...form, streams: event.target.value })}
          />
          <NumberInput
            label="Repeat after, in minutes"
            description="Until the alert has ended."
            required
            hideControls
            allowNegative={false}
            value={form.minutes}
            onChange={(minutes) => setForm({ ...form, minutes })}
          />
        </>
      )}
    </Dialog>
  );
}
