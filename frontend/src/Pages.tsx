import { Navigate, Route, Routes } from "react-router";
import { AlertsPage } from "./pages/AlertsPage";
import { SetupPage, SignInPage } from "./pages/access/SignIn";
import { ApprovalsPage, ApprovalsTab } from "./pages/approvals/Approvals";
import { ConnectionPage } from "./pages/connections/ConnectionPage";
import { ConnectionsPage } from "./pages/connections/ConnectionsPage";
import { EditConnectionPage, NewConnectionPage } from "./pages/connections/ConnectionWizardPage";
import { DeadLettersTab } from "./pages/letters/DeadLetters";
import { ObjectPage } from "./pages/objects/ObjectPage";
import { ObjectsTab } from "./pages/objects/ObjectsTab";
import { Account } from "./pages/settings/Account";
import { AuditLog } from "./pages/settings/AuditLog";
import { Channels } from "./pages/settings/Channels";
import { SettingsPage } from "./pages/settings/SettingsPage";
import { Tokens } from "./pages/settings/Tokens";
import { Users } from "./pages/settings/Users";
import { Workers } from "./pages/settings/Workers";
import { EventsTab } from "./pages/streams/Events";
import { OverviewTab } from "./pages/streams/OverviewTab";
import { SchemaHistoryTab } from "./pages/streams/SchemaHistory";
import { SettingsTab } from "./pages/streams/SettingsTab";
import { StreamPage } from "./pages/streams/StreamPage";
import { StreamsPage } from "./pages/streams/StreamsPage";
import { VerificationPage } from "./pages/verifications/VerificationPage";
import { VerificationsTab } from "./pages/verifications/Verifications";
import { EditStreamPage, NewStreamPage } from "./pages/wizard/StreamWizard";
import { NotFound } from "./shell/Fallback";
import { Shell } from "./shell/Shell";
import { Needs } from "./shell/session";

/** The server must know the first part of each address: see api/console.py. */
export function Pages() {
  return (
    <Routes>
      <Route path="setup" element={<SetupPage />} />
      <Route path="sign-in" element={<SignInPage />} />
      <Route element={<Shell />}>
        <Route index element={<Navigate to="/streams" replace />} />
        <Route path="streams" element={<StreamsPage />} />
        <Route path="streams/:name" element={<StreamPage />}>
          <Route index element={<OverviewTab />} />
          <Route path="objects" element={<ObjectsTab />} />
          <Route path="verifications" element={<VerificationsTab />} />
          <Route path="verifications/:id" element={<VerificationPage />} />
          <Route path="approvals" element={<ApprovalsTab />} />
          <Route path="schema-history" element={<SchemaHistoryTab />} />
          <Route path="dead-letters" element={<DeadLettersTab />} />
          <Route path="events" element={<EventsTab />} />
          <Route path="settings" element={<SettingsTab />} />
        </Route>
        <Route path="streams/:name/objects/show" element={<ObjectPage />} />
        <Route path="connections" element={<ConnectionsPage />} />
        <Route path="connections/:name" element={<ConnectionPage />} />
        <Route element={<Needs least="operator" />}>
          <Route path="new/stream/:step?" element={<NewStreamPage />} />
          <Route path="new/connection/:step?" element={<NewConnectionPage />} />
          <Route path="streams/:name/edit/:step?" element={<EditStreamPage />} />
          <Route path="connections/:name/edit/:step?" element={<EditConnectionPage />} />
        </Route>
        <Route path="alerts" element={<AlertsPage />} />
        <Route path="alerts/approvals" element={<ApprovalsPage />} />
        <Route path="settings" element={<SettingsPage />}>
          <Route index element={<Navigate to="account" replace />} />
          <Route path="account" element={<Account />} />
          <Route path="tokens" element={<Tokens />} />
          <Route path="workers" element={<Workers />} />
          <Route element={<Needs least="admin" inPage />}>
            <Route path="users" element={<Users />} />
            <Route path="alert-channels" element={<Channels />} />
            <Route path="audit-log" element={<AuditLog />} />
          </Route>
        </Route>
        <Route path="*" element={<NotFound />} />
      </Route>
    </Routes>
  );
}
