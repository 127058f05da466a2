import { useQuery } from "@tanstack/react-query";
import { Coffee, ServerOff } from "lucide-react";
import { Link } from "react-router";
import { api, everyPage, ok } from "../../api/client";
import { LIVE_MS, poolsQuery, SLOW_MS } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Empty, Panel } from "../../components/layout";
import { Status } from "../../components/Status";
import { type Column, Table } from "../../components/Table";
import { Ago } from "../../components/Time";
import { streamAddress } from "../../lib/addresses";
import { NOTHING, someOf, words } from "../../lib/format";

type Worker = Schemas["WorkerView"];

const slots = (title: string, queue: Schemas["Queue"]): Column<Worker> => ({
  title,
  end: true,
  cell: (worker) => `${worker.leases.filter((lease) => lease.queue === queue).length} of ${worker.slots[queue] ?? 0}`,
});

const WORKERS: Column<Worker>[] = [
  { title: "Worker", cell: (worker) => `${worker.host}:${worker.pid}` },
  {
    title: "State",
    cell: (worker) => (worker.ready ? <Status state="ready" /> : <Status state="silent" tone="bad" />),
  },
  { title: "Pools", cell: (worker) => worker.pools.join(", ") },
  slots("Readers", "readers"),
  slots("Backfills", "backfills"),
  slots("Jobs", "jobs"),
  { title: "Version", end: true, wideOnly: true, cell: (worker) => worker.version },
  { title: "Started", end: true, wideOnly: true, cell: (worker) => <Ago time={worker.started_at} /> },
  { title: "Last seen", end: true, cell: (worker) => <Ago time={worker.seen_at} /> },
];

const LEASES: Column<Schemas["LeaseView"]>[] = [
  { title: "Stream", cell: ({ stream }) => (stream ? <Link to={streamAddress(stream)}>{stream}</Link> : NOTHING) },
  { title: "Queue", cell: (lease) => words(lease.queue) },
  { title: "Lease", wideOnly: true, cell: (lease) => <code className="quiet">{lease.name}</code> },
  { title: "Held by", cell: (lease) => lease.holder },
  { title: "Fencing token", end: true, cell: (lease) => lease.token },
  { title: "Lasts until", end: true, cell: (lease) => new Date(lease.expires_at).toLocaleTimeString("en-GB") },
];

const POOLS: Column<Schemas["PoolView"]>[] = [
  { title: "Pool", cell: (pool) => pool.name },
  { title: "Ready workers", cell: (pool) => pool.ready_workers || <Status state="none" tone="bad" /> },
  { title: "Addresses to let in", cell: (pool) => pool.egress_addresses.join(", ") || NOTHING },
  { title: "Connections that name it", cell: (pool) => someOf(pool.connections) || NOTHING },
];

export function Workers() {
  const workers = useQuery({
    queryKey: ["workers"],
    queryFn: () => everyPage((cursor) => ok(api.GET("/api/v1/workers", { params: { query: { cursor } } }))),
    refetchInterval: LIVE_MS,
  });
  const pools = useQuery({ ...poolsQuery, refetchInterval: SLOW_MS });
  return (
    <>
      <Panel
        title="Workers"
        description="With the slots that each has in use. One that has died is listed for another hour."
        flush
      >
        <Loaded query={workers} inset>
          {(items) => (
            <Table
              label="Workers"
              columns={WORKERS}
              items={items}
              keyOf={(worker) => worker.id}
              empty={
                <Empty icon={ServerOff} title="No worker is running">
                  Nothing is tested or copied until one is. Run <code>tailrace worker</code>.
                </Empty>
              }
            />
          )}
        </Loaded>
      </Panel>
      {workers.data && (
        <Panel
          title="Leases"
          description="A task renews its lease as it works. If it stops doing so, another worker takes over."
          flush
        >
          <Table
            label="Leases"
            columns={LEASES}
            items={workers.data.flatMap((worker) => worker.leases)}
            keyOf={(lease) => lease.name}
            maxHeight="30rem"
            empty={<Empty icon={Coffee} title="No task is running" />}
          />
        </Panel>
      )}
      <Panel title="Pools" description="Only a pool's workers reach the connections that name it." flush>
        <Loaded query={pools} inset>
          {(items) => <Table label="Pools" columns={POOLS} items={items} keyOf={(pool) => pool.name} />}
        </Loaded>
      </Panel>
    </>
  );
}
