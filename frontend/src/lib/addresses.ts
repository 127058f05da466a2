import { useSearchParams } from "react-router";

export const streamAddress = (stream: string) => `/streams/${encodeURIComponent(stream)}`;
export const lettersAddress = (stream: string) => `${streamAddress(stream)}/dead-letters`;
export const verificationsAddress = (stream: string, id?: number) =>
  `${streamAddress(stream)}/verifications${id ? `/${id}` : ""}`;
export const approvalsAddress = (stream?: string) => `${stream ? streamAddress(stream) : "/alerts"}/approvals`;
export const connectionAddress = (name: string) => `/connections/${encodeURIComponent(name)}`;
/** A table's name can hold slashes, dots and percent signs, which proxies and routers would rewrite in a path. */
export const objectAddress = (stream: string, name: string) =>
  `${streamAddress(stream)}/objects/show?${new URLSearchParams({ name })}`;

/** A list's search, filters and page, kept in its address. Any change but of the page goes back to the first. */
export function useListAddress<Key extends string>(defaults: Record<Key, string>) {
  const [search, setSearch] = useSearchParams();
  const values = { ...defaults, page: "1", ...Object.fromEntries(search) };
  function change(changes: Partial<Record<Key | "page", string>>) {
    const usual: Record<string, string> = { ...defaults, page: "1" };
    const next = Object.entries({ ...values, page: "1", ...changes }) as [string, string][];
    setSearch(
      next.filter(([key, value]) => value !== usual[key]),
      { replace: true },
    );
  }
  return [values, change] as const;
}
