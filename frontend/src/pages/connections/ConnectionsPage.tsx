import { Button } from "@mantine/core";
import { Cable, Plus, SearchX } from "lucide-react";
import { Link } from "react-router";
import type { Connection } from "../../api/types";
import { Empty, Page, Panel } from "../../components/layout";
import { type Column, PAGE_SIZE, Pager, pageOf, SearchBox, Table } from "../../components/Table";
import { Ago } from "../../components/Time";
import { answersOf } from "../../forms/answers";
import { connectionAddress, useListAddress } from "../../lib/addresses";
import { words } from "../../lib/format";
import { useCan } from "../../shell/session";
import { Catalogue, type Known } from "./Catalogue";
import { addressOf, typeOf } from "./describe";

export function ConnectionsPage() {
  const canEdit = useCan("operator");
  const create = canEdit && (
    <Button component={Link} to="/new/connection" leftSection={<Plus size={16} />}>
      New connection
    </Button>
  );
  return (
    <Page
      title="Connections"
      subtitle="The databases that streams read, and the places that they write."
      actions={create}
    >
      <Catalogue>
        {(known) =>
          known.connections.length ? (
            <List {...known} />
          ) : (
            <Panel>
              <Empty icon={Cable} title="No connections yet" action={create}>
                {canEdit ? "A stream needs two: a source and a destination." : "An operator can make the first."}
              </Empty>
            </Panel>
          )
        }
      </Catalogue>
    </Page>
  );
}

function List({ types, connections }: Known) {
  const [{ q, page }, change] = useListAddress({ q: "" });
  const where = (each: Connection) => addressOf(each, typeOf(each, types));
  const found = connections.filter((each) => `${each.name} ${where(each)}`.toLowerCase().includes(q.toLowerCase()));
  const { offset } = pageOf(page);
  const routeOf = (each: Connection) => {
    const form = typeOf(each, types)?.form;
    return form && answersOf(form, each).options.Route;
  };
  const columns: Column<Connection>[] = [
    { title: "Name", cell: (each) => <Link to={connectionAddress(each.name)}>{each.name}</Link> },
    { title: "Type", cell: (each) => typeOf(each, types)?.title },
    { title: "Role", cell: (each) => words(typeOf(each, types)?.role ?? "") },
    { title: "Where", cell: where },
    { title: "Route", cell: routeOf, wideOnly: true },
    { title: "Changed", cell: (each) => <Ago time={each.updated_at} />, end: true },
  ];
  return (
    <Panel flush actions={<SearchBox label="Search connections" value={q} onChange={(text) => change({ q: text })} />}>
      <Table
        label="Connections"
        columns={columns}
        items={found.slice(offset, offset + PAGE_SIZE)}
        keyOf={(each) => each.name}
        empty={<Empty icon={SearchX} title="No connection matches" />}
      />
      <Pager page={page} total={found.length} onPage={change} />
    </Panel>
  );
}
