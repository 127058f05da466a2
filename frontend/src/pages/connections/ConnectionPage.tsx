import { Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Pencil, PlugZap, Trash2, Waypoints } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate, useParams } from "react-router";
import { api, everyPage, ok, unchanged } from "../../api/client";
import { connectionQuery, connectionTestQuery, SLOW_MS } from "../../api/queries";
import type { Connection, ConnectionType } from "../../api/types";
import { announce, Dialog } from "../../components/Dialog";
import { Loaded } from "../../components/Loaded";
import { Columns, Empty, Facts, Page, Panel } from "../../components/layout";
import { Table } from "../../components/Table";
import { answersOf, chosenOption } from "../../forms/answers";
import { factsOf } from "../../forms/facts";
import { connectionAddress, streamAddress } from "../../lib/addresses";
import { someOf } from "../../lib/format";
import { Found } from "../../shell/Fallback";
import { useCan } from "../../shell/session";
import { StreamStatus } from "../streams/StreamStatus";
import { Catalogue } from "./Catalogue";
import { addressOf, typeOf } from "./describe";
import { TestReport } from "./TestReport";

export function useStreamsUsing(connection: string) {
  return useQuery({
    queryKey: ["streams-using", connection],
    queryFn: () => everyPage((cursor) => ok(api.GET("/api/v1/streams", { params: { query: { connection, cursor } } }))),
    refetchInterval: SLOW_MS,
  });
}

export function ConnectionPage() {
  const connection = useQuery(connectionQuery(useParams().name ?? ""));
  return (
    <Found query={connection} back={["Connections", "/connections"]}>
      {(stored) => (
        <Catalogue>
          {({ types }) => (
            <Shown key={stored.name} connection={stored} type={typeOf(stored, types) as ConnectionType} />
          )}
        </Catalogue>
      )}
    </Found>
  );
}

function Shown({ connection, type }: { connection: Connection; type: ConnectionType }) {
  const { name, etag, secrets } = connection;
  const isOperator = useCan("operator");
  const isAdmin = useCan("admin");
  const navigate = useNavigate();
  const [isDeleting, setDeleting] = useState(false);
  const users = useStreamsUsing(name);
  const test = useQuery({ ...connectionTestQuery(name, etag), enabled: false });
  const answers = answersOf(type.form, connection, secrets);
  const needsAdmin = type.form.sections.some((section) => chosenOption(section, answers, "")?.admin_only);
  const usedBy = users.data?.map((stream) => stream.name) ?? [];
  const actions = isOperator && (
    <>
      <Button variant="default" leftSection={<PlugZap size={15} />} onClick={() => test.refetch()}>
        Test
      </Button>
      {(isAdmin || !needsAdmin) && (
        <>
          <Button
            variant="default"
            leftSection={<Pencil size={15} />}
            component={Link}
            to={`${connectionAddress(name)}/edit`}
          >
            Edit
          </Button>
          <Button variant="default" leftSection={<Trash2 size={15} />} onClick={() => setDeleting(true)}>
            Delete
          </Button>
        </>
      )}
    </>
  );
  const create = isOperator && (
    <Button component={Link} to={`/new/stream?${new URLSearchParams({ [type.role]: name })}`}>
      New stream {type.role === "source" ? "from" : "to"} {name}
    </Button>
  );
  return (
    <Page
      title={name}
      crumbs={[["Connections", "/connections"]]}
      subtitle={`${type.title} ${type.role} · ${addressOf(connection, type)}`}
      actions={actions}
    >
      {(test.isFetching || test.isFetched) && <TestReport title="Test" type={type} test={test} />}
      <Columns least="24rem">
        <Panel
          title="Settings"
          description={needsAdmin && "It uses the workers' own credentials, so only an admin can change it."}
        >
          <Facts facts={factsOf(type.form, connection, secrets)} />
        </Panel>
        <Panel title="Streams" flush>
          <Loaded query={users} inset>
            {(streams) => (
              <Table
                label="Streams"
                items={streams}
                keyOf={(stream) => stream.name}
                columns={[
                  { title: "Name", cell: (stream) => <Link to={streamAddress(stream.name)}>{stream.name}</Link> },
                  { title: "State", cell: (stream) => <StreamStatus stream={stream} />, end: true },
                ]}
                empty={<Empty icon={Waypoints} title="No stream uses it yet" action={create} />}
              />
            )}
          </Loaded>
        </Panel>
      </Columns>
      {isDeleting && (
        <Dialog
          title={`Delete connection ${name}?`}
          verb="Delete connection"
          destructive
          disabled={usedBy.length > 0}
          act={() => ok(api.DELETE("/api/v1/connections/{name}", unchanged(name, etag)))}
          onClose={() => setDeleting(false)}
          onDone={() => {
            announce(`Deleted connection ${name}.`);
            void navigate("/connections");
          }}
        >
          {usedBy.length ? (
            <p>It cannot be deleted while a stream uses it. Delete {someOf(usedBy)} first.</p>
          ) : (
            <p>Tailrace forgets its settings and its secrets, for good. Nothing changes in {type.title} itself.</p>
          )}
        </Dialog>
      )}
    </Page>
  );
}
