import { Checkbox } from "@mantine/core";
import { Panel } from "../../components/layout";
import { Cards } from "../../components/Wizard";
import { Fold, Folds } from "../../forms/Fold";
import { HEALING_DEFAULTS, type Healing, healingInForce, healingSummary, POLICIES } from "../streams/healing";
import { Amount, GB, YEAR_SECONDS } from "./Amount";
import type { Making } from "./draft";

const [MINUTE_SECONDS, HOUR_SECONDS] = [60, 3600];
const USUAL = healingSummary({});

/** A setting that is typed in a larger unit than it is stored in. */
function inUnits(unit: number, stored: unknown, onChange: (value: number | undefined) => void) {
  return {
    least: 0,
    decimals: 3,
    value: stored === undefined ? undefined : Number(stored) / unit,
    onChange: (typed: number | undefined) => onChange(typed && Math.round(typed * unit)),
  };
}

export function HealingSettings({ making: { draft, change } }: { making: Making }) {
  const given = draft.healing;
  const [{ policies, recovery, verify, approvals }, summary] = [healingInForce(given), healingSummary(given)];
  function set<Part extends keyof Healing>(part: Part, changes: Healing[Part]) {
    change({ healing: { ...given, [part]: { ...given[part], ...changes } } });
  }
  const fold = (part: keyof Healing, title: string) => ({
    title,
    holds: [summary[part]],
    changes: summary[part] === USUAL[part] ? [] : [summary[part]],
    hasError: false,
  });
  const share = given.approvals?.sweep_share;
  return (
    <Panel
      title="Healing"
      description="What Tailrace does by itself to keep the copy equal, and what it asks about first."
    >
      <Folds>
        <Fold {...fold("policies", "Changes to tables")}>
          {Object.entries(POLICIES).map(([name, { label, choices }]) => (
            <Cards
              key={name}
              label={label}
              showLabel
              cards={Object.entries(choices).map(([value, [title, description]]) => ({ value, title, description }))}
              value={policies[name as keyof typeof policies]}
              onChange={(value) => set("policies", { [name]: value })}
            />
          ))}
        </Fold>
        <Fold {...fold("recovery", "Gaps in the log")}>
          <Checkbox
            label="Recover by itself"
            description="After a gap, it goes on from the next available position and backfills, without being asked."
            checked={recovery.auto}
            onChange={(event) => set("recovery", { auto: event.target.checked })}
          />
          <Amount
            label="Give up the log past, in GB"
            description="That saves the source's disk, and makes a gap. 0 is never."
            most={1e6}
            {...inUnits(GB, given.recovery?.max_retained_log_bytes || undefined, (max_retained_log_bytes) =>
              set("recovery", { max_retained_log_bytes }),
            )}
          />
        </Fold>
        <Fold {...fold("verify", "Scheduled verification")}>
          <Amount
            label="Hours between verifications"
            description="Each reads a whole table at both ends. 0 is never."
            most={YEAR_SECONDS / HOUR_SECONDS}
            usual={0}
            {...inUnits(HOUR_SECONDS, given.verify?.every_seconds, (every_seconds) => set("verify", { every_seconds }))}
          />
          <Checkbox
            label="Repair what they find"
            description="Otherwise a difference raises an alert, and waits for you."
            checked={verify.repair}
            onChange={(event) => set("verify", { repair: event.target.checked })}
          />
          <Amount
            label="Minutes between repairs of a cascade"
            description="Where a log leaves out what foreign keys do, their tables are verified and repaired. 0 is never."
            most={YEAR_SECONDS / MINUTE_SECONDS}
            usual={HEALING_DEFAULTS.verify.in_doubt_seconds / MINUTE_SECONDS}
            {...inUnits(MINUTE_SECONDS, given.verify?.in_doubt_seconds, (in_doubt_seconds) =>
              set("verify", { in_doubt_seconds }),
            )}
          />
        </Fold>
        <Fold {...fold("approvals", "What needs approval")}>
          <Amount
            label="Sweeps over, in rows"
            description="A sweep waits if it would delete more than this, and more than the share."
            least={0}
            most={1e15}
            usual={HEALING_DEFAULTS.approvals.sweep_rows}
            value={given.approvals?.sweep_rows}
            onChange={(sweep_rows) => set("approvals", { sweep_rows })}
          />
          <Amount
            label="Sweeps over, in percent"
            description="That share, of the rows in the destination's table."
            least={0}
            most={100}
            decimals={2}
            usual={100 * HEALING_DEFAULTS.approvals.sweep_share}
            value={share && Number((100 * share).toFixed(2))}
            onChange={(percent) => set("approvals", { sweep_share: percent && Number((percent / 100).toFixed(4)) })}
          />
          <Checkbox
            label="Sweeps of kept rows"
            description="Those that Tailrace was told to keep, or did not write."
            checked={approvals.kept_rows}
            onChange={(event) => set("approvals", { kept_rows: event.target.checked })}
          />
          <Checkbox
            label="Rebuilds of protected tables"
            description="Those with policy tags, row policies or grants of their own."
            checked={approvals.protected_tables}
            onChange={(event) => set("approvals", { protected_tables: event.target.checked })}
          />
          <Amount
            label="Tables over, in GB"
            description="For a backfill, rebuild or verification that Tailrace itself starts."
            most={1e6}
            usual={HEALING_DEFAULTS.approvals.table_bytes / GB}
            {...inUnits(GB, given.approvals?.table_bytes, (table_bytes) => set("approvals", { table_bytes }))}
          />
        </Fold>
      </Folds>
    </Panel>
  );
}
