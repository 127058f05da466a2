"""Sessions, tokens, users and the audit log."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.waiting import eventually


def log_in(client, name, password=None):
    return client.post("/session", json={"name": name, "password": password or f"password-{name}"})


def token_of(session, **fields):
    return session.post("/tokens", json={"name": "script", **fields}).raise_for_status().json()


def who(tailrace, token):
    with tailrace.client(token["token"]) as client:
        return client.get("/session").json().get("role")


def test_a_change_made_with_a_session_needs_its_csrf_token(sign_in, source):
    session, other = sign_in("operator"), sign_in()
    proof = session.headers.pop("X-CSRF-Token")
    assert session.get("/session").json()["csrf_token"] == proof
    for headers in ({}, {"X-CSRF-Token": other.headers["X-CSRF-Token"]}):
        assert session.post("/connections", json=source, headers=headers).json()["code"] == "csrf_token_wrong"
    assert session.post("/connections", json=source, headers={"X-CSRF-Token": proof}).status_code == 201


def test_another_site_cannot_sign_a_browser_in(sign_in, browser, name):
    sign_in()
    body = f'{{"name": "{name}", "password": "password-{name}"}}'
    for headers in (
        {"Content-Type": "text/plain"},
        {"Content-Type": "application/json", "Sec-Fetch-Site": "cross-site"},
    ):
        response = browser().post("/session", content=body, headers=headers)
        assert (response.is_client_error, "set-cookie" in response.headers) == (True, False)


def test_the_cookie_is_kept_from_scripts_and_ends_at_sign_out(sign_in, browser, name):
    session = sign_in()
    (client := browser()).headers["X-Forwarded-Proto"] = "https"
    attributes = log_in(client, name.upper(), f"password-{name}").headers["set-cookie"].lower().split("; ")
    assert {"httponly", "samesite=lax", "secure"} <= set(attributes)
    cookie = {"Cookie": f"tailrace_session={session.cookies['tailrace_session']}"}
    assert browser().get("/session", headers=cookie).json()["name"] == name
    session.delete("/session")
    assert browser().get("/session", headers=cookie).status_code == 401


def test_guessing_is_throttled_even_side_by_side_and_locks_nobody_else_out(tailrace, sign_in, browser, name):
    sign_in()
    guesser = browser()
    with ThreadPoolExecutor(8) as pool:
        statuses = sorted(pool.map(lambda guess: log_in(guesser, name, f"guess-{guess}").status_code, range(12)))
    assert statuses == [401] * 5 + [429] * 7
    refusal = log_in(guesser, name)
    assert (refusal.status_code, 0 < int(refusal.headers["Retry-After"]) <= 900) == (429, True)
    assert log_in(browser(), name).status_code == 201
    assert log_in(browser(), "nobody", "wrong").json() == log_in(browser(), name, "wrong").json()
    tailrace.call("PATCH", f"/users/{name}", {"password": "one that is new"})
    assert log_in(guesser, name, "one that is new").status_code == 201


def test_a_token_has_no_more_rights_than_its_user_has_now(tailrace, sign_in, name):
    session = sign_in("operator")
    assert session.post("/tokens", json={"name": "t", "role": "admin"}).status_code == 403
    full, lesser = token_of(session), token_of(session, role="viewer")
    assert (who(tailrace, full), who(tailrace, lesser)) == ("operator", "viewer")
    with tailrace.client(lesser["token"]) as client:
        assert client.post("/tokens", json={"name": "t", "role": "operator"}).status_code == 403
        assert client.delete(f"/tokens/{full['id']}").status_code == 404
    tailrace.call("PATCH", f"/users/{name}", {"role": "viewer"})
    assert who(tailrace, full) == session.get("/session").json()["role"] == "viewer"
    tailrace.call("PATCH", f"/users/{name}", {"disabled": True})
    assert (who(tailrace, full), session.get("/session").status_code, log_in(session, name).status_code) == (
        None,
        401,
        401,
    )
    tailrace.call("PATCH", f"/users/{name}", {"disabled": False})
    assert who(tailrace, full) == "viewer"
    tailrace.call("DELETE", f"/users/{name}")
    assert who(tailrace, full) is None


def test_a_token_is_shown_once_and_ends_when_it_is_revoked_or_expires(tailrace, sign_in):
    session = sign_in()
    others = tailrace.call("POST", "/tokens", {"name": "other"})
    token, lasting = token_of(session), token_of(session, expires_in_days=1)
    assert who(tailrace, token) == "viewer"
    listed = session.get("/tokens")
    assert [bool(each["last_used_at"]) for each in listed.json()["items"]] == [True, False]
    assert token["token"] not in listed.text
    assert session.delete(f"/tokens/{others['id']}").status_code == 404
    assert session.delete(f"/tokens/{token['id']}").status_code == 204
    assert who(tailrace, token) is None
    with tailrace.client(lasting["token"]) as client:
        assert token_of(client)["expires_at"] == lasting["expires_at"]
    brief = token_of(session, expires_in_days=0.5 / 86_400)
    eventually(lambda: who(tailrace, brief) is None, seconds=10)


def test_a_new_password_needs_the_old_one_and_ends_other_sessions(sign_in, browser, name):
    session, other = sign_in(), sign_in()
    change = {"current_password": f"password-{name}", "new_password": "caf\u00e9 and a long tail"}
    assert session.post("/session/password", json=change | {"current_password": "wrong"}).status_code == 401
    assert session.post("/session/password", json=change | {"new_password": "short"}).status_code == 422
    assert session.post("/session/password", json=change).status_code == 204
    assert (session.get("/session").status_code, other.get("/session").status_code) == (200, 401)
    assert log_in(browser(), name).status_code == 401
    assert log_in(browser(), name, "cafe\u0301 and a long tail").status_code == 201


def test_the_audit_log_has_changes_and_refusals_but_no_values(tailrace, sign_in, browser, source, name):
    session, path = sign_in("operator"), f"/connections/{source['name']}"
    log_in(browser(), name, "a wrong password")
    with tailrace.client(token_of(session)["token"]) as script:
        script.post("/connections", json=source)
        script.patch(path, json={"username": "someone-else", "password": "a new secret"})
        script.patch(path, json={"port": 0})
        script.post("/apply", json={"connections": [source]}, params={"dry_run": True})
        script.get("/users")
    session.delete(path)
    entries = tailrace.items("/audit-log", actor=name, sort="at")
    assert [(each["action"], each["outcome"], each["token"]) for each in entries] == [
        ("sign_in", "done", None),
        ("sign_in", "denied", None),
        ("create_token", "done", None),
        ("create_connection", "done", "script"),
        ("change_connection", "done", "script"),
        ("apply_manifest", "done", "script"),
        ("list_users", "denied", "script"),
        ("delete_connection", "done", None),
    ]
    assert entries[4]["details"] == [f"Changed connection {source['name']}: username, password."]
    assert entries[-1]["address"] == session.headers["X-Forwarded-For"]
    assert tailrace.items("/audit-log", actor=name, since=entries[-1]["at"][:22] + "Z")[0] == entries[-1]


def test_no_password_token_or_cookie_is_stored_or_logged(tailrace, sign_in, browser, name, stored_bytes):
    session = sign_in()
    log_in(browser(), "typed-in-the-wrong-box", "wrong")
    secrets = (
        f"password-{name}",
        token_of(session)["token"],
        session.cookies["tailrace_session"],
        "typed-in-the-wrong",
    )
    stored = stored_bytes()
    assert name.encode() in stored
    assert not [secret for secret in secrets if secret.encode() in stored]


def test_a_sign_in_link_works_once_and_ends_with_the_next_link_or_the_password(tailrace, sign_in, browser, name):
    sign_in("operator")

    def new_link():
        return {"secret": tailrace.call("POST", f"/users/{name}/sign-in-link")["url"].partition("/sign-in#")[2]}

    replaced, link, client = new_link(), new_link(), browser()
    assert [client.post("/session/link", json=each).status_code for each in (replaced, link, link)] == [401, 201, 401]
    assert client.get("/session").json()["name"] == name
    for change in ({"password": "another long password"}, {"disabled": True}):
        link = new_link()
        tailrace.call("PATCH", f"/users/{name}", change)
        assert browser().post("/session/link", json=link).json()["code"] == "sign_in_link_invalid"
    assert tailrace.refusal("POST", f"/users/{name}/sign-in-link")["code"] == "user_disabled"
