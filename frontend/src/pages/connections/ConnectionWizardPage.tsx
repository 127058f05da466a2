import { useQuery } from "@tanstack/react-query";
import { useNavigate, useParams } from "react-router";
import { connectionQuery } from "../../api/queries";
import { announce } from "../../components/Dialog";
import { Page } from "../../components/layout";
import { connectionAddress } from "../../lib/addresses";
import { Found } from "../../shell/Fallback";
import { Catalogue } from "./Catalogue";
import { useStreamsUsing } from "./ConnectionPage";
import { ConnectionWizard } from "./ConnectionWizard";

export function NewConnectionPage() {
  const { step } = useParams();
  const navigate = useNavigate();
  return (
    <Page title="New connection" crumbs={[["Connections", "/connections"]]}>
      <Catalogue>
        {(known) => (
          <ConnectionWizard
            known={known}
            step={step}
            onStep={(next, replace) => navigate(`/new/connection/${next}`, { replace })}
            onCancel={() => navigate("/connections")}
            onDone={(name) => {
              announce(`Created connection ${name}.`);
              void navigate(connectionAddress(name));
            }}
          />
        )}
      </Catalogue>
    </Page>
  );
}

export function EditConnectionPage() {
  const { name = "", step } = useParams();
  const navigate = useNavigate();
  const connection = useQuery(connectionQuery(name));
  const users = useStreamsUsing(name);
  const address = connectionAddress(name);
  const started = users.data?.filter((stream) => stream.state !== "not_started").map((stream) => stream.name);
  return (
    <Found query={connection} back={["Connections", "/connections"]}>
      {(stored) => (
        <Page
          title={`Edit ${name}`}
          crumbs={[
            ["Connections", "/connections"],
            [name, address],
          ]}
        >
          <Catalogue>
            {(known) => (
              <ConnectionWizard
                key={name}
                known={known}
                stored={stored}
                started={started}
                step={step}
                onStep={(next, replace) => navigate(`${address}/edit/${next}`, { replace })}
                onCancel={() => navigate(address)}
                onDone={() => {
                  announce(`Saved connection ${name}.`);
                  void navigate(address);
                }}
              />
            )}
          </Catalogue>
        </Page>
      )}
    </Found>
  );
}
