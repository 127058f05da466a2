import type { Schemas } from "../../api/types";
import { Facts } from "../../components/layout";
import { At } from "../../components/Time";

export function RecoveryFacts({ recovery }: { recovery: Schemas["Recovery"] }) {
  const { at, cause, position, missing, backfills, verifies, is_automatic } = recovery;
  const place = (text: string, time: string | null) => (
    <>
      <code>{text}</code>{" "}
      {time && (
        <>
          · <At time={time} />
        </>
      )}
    </>
  );
  const unmended = missing && "No backfill was asked for. Backfill each object, or verify and repair it.";
  const checked = verifies && "Every object is verified, in case the source has lost commits.";
  return (
    <Facts
      facts={[
        [is_automatic ? "Recovered by itself" : "Recovered", <At key="at" time={at} />],
        ["Cause", cause?.message],
        ["Missing from", missing && place(missing.from_position, missing.from_time)],
        ["Missing until", missing && place(missing.to_position, missing.to_time)],
        ["Went on from", !missing && <code>{position}</code>],
        ["Missing changes", !missing && "None"],
        ["Remedy", backfills ? "Objects are backfilled again, and swept." : unmended || checked],
      ]}
    />
  );
}
