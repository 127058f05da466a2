import { Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Lock } from "lucide-react";
import { Link, Outlet } from "react-router";
import { setCsrfToken } from "../api/client";
import { queryClient, sessionQuery } from "../api/queries";
import type { Role, Schemas } from "../api/types";
import { Empty, Page, Panel } from "../components/layout";

const RANKS: Role[] = ["viewer", "operator", "admin"];

export const rolesUpTo = (role: Role) => RANKS.slice(0, RANKS.indexOf(role) + 1);

/** Nothing that was read for one person is shown to the next. */
export function setSession(session: Schemas["SessionView"] | null) {
  setCsrfToken(session?.csrf_token ?? null);
  queryClient.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== "session" });
  queryClient.setQueryData(sessionQuery.queryKey, session);
}

export function useUser(): { name: string; role: Role } {
  return useQuery({ ...sessionQuery, refetchOnMount: false }).data ?? { name: "", role: "viewer" };
}

export function useCan(role: Role): boolean {
  return rolesUpTo(useUser().role).includes(role);
}

/** For pages that a link or a bookmark can lead a lesser role to. */
export function Needs({ least, inPage }: { least: Role; inPage?: boolean }) {
  const user = useUser();
  if (useCan(least)) return <Outlet />;
  const refusal = (
    <Panel>
      <Empty
        icon={Lock}
        title={`This needs the role ${least}`}
        action={
          <Button component={Link} to="/streams" variant="default">
            Go to the streams
          </Button>
        }
      >
        Yours is {user.role}. An admin can change it.
      </Empty>
    </Panel>
  );
  return inPage ? refusal : <Page title="Not allowed">{refusal}</Page>;
}
