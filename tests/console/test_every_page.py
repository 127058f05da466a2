"""A walk through every page, on an install with one of each kind of thing. `make screenshots` keeps pictures of it."""

import re

import pytest
from playwright.sync_api import expect

from tailrace.demo.postgresql_shop import PostgresShop
from tailrace.sandbox.ports import free_port
from tests.support.console import PASSWORD, drop_slot
from tests.support.drift import plant
from tests.support.waiting import eventually

DESKTOP, TABLET = {"width": 1360, "height": 860}, {"width": 768, "height": 1024}
SCHEMES = ("dark", "light")
ODD_TABLES = """
    CREATE TABLE page_views (path text, at timestamptz);
    CREATE TABLE coupons (code text PRIMARY KEY, percent int);
    INSERT INTO coupons VALUES ('WELCOME', 10)
"""
SMALL_TABLES = """
    CREATE TABLE notes (id int PRIMARY KEY, body text); INSERT INTO notes VALUES (1, 'a'), (2, 'b'), (3, 'c');
    CREATE TABLE prices (id int PRIMARY KEY); INSERT INTO prices VALUES (1), (2);
    CREATE TABLE days (day date PRIMARY KEY);
    CREATE TABLE visits (path text); ALTER TABLE visits REPLICA IDENTITY FULL; ANALYZE
"""


class Inspector:
    def __init__(self, console, folder, is_thorough):
        self._console, self._folder, self.is_thorough = console, folder, is_thorough
        self.faults, self._count = [], 0

    def __call__(self, name, *texts):
        """Checks the page as it stands: if thorough, in both themes and at both widths. Otherwise they take turns."""
        console, page = self._console, self._console.page
        console.sees(*texts)
        console.settle()
        self._count += 1
        for scheme in SCHEMES if self.is_thorough else [SCHEMES[self._count % 2]]:
            self._switch_to(scheme)
            self.faults += [f"{name}, {scheme}: {fault}" for fault in console.violations()]
            self._picture(name, scheme)
        if self.is_thorough or self._count % 3 == 0:
            page.set_viewport_size(TABLET)
            eventually(lambda: page.evaluate("document.documentElement.scrollWidth") <= TABLET["width"])
            self._picture(name, "tablet")
            page.set_viewport_size(DESKTOP)

    def if_thorough(self, name, *texts):
        if self.is_thorough:
            self(name, *texts)

    def _switch_to(self, scheme):
        self._console.page.emulate_media(color_scheme=scheme)
        self._console.page.locator(f"html[data-mantine-color-scheme={scheme}]").wait_for(state="attached")
        background = {"light": "rgb(245, 247, 249)", "dark": "rgb(14, 19, 25)"}[scheme]
        expect(self._console.page.locator("body")).to_have_css("background-color", background)

    def _picture(self, name, kind):
        if self._folder:
            page, path = self._console.page, self._folder / f"{self._count:02}-{name}-{kind}.png"
            page.evaluate("scrollTo(0, 0)")
            page.screenshot(path=path, full_page=not page.get_by_role("dialog").count(), animations="disabled")


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_every_page_passes_axe_in_both_themes_and_fits_a_tablet(new_rig, own_tailrace, new_console, request, full_size):
    tailrace = own_tailrace(watch_seconds=2)
    console = new_console(tailrace)
    inspect = Inspector(console, request.config.getoption("--screenshots"), is_thorough=full_size)
    walk_empty_install(console, inspect)
    rig = new_rig(tailrace=tailrace)
    for end in ("source", "destination"):
        tailrace.call("DELETE", f"/connections/{rig.name}-{end}")
    place = {"host": "127.0.0.1", "port": rig.server.port, "database": rig.name}
    shop = PostgresShop({**place, "username": rig.name, "password": rig.password})
    shop.stock(30_000)
    rig.sql(ODD_TABLES)
    walk_wizards(console, inspect, rig)
    with shop.traffic():
        walk_stream(console, inspect, rig)
    if full_size:
        walk_healing(console, inspect, new_rig(tailrace=tailrace))
    walk_settings(console, inspect)
    assert not inspect.faults, "\n".join(inspect.faults)


