import json

import pytest
from playwright.sync_api import expect

from tests.support.console import PASSWORD
from tests.support.listener import Listener

# All that a viewer may press, apart from their own name and what is on their own settings pages.
FOR_VIEWERS = {
    *("Skip to the content", "Theme", "Clear the search", "Download", "Copy YAML"),
    *("Stream", "Object", "State", "Backfill", "Rows", "Rate", "Changes", "Dead letters", "Last change"),
    "Last equal",
}


@pytest.mark.slow
def test_a_viewer_sees_everything_but_no_control_that_they_cannot_use(console, rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    rig.run()
    refused = []
    page = console.sign_in("viewer").page
    page.on("response", lambda response: response.status == 403 and refused.append(response.url))
    pages = {
        f"/streams?q={rig.name}": "Complete",
        rig.path: "Latest events",
        f"{rig.path}/objects": "public.t",
        f"{rig.path}/objects/show?name=public.t": "INT64",
        f"{rig.path}/verifications": "Nothing has been verified yet",
        f"{rig.path}/settings": "Log position",
        f"/connections?q={rig.name}": "BigQuery",
        rig.source_path: "Stored, encrypted",
        "/settings/workers": "Fencing token",
    }
    for address, text in pages.items():
        page.goto(address)
        console.sees(text)
        console.settle()
        labels = page.get_by_role("button").evaluate_all("all => all.map(each => each.ariaLabel ?? each.innerText)")
        assert set(labels) - FOR_VIEWERS == {console.user}, address
        expect(page.locator("a[href*='/new/'], a[href*='/edit'], input[type=checkbox]")).to_have_count(0)
    expect(page.get_by_role("navigation", name="Settings").get_by_role("link")).to_have_text(
        ["Account", "Tokens", "Workers"]
    )
    for address, role in (
        ("/new/stream", "operator"),
        (f"{rig.source_path}/edit", "operator"),
        ("/settings/users", "admin"),
    ):
        page.goto(address)
        console.sees(f"This needs the role {role}")
    console.follow("Tokens")
    console.click("New token")
    expect(page.get_by_role("radio")).to_have_count(1)
    assert not refused

    rig.tailrace.call("PATCH", f"/users/{console.user}", {"role": "operator"})
    page.goto(rig.path)
    expect(console.button("Pause")).to_be_visible()


@pytest.mark.slow
def test_an_admin_manages_users_tokens_and_channels_and_the_audit_log_has_it(console, rig, cleanup):
    tailrace, webhook = rig.tailrace, cleanup.enter_context(Listener())
    console.sign_in("admin", at="/settings/users", name="an-admin")
    console.click("New user")
    console.fill({"Name": (name := f"a{rig.name}"), "First password": "short"})
    console.pick("Operator")
    console.click("Create user")
    expect(console.field("First password")).to_have_attribute("aria-invalid", "true")
    console.fill({"First password": PASSWORD})
    console.click("Create user")
    expect(console.row(name)).to_contain_text("Operator")
    console.click(f"Edit: {name}")
    console.field("Disabled").check()
    console.click("Save")
    expect(console.row(name)).to_contain_text("Disabled")
    console.click(f"Delete: {name}", "Delete user")
    expect(console.row(name)).to_have_count(0)

    console.follow("Tokens")
    console.click("New token")
    console.fill({"Name": name})
    console.click("Create token")
    console.sees("shown only this once")
    console.click("Copy token")
    expect(console.button("Copied")).to_be_visible()
    client = cleanup.enter_context(tailrace.client(token := console.clipboard()))
    assert client.get("/session").json()["role"] == "viewer"
    console.click("Done")
    console.lacks(token)
    console.click(f"Revoke: {name}", "Revoke token")
    expect(console.row(name)).to_have_count(0)
    assert client.get("/session").status_code == 401

    console.follow("Alert channels")
    console.click("New channel")
    console.fill({"Name": name, "URL": f"json://{webhook.address}", "Streams": rig.name})
    console.click("Create channel")
    expect(console.row(name)).to_be_visible()
    console.click(f"Send a test: {name}")
    console.sees(f"{name} took the test message.")
    assert json.loads(webhook.requests[0].body)["title"] == "[Tailrace] Test"
    console.click(f"Delete: {name}", "Delete channel")
    expect(console.row(name)).to_have_count(0)

    console.follow("Audit log")
    console.fill({"A user's whole name": console.user})
    console.sees(f"Deleted alert channel {name}.", f"Created user {name}.")
