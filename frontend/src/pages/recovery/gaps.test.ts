import { expect, test } from "vitest";
import { type Choices, startsOf } from "./gaps";

const problem = { code: "slot_lost", message: "", fix: "" };
const healthy: Choices = { gap: null, checkpoint: "0/1", holds_checkpoint: true, next_available: "0/1", latest: "0/9" };
const advanced = { ...healthy, gap: problem, holds_checkpoint: false, next_available: "0/5" };

test("only the starts that the source can serve are offered, and the first loses least", () => {
  expect(startsOf(healthy)).toEqual(["checkpoint", "latest", "position"]);
  expect(startsOf(advanced)).toEqual(["next_available", "latest", "position"]);
  expect(startsOf({ ...advanced, next_available: null })).toEqual(["latest"]);
  expect(startsOf({ ...advanced, obstacle: problem })).toEqual([]);
});
