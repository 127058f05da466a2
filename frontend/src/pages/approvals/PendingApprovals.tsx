import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { pendingApprovalsQuery } from "../../api/queries";
import { Notice } from "../../components/Notice";
import { Pill } from "../../components/Status";
import { approvalsAddress } from "../../lib/addresses";
import { count } from "../../lib/format";
import { extentOf, WORK } from "./approval";
import { Decision } from "./Decision";

export function PendingCount({ stream }: { stream?: string }) {
  const total = useQuery(pendingApprovalsQuery(stream)).data?.total;
  return total ? <Pill tone="warn">{count(total)}</Pill> : null;
}

/** The latest few of a stream's, or of one object's. */
export function PendingApprovals({ stream, object }: { stream: string; object?: string }) {
  const { items = [], total = 0 } = useQuery(pendingApprovalsQuery(stream, object)).data ?? {};
  return (
    <>
      {items.map((each) => (
        <Notice
          key={each.id}
          tone="warn"
          title={`A ${WORK[each.kind].noun} of ${each.object} waits for approval.`}
          actions={
            <>
              <Decision approval={each} />
              <span className="small">{extentOf(each)}</span>
            </>
          }
        >
          <p>{each.message}</p>
        </Notice>
      ))}
      {total > items.length && (
        <Link to={`${approvalsAddress(stream)}?show=Pending`}>All {count(total)} that wait for approval</Link>
      )}
    </>
  );
}