def walk_empty_install(console, inspect):
    console.page.goto("/")
    inspect("setup", "Set-up link")
    [link] = re.findall(r"http\S+/setup#\S+", console.tailrace.log_path.read_text())
    console.fill({"Set-up link": link, "Name": "admin", "Password": PASSWORD, "Password again": PASSWORD})
    console.click("Create the admin")
    inspect("no-streams", "No streams yet")
    console.follow("Connections")
    inspect("no-connections", "No connections yet")


def walk_wizards(console, inspect, rig):
    console.follow("New connection")
    inspect("connection-type", "Or paste a URL")
    console.fill({"Connection URL": f"postgresql://{rig.name}:{rig.password}@127.0.0.1:{rig.server.port}/{rig.name}"})
    console.click("Fill in", "Show certificates")
    console.fill({"Name": "shop"})
    console.pick("SSH tunnel")
    inspect("connection-details", "Bastion's host")
    console.pick("Direct")
    rig.admin.execute(f"ALTER ROLE {rig.name} NOREPLICATION")
    console.click("Next")
    inspect("connection-test", "may not read the log")
    rig.admin.execute(f"ALTER ROLE {rig.name} REPLICATION")
    console.click("Test again", "Create connection")
    inspect("connection", "No stream uses it yet")

    console.follow("New stream from shop")
    inspect("stream-source", "The connection works")
    console.click("Next")
    console.field("All tables").check()
    console.tick("customers", "toggle")
    console.tick("email")
    inspect("stream-tables", "1 column left out")
    console.click("Names, types, masks and more", "Key and order", "Partitioning and cost")
    inspect("stream-table-settings", "Sequence column")
    console.click("Done")
    console.click("Next", "New destination")
    console.pick("BigQuery")
    console.click("Next")
    console.pick("Local BigQuery")
    emulator = rig.bigquery.emulator
    console.fill(
        {"Name": "warehouse", "Project ID": "local", "REST address": emulator["rest"], "gRPC address": emulator["grpc"]}
    )
    inspect("stream-new-destination")
    console.click("Next", "Create connection")
    console.sees("Where rows go")
    console.fill({"Dataset": "shop", "Table names": "{table}"})
    console.click("Existing tables")
    inspect("stream-destination", "local.shop.orders")
    console.click("Next")
    console.fill({"Most rows a second": 900, "Reads at once": 3})
    console.click("Changes to tables")
    console.pick("Park it")
    console.click("What needs approval")
    inspect("stream-backfill")
    console.click("Next")
    inspect("stream-review", "Ready to copy 6 tables")
    console.click("Create")
    inspect("stream-not-started", "This stream has not been started")


def walk_stream(console, inspect, rig):
    tailrace, rig.path = console.tailrace, "/streams/shop-to-warehouse"
    console.click("Start")
    inspect("stream-start", "Skip the backfill")
    console.click("Validate and start")
    console.sees("public.coupons")
    rig.until_backfill("coupons", "completed")
    rows = 9000 if inspect.is_thorough else 0
    eventually(
        lambda: rig.object("customers")["backfill"], lambda now: now["eta_seconds"] and now["rows_done"] > rows, 120
    )
    inspect("objects", "Active")
    console.follow("public.customers")
    console.click("Preview rows")
    inspect("object", "newsletter")

    if not inspect.is_thorough:
        rig.post("backfill/stop")
    rig.sql("ALTER TABLE coupons ADD note text")
    unreachable = {"host": "127.0.0.1", "port": free_port(), "database": "billing", "username": "tailrace"}
    tailrace.call("POST", "/connections", {"name": "billing", "type": "postgresql", **unreachable})
    ends = {"source": "billing", "destination": "warehouse", "target": {"dataset": "billing"}}
    tailrace.call("POST", "/streams", {"name": "billing-to-warehouse", **ends})
    tailrace.call("POST", "/streams/billing-to-warehouse/start", force=True)
    console.follow("shop-to-warehouse")
    inspect("stream", "Open the object", "Commit to write")
    console.follow("Open the object")
    inspect("object-parked", "Parked")
    console.page.goto(f"{rig.path}/events")
    inspect("events", "Object parked")
    console.page.goto(f"{rig.path}/settings")
    inspect("stream-settings", "public.customers.email")
    console.click("Delete")
    inspect("stream-delete", "lost for good")
    console.click("Cancel")
    console.follow("Edit")
    console.tick("page_views")
    console.click("Review")
    inspect("stream-edit-review", "No longer copied")
    console.click("Discard", "Discard all steps")
    console.follow("Streams")
    inspect("streams", "1 object", "Failing")
    console.follow("billing-to-warehouse")
    inspect("stream-failing", "keeps trying")
    console.follow(re.compile("^Alerts"))
    inspect("alerts", "Objects stopped")
    console.follow("Connections")
    inspect("connections", "warehouse")


