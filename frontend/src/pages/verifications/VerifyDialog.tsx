import { Checkbox } from "@mantine/core";
import { useState } from "react";
import { useNavigate } from "react-router";
import { ApiError, api, inParts, named, ok } from "../../api/client";
import type { Schemas } from "../../api/types";
import { Dialog } from "../../components/Dialog";
import { verificationsAddress } from "../../lib/addresses";
import { counted, someOf } from "../../lib/format";

interface Props {
  stream: string;
  /** Without them, all of the stream's. */
  objects?: string[];
  repairs?: boolean;
  onClose: () => void;
}

export function VerifyDialog({ stream, objects, repairs = false, onClose }: Props) {
  const [repair, setRepair] = useState(repairs);
  const navigate = useNavigate();
  async function start() {
    const result: Schemas["VerifyResult"] = { items: [], skipped: [] };
    for (const part of objects ? inParts(objects) : [undefined]) {
      const body = { objects: part, repair };
      const { items, skipped } = await ok(api.POST("/api/v1/streams/{name}/verify", { ...named(stream), body }));
      result.items = result.items.concat(items);
      result.skipped = result.skipped.concat(skipped);
    }
    const [first] = result.skipped;
    // The dialog then stays open, with the reasons.
    if (first && !result.items.length) throw new ApiError(409, first.code, first.message, first.fix, result.skipped);
    return result;
  }
  const what = !objects ? `all of ${stream}` : objects.length > 1 ? counted(objects.length, "object") : objects[0];
  return (
    <Dialog
      title={`Verify ${what}?`}
      verb={repair ? "Verify and repair" : "Verify"}
      act={start}
      onDone={({ items, skipped }) => {
        const only = items.length === 1 && !skipped.length ? items[0]?.id : undefined;
        void navigate(verificationsAddress(stream, only), { state: { skipped } });
      }}
      onClose={onClose}
    >
      {objects && objects.length > 1 && <p className="quiet">{someOf(objects)}</p>}
      <p>
        Every row is read at both ends and compared, while changes go on flowing. That loads the source as a backfill
        does, and the destination may charge for the query.
      </p>
      <Checkbox
        label="Repair what differs"
        description="Missing and different rows are written as the source has them, and extra ones are deleted. You can also look first, and repair afterwards."
        checked={repair}
        onChange={(event) => setRepair(event.target.checked)}
      />
    </Dialog>
  );
}
