import { Group } from "@mantine/core";
import { ChevronRight, type LucideIcon } from "lucide-react";
import { type CSSProperties, Fragment, type ReactNode, useEffect, useId } from "react";
import { Link, NavLink } from "react-router";
import classes from "./layout.module.css";
import type { Tone } from "./Status";

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Tailrace`;
  }, [title]);
}

interface PageProps {
  title: string;
  crumbs?: [label: string, address: string][];
  status?: ReactNode;
  subtitle?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Page({ title, crumbs, status, subtitle, actions, children }: PageProps) {
  useTitle(title);
  return (
    <div className={classes.page}>
      <div className={classes.pageHeader}>
        <div>
          {crumbs && (
            <nav aria-label="Breadcrumbs" className={classes.crumbs}>
              {crumbs.map(([label, address]) => (
                <Fragment key={address}>
                  <Link to={address}>{label}</Link>
                  <ChevronRight size={13} />
                </Fragment>
              ))}
            </nav>
          )}
          <Group gap="sm">
            <h1>{title}</h1>
            {status}
          </Group>
          {subtitle && <div className="quiet">{subtitle}</div>}
        </div>
        <Group gap="xs">{actions}</Group>
      </div>
      {children}
    </div>
  );
}

interface PanelProps {
  title?: string;
  description?: ReactNode;
  actions?: ReactNode;
  /** For a table, which reaches the edges. */
  flush?: boolean;
  children: ReactNode;
}

export function Panel({ title, description, actions, flush, children }: PanelProps) {
  const id = useId();
  return (
    <section className={classes.panel} aria-labelledby={title && id}>
      {(title || actions) && (
        <div className={classes.panelHeader}>
          {title && (
            <div>
              <h2 id={id}>{title}</h2>
              {description && <p className="quiet small">{description}</p>}
            </div>
          )}
          {actions}
        </div>
      )}
      <div className={flush ? undefined : classes.padded}>{children}</div>
    </section>
  );
}

/** As many equal columns as there is room for. */
export function Columns({ least, children }: { least: string; children: ReactNode }) {
  return (
    <div className={classes.columns} style={{ "--least": least } as CSSProperties}>
      {children}
    </div>
  );
}

export function Empty(props: { icon: LucideIcon; title: string; children?: ReactNode; action?: ReactNode }) {
  return (
    <div className={classes.empty}>
      <props.icon size={28} strokeWidth={1.5} className="quiet" />
      <h2>{props.title}</h2>
      {props.children && <p className="quiet">{props.children}</p>}
      {props.action && <Group mt="xs">{props.action}</Group>}
    </div>
  );
}

/** In place of a table with no rows, where Empty would take too much room. */
export function NoRows({ children }: { children: ReactNode }) {
  return <p className={`quiet ${classes.padded}`}>{children}</p>;
}

export type Fact = [label: string, value: ReactNode];

/** One with no value is left out. */
export function Facts({ facts }: { facts: Fact[] }) {
  return (
    <dl className={classes.facts}>
      {facts
        .filter(([, value]) => value || value === 0)
        .map(([label, value]) => (
          <Fragment key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function Figures({ children }: { children: ReactNode }) {
  return <dl className={`${classes.panel} ${classes.figures}`}>{children}</dl>;
}

export function Figure(props: { label: string; value: ReactNode; note?: ReactNode; tone?: Tone }) {
  return (
    <div className={classes.figure}>
      <dt className="quiet small">{props.label}</dt>
      <dd className={classes.figureValue} data-tone={props.tone}>
        {props.value}
      </dd>
      <dd className="quiet small">{props.note}</dd>
    </div>
  );
}

export function Tabs({ label, children }: { label: string; children: ReactNode }) {
  return (
    <nav aria-label={label} className={classes.tabs}>
      {children}
    </nav>
  );
}

export function Tab({ to, end, children }: { to: string; end?: boolean; children: ReactNode }) {
  return (
    <NavLink to={to} end={end} className={classes.tab}>
      {children}
    </NavLink>
  );
}
