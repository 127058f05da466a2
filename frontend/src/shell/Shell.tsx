import { ActionIcon, Button, Group, Menu, useMantineColorScheme } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Check, ChevronDown, SunMoon } from "lucide-react";
import { type ReactNode, Suspense, useEffect, useRef } from "react";
import { Link, Navigate, Outlet, useLocation } from "react-router";
import { api, ok } from "../api/client";
import { LIVE_MS, refreshAll, SLOW_MS, sessionQuery } from "../api/queries";
import { announce } from "../components/Dialog";
import { Loaded, Loading } from "../components/Loaded";
import { Tab, Tabs, useTitle } from "../components/layout";
import { Pill } from "../components/Status";
import { approvalsAddress } from "../lib/addresses";
import { forgetDrafts } from "../lib/useDraft";
import { PendingCount } from "../pages/approvals/PendingApprovals";
import { Fallback } from "./Fallback";
import logo from "./logo.svg";
import classes from "./Shell.module.css";
import { setSession, useUser } from "./session";

/** Around every page that needs a session. */
export function Shell() {
  const session = useQuery({ ...sessionQuery, refetchInterval: ({ state }) => (state.error ? LIVE_MS : SLOW_MS) });
  const { pathname, search } = useLocation();
  const main = useRef<HTMLElement>(null);
  const isAway = Boolean(session.error);
  useEffect(() => (isAway ? () => void refreshAll() : undefined), [isAway]);
  useEffect(() => {
    if (!pathname) return;
    scrollTo(0, 0);
    // The link that led here may be gone, and the keyboard's place with it.
    if (document.activeElement === document.body && history.state?.idx) main.current?.focus({ preventScroll: true });
  }, [pathname]);

  if (session.data === null) {
    const next = pathname === "/" ? "" : `?${new URLSearchParams({ next: pathname + search })}`;
    return <Navigate to={`/sign-in${next}`} replace />;
  }
  if (!session.data) {
    return (
      <Door title="Connecting">
        <Loaded query={session}>{() => null}</Loaded>
      </Door>
    );
  }
  return (
    <>
      <header className={classes.top}>
        <button type="button" className={classes.skip} onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <div className={classes.bar}>
          <Link to="/streams" className={classes.brand}>
            <Brand />
          </Link>
          <Tabs label="Main">
            <Tab to="/streams">Streams</Tab>
            <Tab to="/connections">Connections</Tab>
            <Tab to="/alerts" end>
              Alerts <FiringCount />
            </Tab>
            <Tab to={approvalsAddress()}>
              Approvals <PendingCount />
            </Tab>
            <Tab to="/settings">Settings</Tab>
          </Tabs>
          <Group gap={4} wrap="nowrap">
            <ThemeMenu />
            <UserMenu />
          </Group>
        </div>
        {session.error && (
          <p className={classes.outage} role="alert">
            {session.error.message} What you see may be out of date. Trying again…
          </p>
        )}
      </header>
      <main ref={main} className={classes.main} tabIndex={-1}>
        <Fallback resetOn={pathname}>
          <Suspense fallback={<Loading />}>
            <Outlet />
          </Suspense>
        </Fallback>
      </main>
    </>
  );
}

/** Around the pages that come before a session. */
export function Door({ title, children }: { title: string; children: ReactNode }) {
  useTitle(title);
  return (
    <main className={classes.door}>
      <div className={classes.brand}>
        <Brand />
      </div>
      <h1>{title}</h1>
      {children}
    </main>
  );
}

function Brand() {
  return (
    <>
      <img src={logo} alt="" width={26} height={26} />
      Tailrace
    </>
  );
}

function FiringCount() {
  const firing = useQuery({
    queryKey: ["firing"],
    queryFn: () => ok(api.GET("/api/v1/alerts", { params: { query: { resolved: false, limit: 1 } } })),
    refetchInterval: SLOW_MS,
  });
  return firing.data?.total ? <Pill tone="bad">{firing.data.total}</Pill> : null;
}

function ThemeMenu() {
  // Without keepTransitions it would write a <style> element.
  const { colorScheme, setColorScheme } = useMantineColorScheme({ keepTransitions: true });
  const labels = { auto: "As the system", light: "Light", dark: "Dark" } as const;
  return (
    <Menu>
      <Menu.Target>
        <ActionIcon variant="subtle" c="dimmed" size="lg" aria-label="Theme">
          <SunMoon size={18} />
        </ActionIcon>
      </Menu.Target>
      <Menu.Dropdown>
        {(["auto", "light", "dark"] as const).map((scheme) => (
          <Menu.Item
            key={scheme}
            rightSection={scheme === colorScheme && <Check size={14} />}
            onClick={() => setColorScheme(scheme)}
          >
            {labels[scheme]}
          </Menu.Item>
        ))}
      </Menu.Dropdown>
    </Menu>
  );
}

function UserMenu() {
  const user = useUser();
  const signOut = useMutation({
    mutationFn: () => ok(api.DELETE("/api/v1/session")),
    onSuccess() {
      forgetDrafts();
      setSession(null);
    },
    onError: (error) => announce(`You are still signed in. ${error.message}`),
  });
  return (
    <Menu>
      <Menu.Target>
        <Button variant="subtle" c="var(--text)" px="xs" maw="12rem" rightSection={<ChevronDown size={14} />}>
          <span className="clipped">{user.name}</span>
        </Button>
      </Menu.Target>
      <Menu.Dropdown>
        <Menu.Label>Signed in as {user.role}</Menu.Label>
        <Menu.Item component={Link} to="/settings/account">
          Your account
        </Menu.Item>
        <Menu.Item onClick={() => signOut.mutate()}>Sign out</Menu.Item>
      </Menu.Dropdown>
    </Menu>
  );
}
