import type { Role } from "../../api/types";
import { Cards } from "../../components/Wizard";
import { words } from "../../lib/format";
import { rolesUpTo } from "../../shell/session";

export const RIGHTS: Record<Role, string> = {
  viewer: "Sees settings and state, but no rows or secrets.",
  operator: "Also creates, changes and runs connections and streams.",
  admin: "Also manages users and alert channels, and reads the audit log.",
};

export function RolePicker(props: { highest: Role; value: Role; onChange: (role: Role) => void }) {
  const cards = rolesUpTo(props.highest).map((role) => ({
    value: role,
    title: words(role),
    description: RIGHTS[role],
  }));
  return (
    <Cards
      label="Role"
      showLabel
      wide
      cards={cards}
      value={props.value}
      onChange={(role) => props.onChange(role as Role)}
    />
  );
}
