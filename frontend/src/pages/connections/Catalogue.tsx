import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { connectionsQuery, typesQuery } from "../../api/queries";
import type { Connection, ConnectionType } from "../../api/types";
import { Loaded } from "../../components/Loaded";

export interface Known {
  types: ConnectionType[];
  connections: Connection[];
}

/** For what needs all the connections, and what their types are. */
export function Catalogue({ children }: { children: (known: Known) => ReactNode }) {
  const typesRead = useQuery(typesQuery);
  const connectionsRead = useQuery(connectionsQuery);
  return (
    <Loaded query={typesRead}>
      {(types) => <Loaded query={connectionsRead}>{(connections) => children({ types, connections })}</Loaded>}
    </Loaded>
  );
}
