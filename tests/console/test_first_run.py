"""From an empty install to rows in BigQuery, and the ways in and out."""

import re

import httpx
from playwright.sync_api import expect

from tests.support.command import run_tailrace
from tests.support.console import PASSWORD

TABLES = """
    CREATE TABLE orders (id int PRIMARY KEY, total numeric(8, 2), card text);
    INSERT INTO orders SELECT n, n / 4.0, 'secret' FROM generate_series(1, 500) n;
    CREATE TABLE customers (id int PRIMARY KEY, name text); INSERT INTO customers VALUES (1, 'Ünal'), (2, NULL);
    CREATE TABLE "no" (id int PRIMARY KEY); CREATE TABLE "${HOME}" (id int PRIMARY KEY)
"""


def test_both_wizards_lead_from_an_empty_install_to_rows_in_bigquery(own_tailrace, new_rig, new_console, tmp_path):
    rig = new_rig(tailrace=(tailrace := own_tailrace()))
    for end in ("source", "destination"):
        tailrace.call("DELETE", f"/connections/{rig.name}-{end}")
    rig.sql(TABLES)
    page = (console := new_console(tailrace)).page

    page.goto(re.search(r"http\S+/setup#\S+", tailrace.log_path.read_text())[0])
    console.fill({"Name": "admin", "Password": PASSWORD, "Password again": f"{PASSWORD}!"})
    console.click("Create the admin")
    console.sees("The two differ.")
    console.fill({"Password again": PASSWORD})
    console.click("Create the admin")
    console.follow("Create your first stream")

    console.click("New source")
    url = f"postgres://{rig.name}:{rig.password}@127.0.0.1:{rig.server.port}/{rig.name}?pgbouncer=true"
    page.evaluate("text => navigator.clipboard.writeText(text)", f'export DATABASE_URL="{url}"')
    console.field("Connection URL").press("Control+v")
    console.sees("Not used: pgbouncer.")
    expect(console.field("Database")).to_have_value(rig.name)
    console.fill({"Name": "shop"})
    console.click("Next", "Create connection")
    console.sees("Prerequisites")
    assert rig.password not in page.content() + console.stored_in_browser()

    console.click("Next")
    console.field("All tables").check()
    for name in ("no", "${HOME}"):
        console.tick(name)
    console.tick("orders", "toggle")
    console.tick("card")
    console.sees("2 of 4 tables selected")
    console.click("Next", "New destination")
    console.pick("BigQuery")
    console.click("Next")
    console.pick("Local BigQuery")
    emulator = {"REST address": rig.bigquery.emulator["rest"], "gRPC address": rig.bigquery.emulator["grpc"]}
    console.fill({"Name": "warehouse", "Project ID": "local", **emulator})
    console.click("Next", "Create connection")
    console.sees("Where rows go")
    console.fill({"Dataset": rig.name})
    console.sees(f"local.{rig.name}.public_orders")
    console.click("Next", "Next")
    console.fill({"Stream's name": rig.name})
    console.sees("Ready to copy 2 tables.")
    with page.expect_download() as download:
        console.click("Download")
    assert tailrace.items("/streams") == []

    console.click("Create and start")
    expect(console.row("public.orders")).to_contain_text(re.compile("Completed500"))
    rig.sql("UPDATE orders SET total = 0 WHERE id <= 7")
    expect(console.row("public.orders").get_by_role("cell", name="7", exact=True)).to_be_visible()
    rig.assert_equal()
    assert {name: item["exclude_columns"] for name, item in rig.objects().items()} == {
        "public.customers": [],
        "public.orders": ["card"],
    }
    download.value.save_as(file := tmp_path / "stream.yaml")
    applied = run_tailrace("apply", "-f", file, "--json", TAILRACE_URL=tailrace.url, TAILRACE_TOKEN=tailrace.token)
    assert [change["action"] for change in applied.json()["changes"]] == ["none"]

    console.follow("public.customers")
    expect(console.row("integer")).to_contain_text("INT64")
    console.lacks("Ünal")
    console.click("Preview rows")
    console.sees("Ünal", "NULL")

    tailrace.stop()
    console.sees("What you see may be out of date", "Rows backfilled")
    tailrace.start()
    console.lacks("What you see may be out of date")
    rig.sql("DELETE FROM customers")
    expect(page.get_by_role("definition").filter(has_text="Latest:")).to_be_visible()


def test_signing_in_leads_back_to_the_page_that_was_asked_for_and_never_to_another_site(console):
    page, tailrace = console.page, console.tailrace
    console.sign_in("viewer", at="/settings/tokens?page=2")
    console.sees("API tokens")
    tailrace.call("PATCH", f"/users/{console.user}", {"password": f"new {PASSWORD}"})
    console.sees("Forgotten your password?")
    console.fill({"Name": console.user, "Password": PASSWORD})
    page.keyboard.press("Enter")
    console.sees("The name or the password is wrong.")
    console.fill({"Password": f"new {PASSWORD}"})
    page.keyboard.press("Enter")
    expect(page).to_have_url("/settings/tokens?page=2")

    for elsewhere in ("//127.0.0.1:1", "/\\127.0.0.1:1", "http://127.0.0.1:1"):
        page.goto(f"/sign-in?next={elsewhere}")
        expect(page).to_have_url("/streams")


def test_a_sign_in_link_works_once_and_leaves_the_address_bar(console, new_console):
    tailrace = console.tailrace
    tailrace.call("POST", "/users", {"name": (name := "linked"), "password": PASSWORD})
    link = tailrace.call("POST", f"/users/{name}/sign-in-link")["url"].replace("#", "?next=/settings/workers#")
    console.page.goto(link)
    expect(console.page).to_have_url("/settings/workers")
    (second := new_console(tailrace)).page.goto(link)
    second.sees("has expired or has been used")
    assert "#" not in second.page.url


def test_the_console_works_under_the_prefix_of_a_proxy(console, rig):
    rig.create()
    console.sign_in()

    def forward(route):
        path = httpx.URL(route.request.url).raw_path.decode()
        assert path.startswith("/data/tailrace/")
        route.continue_(url=rig.tailrace.url + path.removeprefix("/data/tailrace"))

    console.page.goto("about:blank")
    console.page.route("**/*", forward)
    console.page.goto(f"/data/tailrace{rig.path}/events")
    console.sees("The stream was created.")
    console.follow("Connections")
    expect(console.page).to_have_url("/data/tailrace/connections")
    console.sees("Where")
