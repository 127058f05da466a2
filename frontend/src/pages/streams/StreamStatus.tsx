import type { Stream } from "../../api/types";
import { Status } from "../../components/Status";

const LABELS: Partial<Record<Stream["state"], string>> = {
  failed: "Failing, will retry",
  failed_permanently: "Failed",
  draining: "Pausing",
};

export function StreamStatus({ stream }: { stream: Pick<Stream, "state" | "deleting"> }) {
  return stream.deleting ? <Status state="deleting" /> : <Status state={stream.state} label={LABELS[stream.state]} />;
}
