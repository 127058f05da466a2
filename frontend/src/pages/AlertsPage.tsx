import { Button, SegmentedControl } from "@mantine/core";
import { BellOff } from "lucide-react";
import { Link } from "react-router";
import { api, ok } from "../api/client";
import type { Schemas } from "../api/types";
import { Empty, Page, Panel } from "../components/layout";
import { PagedTable } from "../components/PagedTable";
import { Pill } from "../components/Status";
import type { Column } from "../components/Table";
import { Ago } from "../components/Time";
import { streamAddress, useListAddress } from "../lib/addresses";
import { ALERTS } from "../lib/kinds";
import { useCan } from "../shell/session";

const COLUMNS: Column<Schemas["AlertView"]>[] = [
  {
    title: "Alert",
    width: "10rem",
    cell: (each) => <Pill tone={each.resolved_at ? "quiet" : "bad"}>{ALERTS[each.kind]}</Pill>,
  },
  {
    title: "About",
    width: "13rem",
    cell: ({ stream }) =>
      stream ? <Link to={streamAddress(stream)}>{stream}</Link> : <Link to="/settings/workers">Workers</Link>,
  },
  {
    title: "What is wrong, and the fix",
    cell: (each) => (
      <>
        <p>{each.message}</p>
        <p className="quiet">{each.resolution ?? each.fix}</p>
      </>
    ),
  },
  { title: "Raised", end: true, cell: (each) => <Ago time={each.raised_at} /> },
];
const ENDED: Column<Schemas["AlertView"]> = {
  title: "Ended",
  end: true,
  cell: (each) => <Ago time={each.resolved_at} />,
};

export function AlertsPage() {
  const [{ show }, change] = useListAddress({ show: "Firing" });
  const resolved = show === "Ended";
  const channels = useCan("admin") && (
    <Button component={Link} to="/settings/alert-channels" variant="default">
      Where alerts are sent
    </Button>
  );
  return (
    <Page title="Alerts" subtitle="Each ends by itself once its cause has passed." actions={channels}>
      <Panel
        flush
        actions={
          <SegmentedControl
            aria-label="Show"
            data={["Firing", "Ended"]}
            value={show}
            onChange={(next) => change({ show: next })}
          />
        }
      >
        <PagedTable
          label="Alerts"
          filters={{ resolved }}
          fetch={(page) => ok(api.GET("/api/v1/alerts", { params: { query: { resolved, ...page } } }))}
          columns={resolved ? [...COLUMNS, ENDED] : COLUMNS}
          keyOf={(each) => each.id}
          empty={
            <Empty icon={BellOff} title={resolved ? "No alert has ended yet" : "No alert is firing"}>
              Tailrace raises one when a stream fails or lags, a table stops, differs or has dead letters, work needs
              approval, or the source's log piles up.
            </Empty>
          }
        />
      </Panel>
    </Page>
  );
}
