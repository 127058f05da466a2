import { Center, Group } from "@mantine/core";
import { Area, AreaChart, CartesianGrid, Tooltip, XAxis, YAxis } from "recharts";
import type { Schemas, Stream } from "../../api/types";
import { Columns, Panel } from "../../components/layout";
import { duration, moment, rate, size } from "../../lib/format";

type Point = Partial<Omit<Schemas["Point"], "at">> & { at: number };
type Series = [key: keyof Point, label: string];

const HEIGHT = 190;
const COLOURS = ["var(--accent)", "light-dark(#7c4dcc, #b79cf5)"];
const TICK = { fill: "var(--quiet)", fontSize: 11 };
const TOOLTIP = { background: "var(--surface)", border: "1px solid var(--line)", borderRadius: 6, fontSize: 12 };

export default function Charts({ history, stream }: { history: Schemas["History"]; stream: Stream }) {
  const followsLog = !stream.backfill?.only;
  const points = withGaps(history);
  // Some sources keep their log for a set time, and none of it for a stream's sake.
  const mayHoldLog =
    !stream.checkpoint?.log_measured_at ||
    [stream.checkpoint, ...points].some((each) => each.retained_log_bytes != null);
  const throughput: Series[] = [
    ["changes_per_second", "Changes"],
    ["rows_backfilled_per_second", "Backfill"],
  ];
  const freshness: Series[] = [
    ["freshness_seconds", "Freshness"],
    ["latency_seconds", "Commit to write"],
  ];
  return (
    <Columns least="21rem">
      <Chart title="Throughput" points={points} series={throughput} format={rate} />
      {followsLog && <Chart title="Freshness" points={points} series={freshness} format={duration} />}
      {followsLog && mayHoldLog && (
        <Chart title="Retained log" points={points} series={[["retained_log_bytes", "At the source"]]} format={size} />
      )}
    </Columns>
  );
}

/** Where nothing was measured, as while the server was down, no line is drawn. */
function withGaps({ points, step_seconds }: Schemas["History"]): Point[] {
  return points.flatMap((point, index) => {
    const [at, before] = [Date.parse(point.at), Date.parse(points[index - 1]?.at ?? point.at)];
    return at - before > 3000 * Math.max(step_seconds, 5)
      ? [{ at: (at + before) / 2 }, { ...point, at }]
      : { ...point, at };
  });
}

function Chart(props: { title: string; points: Point[]; series: Series[]; format: (value: number) => string }) {
  const { title, points, series, format } = props;
  const [first, last] = [points[0]?.at ?? 0, points.at(-1)?.at ?? 0];
  const minutes = (last - first) / 60_000;
  const clock = new Intl.DateTimeFormat(
    "en-GB",
    minutes > 2880 ? { day: "numeric", month: "short" } : { timeStyle: minutes > 10 ? "short" : "medium" },
  );
  const legend = (
    <Group gap="sm">
      {series.map(([key, label], index) => (
        <span key={key} className="quiet small">
          <span style={{ color: COLOURS[index] }} aria-hidden>
            ●
          </span>{" "}
          {label}
        </span>
      ))}
    </Group>
  );
  return (
    <Panel title={title} actions={legend}>
      {points.filter((point) => series.some(([key]) => point[key] != null)).length < 2 ? (
        <Center h={HEIGHT} className="quiet">
          Nothing has been measured in this range yet.
        </Center>
      ) : (
        <AreaChart
          responsive
          width="100%"
          height={HEIGHT}
          data={points}
          margin={{ top: 6, right: 8 }}
          aria-label={`${title} over time`}
        >
          <CartesianGrid stroke="var(--line)" vertical={false} />
          <XAxis
            dataKey="at"
            type="number"
            domain={[first, last]}
            ticks={[0.1, 0.5, 0.9].map((share) => first + share * (last - first))}
            tickFormatter={clock.format}
            tick={TICK}
            stroke="var(--control-line)"
            height={22}
          />
          <YAxis
            tickFormatter={(value) => format(value).replaceAll(" ", "\u00a0")}
            tick={TICK}
            allowDecimals={format !== rate}
            axisLine={false}
            tickLine={false}
            width="auto"
          />
          <Tooltip
            contentStyle={TOOLTIP}
            labelFormatter={(at) => moment(Number(at))}
            formatter={(value) => format(Number(value))}
            isAnimationActive={false}
          />
          {series.map(([key, label], index) => (
            <Area
              key={key}
              dataKey={key}
              name={label}
              stroke={COLOURS[index]}
              strokeWidth={1.5}
              fill={COLOURS[index]}
              fillOpacity={0.1}
              isAnimationActive={false}
            />
          ))}
        </AreaChart>
      )}
    </Panel>
  );
}
