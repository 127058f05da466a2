import { Button, PasswordInput, Stack, TextInput } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { type FormEvent, useEffect, useRef, useState } from "react";
import { Link, Navigate, useLocation, useNavigate, useSearchParams } from "react-router";
import { api, ok } from "../../api/client";
import { sessionQuery } from "../../api/queries";
import { Loaded, Loading } from "../../components/Loaded";
import { Panel } from "../../components/layout";
import { fieldErrors, Refusal } from "../../components/Problems";
import { NewPassword, useNewPassword } from "../../forms/NewPassword";
import { Door } from "../../shell/Shell";
import { setSession } from "../../shell/session";

const setupQuery = { queryKey: ["setup"], queryFn: () => ok(api.GET("/api/v1/setup")) };

function submitting(act: () => void) {
  return (event: FormEvent) => {
    event.preventDefault();
    act();
  };
}

export function SignInPage() {
  const session = useQuery(sessionQuery);
  const setup = useQuery(setupQuery);
  const { hash, search } = useLocation();
  const navigate = useNavigate();
  const asked = useSearchParams()[0].get("next") ?? "";
  // Anything else could lead to another site.
  const next = /^\/[a-z]/.test(asked) ? asked : "/streams";
  const [login, setLogin] = useState({ name: "", password: "" });
  const byPassword = useMutation({
    mutationFn: () => ok(api.POST("/api/v1/session", { body: { ...login, name: login.name.trim() } })),
    onSuccess: setSession,
  });
  const byLink = useMutation({
    mutationFn: (secret: string) => ok(api.POST("/api/v1/session/link", { body: { secret } })),
    onSuccess: setSession,
    onSettled: () => navigate({ search }, { replace: true }),
  });
  const tried = useRef("");
  useEffect(() => {
    if (hash && tried.current !== hash) byLink.mutate(hash.slice(1));
    tried.current = hash;
  }, [hash, byLink.mutate]);

  if (session.data && !hash) return <Navigate to={next} replace />;
  // Users can exist before an admin does, so one who asked for a page may be able to sign in.
  if (setup.data?.needed && !hash && !asked && byLink.isIdle) return <Navigate to="/setup" replace />;
  return (
    <Door title="Sign in">
      {hash ? (
        <Loading />
      ) : (
        <Panel>
          <Stack component="form" onSubmit={submitting(byPassword.mutate)}>
            <TextInput
              label="Name"
              autoComplete="username"
              autoCapitalize="none"
              autoFocus
              required
              withAsterisk={false}
              value={login.name}
              onChange={(event) => setLogin({ ...login, name: event.target.value })}
            />
            <PasswordInput
              label="Password"
              autoComplete="current-password"
              required
              withAsterisk={false}
              value={login.password}
              onChange={(event) => setLogin({ ...login, password: event.target.value })}
            />
            <Refusal error={byPassword.isIdle ? byLink.error : byPassword.error} />
            <Button type="submit" loading={byPassword.isPending}>
              Sign in
            </Button>
          </Stack>
        </Panel>
      )}
      {setup.data?.needed && (
        <p>
          There is no admin yet. <Link to="/setup">Set up the first</Link>.
        </p>
      )}
      <p className="quiet small">Forgotten your password? An admin can set a new one.</p>
    </Door>
  );
}

export function SetupPage() {
  const setup = useQuery(setupQuery);
  const { hash } = useLocation();
  const navigate = useNavigate();
  const [link, setLink] = useState("");
  const [name, setName] = useState("");
  const password = useNewPassword();
  const create = useMutation({
    mutationFn() {
      const secret = (hash || link).trim().replace(/^.*#/, "");
      return ok(api.POST("/api/v1/setup", { body: { secret, name: name.trim(), password: password.value } }));
    },
    onSuccess(session) {
      setSession(session);
      void navigate("/streams", { replace: true });
    },
  });
  if (setup.data?.needed === false) return <Navigate to="/sign-in" replace />;
  const errors = fieldErrors(create.error);
  return (
    <Door title="Set up the first admin">
      <Loaded query={setup}>
        {() => (
          <Panel>
            <Stack component="form" onSubmit={submitting(() => password.check() && create.mutate())}>
              {!hash && (
                <TextInput
                  label="Set-up link"
                  description="The server printed it on its standard output when it started."
                  placeholder="http://…/setup#…"
                  autoComplete="off"
                  autoFocus
                  required
                  withAsterisk={false}
                  value={link}
                  onChange={(event) => setLink(event.target.value)}
                />
              )}
              <TextInput
                label="Name"
                description="It may be an email address."
                autoComplete="username"
                autoCapitalize="none"
                autoFocus={Boolean(hash)}
                required
                withAsterisk={false}
                error={errors.name}
                value={name}
                onChange={(event) => setName(event.target.value)}
              />
              <NewPassword label="Password" password={password} error={errors.password} />
              {!errors.name && !errors.password && <Refusal error={create.error} />}
              <Button type="submit" loading={create.isPending}>
                Create the admin
              </Button>
            </Stack>
          </Panel>
        )}
      </Loaded>
      <p className="quiet small">
        Were you given a name and a password? <Link to="/sign-in?next=/streams">Sign in</Link>.
      </p>
    </Door>
  );
}
