import { Button, Group, Stack, VisuallyHidden } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleCheck, CircleDashed, CircleX, RotateCw, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { ConnectionType, Problem, Schemas } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Panel } from "../../components/layout";
import { Notice } from "../../components/Notice";
import { Problems } from "../../components/Problems";

const MARKS = {
  good: [CircleCheck, "Met"],
  warn: [TriangleAlert, "Advised"],
  bad: [CircleX, "Not met"],
  quiet: [CircleDashed, "Not checked"],
} as const;

interface Props {
  title: string;
  type: ConnectionType;
  test: UseQueryResult<Schemas["CheckReport"]>;
  actionsFor?: (problem: Problem) => ReactNode;
}

export function TestReport({ title, type, test, actionsFor }: Props) {
  const again = (
    <Button
      variant="default"
      size="xs"
      leftSection={<RotateCw size={13} />}
      onClick={() => test.isFetching || test.refetch()}
    >
      Test again
    </Button>
  );
  return (
    <Panel title={title} actions={again}>
      <Loaded query={test} working="A worker is connecting…">
        {({ valid, problems }) => (
          <Stack gap="sm">
            {valid && <Notice tone="good" title="The connection works." />}
            <Prerequisites type={type} problems={problems} />
            <Problems problems={problems} actionsFor={actionsFor} />
          </Stack>
        )}
      </Loaded>
    </Panel>
  );
}

function Prerequisites({ type, problems }: { type: ConnectionType; problems: Problem[] }) {
  if (!type.prerequisites.length) return null;
  const codes = type.prerequisites.flatMap((each) => each.codes);
  // Any other error came before the checks could run.
  const isReached = problems.every((problem) => problem.severity === "warning" || codes.includes(problem.code));
  const lines = type.prerequisites.map(({ text, codes }): [string, keyof typeof MARKS] => {
    const found = problems.find((problem) => codes.includes(problem.code));
    return [text, found ? (found.severity === "warning" ? "warn" : "bad") : isReached ? "good" : "quiet"];
  });
  lines.unshift(["The server answers, and lets Tailrace in", isReached ? "good" : "bad"]);
  return (
    <Stack component="ul" gap={6} p={0} pl="sm" aria-label="Prerequisites">
      {lines.map(([text, tone]) => {
        const [Icon, meaning] = MARKS[tone];
        return (
          <Group component="li" key={text} gap="xs" wrap="nowrap" data-tone={tone}>
            <Icon size={17} className="toned" />
            <span className={tone === "quiet" ? "quiet" : undefined}>
              <VisuallyHidden>{meaning}: </VisuallyHidden>
              {text}
            </span>
          </Group>
        );
      })}
    </Stack>
  );
}
