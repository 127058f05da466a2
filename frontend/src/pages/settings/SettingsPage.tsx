import { Outlet } from "react-router";
import { Page, Tab, Tabs } from "../../components/layout";
import { useCan } from "../../shell/session";

export function SettingsPage() {
  const isAdmin = useCan("admin");
  return (
    <Page title="Settings">
      <Tabs label="Settings">
        <Tab to="/settings/account">Account</Tab>
        {isAdmin && <Tab to="/settings/users">Users</Tab>}
        <Tab to="/settings/tokens">Tokens</Tab>
        {isAdmin && <Tab to="/settings/alert-channels">Alert channels</Tab>}
        <Tab to="/settings/workers">Workers</Tab>
        {isAdmin && <Tab to="/settings/audit-log">Audit log</Tab>}
      </Tabs>
      <Outlet />
    </Page>
  );
}