def walk_healing(console, inspect, rig):
    """On a small stream of its own, which nothing else writes to."""
    page = console.page
    rig.sql(SMALL_TABLES)
    rig.run(approvals={"table_bytes": 0})
    plant(rig, "notes", upserts=[{"id": 1, "body": "wrong"}, {"id": 99, "body": "extra"}], deletes=[{"id": 2}])
    rig.sql("INSERT INTO days VALUES ('infinity'); ALTER TABLE prices ADD currency text DEFAULT 'EUR'")
    page.goto(f"{rig.path}/objects")
    console.click("Verify all objects")
    inspect.if_thorough("verify", "Repair what differs")
    console.click("Verify")
    inspect("verifications", "1 missing", "Skipped.", "waits for approval")
    console.row("public.notes").get_by_role("link").first.click()
    inspect("verification", "id = 99")
    console.follow("Dead letters 1")
    inspect("dead-letters", "day = infinity")
    page.goto("/alerts/approvals")
    inspect("approvals", "That calls for a backfill")
    page.goto(f"{rig.path}/schema-history")
    inspect.if_thorough("schema-history", "Column added")
    console.click("Recover")
    inspect("recover-healthy", "There is no gap")
    console.click("Cancel")
    if inspect.is_thorough:
        walk_healing_further(console, inspect, rig)


def walk_healing_further(console, inspect, rig):
    page = console.page
    console.follow("Dead letters 1")
    console.click("Inspect day = infinity")
    inspect("dead-letter")
    page.goto(f"{rig.path}/objects")
    inspect("objects-troubled", "Differs", "Waits for approval")
    console.follow("public.prices")
    inspect("object-waiting", "waits for approval")
    console.click("Decline the backfill of public.prices")
    inspect("approval-decline")
    console.click("Decline backfill", "Rebuild")
    inspect("object-rebuild", "becomes a view")
    console.click("Rebuild table")
    inspect("object-rebuilt", "now has the rebuilt rows", "By admin")
    console.click("Backfill again")
    inspect("object-backfill", "Only rows where")
    page.goto(f"{rig.path}/objects/show?name=public.visits")
    console.click("Pause")
    inspect("object-pause", "Its history will lack")
    console.field("I accept the gap in its history").check()
    console.click("Pause object")
    inspect("object-paused", "Resuming it backfills")
    page.goto(rig.path)
    with rig.paused():
        inspect("stream-paused", "when that was last measured", "Show the differences", "Show the paused objects")
        drop_slot(rig)
    inspect("stream-gap", "Recover the stream")
    console.click("Recover the stream")
    console.field("Backfill every object").uncheck()
    inspect("recover", "the copy stays wrong")
    console.field("Backfill every object").check()
    console.click("Recover and backfill")
    inspect("recovered", "The stream has recovered.")
    console.click("Done")


def walk_settings(console, inspect):
    tailrace = console.tailrace
    tailrace.call("POST", "/users", {"name": "analytics", "password": PASSWORD})
    tailrace.call("POST", "/tokens", {"name": "prometheus", "role": "viewer", "expires_in_days": 90})
    tailrace.call("POST", "/alert-channels", {"name": "on-call", "url": f"json://127.0.0.1:{free_port()}"})
    console.follow("Settings")
    inspect("account", "Current password")
    pages = {"Users": "analytics", "Tokens": "prometheus", "Alert channels": "on-call", "Workers": "Fencing token"}
    for tab, text in (pages | {"Audit log": "Create token"}).items():
        console.follow(tab)
        inspect(tab.lower().replace(" ", "-"), text)
        if button := {"Users": "New user", "Tokens": "New token", "Alert channels": "New channel"}.get(tab):
            console.click(button)
            inspect(button.lower().replace(" ", "-"), "Cancel")
            console.click("Cancel")
    console.page.goto("/nowhere")
    inspect("not-found", "Nothing has this address")
    console.click("admin")
    console.page.get_by_role("menuitem", name="Sign out").click()
    inspect("sign-in", "Forgotten your password?")
