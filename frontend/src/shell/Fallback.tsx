import { Button } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import { MapPinOff } from "lucide-react";
import { Component, type ReactNode } from "react";
import { Link } from "react-router";
import { Loaded } from "../components/Loaded";
import { Empty, Page, Panel } from "../components/layout";
import { Notice } from "../components/Notice";

interface Props {
  resetOn: string;
  children: ReactNode;
}

/** In place of a page that cannot be drawn. Mostly, its code could not be fetched: the server is away, or upgraded. */
export class Fallback extends Component<Props, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  componentDidUpdate(before: Props) {
    if (this.state.error && before.resetOn !== this.props.resetOn) this.setState({ error: undefined });
  }

  render() {
    if (!this.state.error) return this.props.children;
    const reload = (
      <Button variant="default" size="xs" onClick={() => location.reload()}>
        Reload
      </Button>
    );
    return (
      <Notice tone="bad" title="This page could not be shown." actions={reload}>
        <p>{this.state.error.message}</p>
      </Notice>
    );
  }
}

export function NotFound({ what = "Nothing has this address.", back = ["Streams", "/streams"] }) {
  const action = (
    <Button component={Link} to={back[1] as string} variant="default">
      Go to {back[0]}
    </Button>
  );
  return (
    <Page title="Not found">
      <Panel>
        <Empty icon={MapPinOff} title={what} action={action}>
          It may have been deleted, or its name mistyped.
        </Empty>
      </Panel>
    </Page>
  );
}

/** For the one thing that a page is about. */
export function Found<Data>(props: {
  query: UseQueryResult<Data>;
  back: [label: string, address: string];
  children: (data: Data) => ReactNode;
}) {
  const { error } = props.query;
  if (error?.status === 404) return <NotFound what={error.message} back={props.back} />;
  return <Loaded query={props.query}>{props.children}</Loaded>;
}
