import pytest
from playwright.sync_api import expect

TABLES = """
    CREATE SCHEMA sales; CREATE TABLE sales.orders (id int PRIMARY KEY, card text);
    CREATE TABLE orders (id int PRIMARY KEY, note text); CREATE TABLE items (id int PRIMARY KEY, email text);
    INSERT INTO orders VALUES (1, 'a'); INSERT INTO items VALUES (1, 'b'); INSERT INTO sales.orders VALUES (1, 'c')
"""


@pytest.mark.slow
def test_going_back_or_reloading_loses_nothing_and_a_collision_leads_to_its_step(console, rig):
    rig.sql(TABLES)
    page = console.sign_in(at="/new/stream/review").page
    console.click("Next")
    console.sees("Choose a source, or make one.")
    console.pick(f"{rig.name}-source")
    console.click("Next")
    console.field("All tables").check()
    console.fill({"Search tables and columns": "EMAI"})
    expect(page.get_by_role("treeitem")).to_have_count(3)
    console.tick("email")
    console.click("Next")
    console.pick(f"{rig.name}-destination")
    console.fill({"Dataset": "no good"})
    console.sees("Must be letters, digits, _ and {schema} only.")
    console.fill({"Dataset": rig.name, "Table names": "{table}"})
    console.sees("their rows would mix")
    console.click("Next")
    console.pick("Changes only")
    console.fill({"Reads at once": 2})

    page.reload()
    console.sees("This is your unsaved draft")
    page.go_back()
    expect(console.field("Table names")).to_have_value("{table}")
    page.go_forward()
    expect(console.field("Reads at once")).to_have_value("2")
    console.click("Next")
    console.sees("cannot run until")
    expect(console.button("Create and start")).to_be_disabled()
    console.click("Go to the destination step")
    console.fill({"Table names": ""})
    console.click("Review")
    rig.create(name=f"{rig.name}-taken")
    console.fill({"Stream's name": f"{rig.name}-taken"})
    console.sees("Another already has this name.")
    console.fill({"Stream's name": rig.name})
    console.sees("Ready to copy 3 tables.")
    console.click("Create")
    console.sees("This stream has not been started")
    stream = rig.stream()
    left_out = {name: table["exclude_columns"] for name, table in stream["tables"].items()}
    assert (stream["include"], left_out) == (["public.*", "sales.*"], {"public.items": ["email"]})
    assert (stream["backfill"]["auto"], stream["backfill"]["max_tasks"]) == (False, 2)
    page.goto("/new/stream/review")
    expect(page.get_by_role("button", name="Tables")).to_be_disabled()


@pytest.mark.slow
def test_a_running_stream_is_edited_under_writes_and_says_what_stops(console, rig):
    rig.sql(TABLES)
    rig.run(include=["public.*"], target={"dataset": rig.name}, alerts={"retained_log_bytes": 12_345})
    console.sign_in(at=rig.path)
    with rig.traffic("UPDATE orders SET note = random()", "UPDATE sales.orders SET card = random()"):
        console.follow("Edit")
        console.tick("items")
        console.sees("It will stop being copied.")
        console.tick("sales")
        console.click("Destination")
        expect(console.field("Dataset")).to_be_disabled()
        console.click("Backfill", "Review")
        console.sees("No longer copied: public.items.", "Newly copied: sales.orders.")
        expect(console.page.get_by_role("table", name="What changes").locator("code")).to_have_text(
            ["include", "exclude"]
        )
        console.click("Save, and stop copying those")
        console.follow("Objects 2")
        expect(console.row("sales.orders")).to_contain_text("Completed")
    assert list(rig.objects()) == ["public.orders", "sales.orders"]
    rig.assert_equal()


@pytest.mark.slow
def test_no_tick_lets_through_what_a_wildcard_or_a_column_exclusion_keeps_out(console, rig):
    rig.sql(f"{TABLES}; CREATE TABLE pii_ids (id int PRIMARY KEY)")
    rig.sql('CREATE TABLE sales.c (id int PRIMARY KEY, e text, "E" text)')
    rig.run(include=["public.*"], exclude=["public.pii_*"], target={"dataset": rig.name})
    console.sign_in(at=f"{rig.path}/edit/tables")
    expect(console.node("pii_ids")).to_contain_text("Excluded by public.pii_*")
    for name in ("pii_ids", "public", "public", "sales"):
        console.tick(name)
    console.node("c").click()
    for column in ("e", "E"):
        console.field("Columns to leave out").fill(column)
        console.page.keyboard.press("Enter")
    console.click("Review", "Save changes")
    console.sees("Latest events")
    rig.sql("CREATE TABLE pii_cards (id int PRIMARY KEY); CREATE TABLE newcomer (id int PRIMARY KEY)")
    rig.assert_equal()
    assert list(rig.objects()) == ["public.items", "public.newcomer", "public.orders", "sales.c", "sales.orders"]
    assert list(rig.object("sales.c")["columns"]) == ["id"]

    console.follow("Edit")
    expect(console.node("newcomer")).to_be_checked()
    for name in ("items", "newcomer"):
        console.tick(name)
    console.node("orders").first.locator("[data-part=tick]").click()
    expect(console.node("public")).to_have_attribute("aria-checked", "mixed")
    console.page.route("**/validate-stream", lambda route: route.abort())
    console.click("Review")
    console.sees("Tailrace cannot be reached.")
    expect(console.button("Save changes")).to_be_disabled()

    console.sign_in(at=f"{rig.path}/edit/tables")
    expect(console.node("newcomer")).to_be_checked()


def test_an_edit_does_not_undo_one_that_was_made_meanwhile(console, rig):
    rig.sql(TABLES)
    rig.create(include=["public.*"])
    console.sign_in(at=f"{rig.path}/edit/backfill")
    console.fill({"Reads at once": 2})
    rig.patch(exclude=["public.items"])
    console.click("Next", "Save changes")
    console.sees("has been changed since you began")
    assert (rig.stream()["exclude"], rig.stream()["backfill"]["max_tasks"]) == (["public.items"], 4)
    console.click("Start over from what it is now")
    console.sees("Ready to copy 1 table.")


@pytest.mark.slow
def test_a_stream_is_made_with_the_keyboard_alone(console, rig):
    rig.sql(TABLES)
    page = console.sign_in(at=f"/new/stream?source={rig.name}-source&destination={rig.name}-destination").page

    def tab_to(control):
        control.wait_for()
        for _ in range(40):
            if control.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {control}")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    console.sees("The connection works.")
    tab_to(console.button("Next"))
    press("Enter")
    tab_to(page.get_by_role("tree"))
    press("ArrowDown", "Space", "ArrowRight", "ArrowDown", "ArrowDown", "Space", "End", "Space")
    console.sees("2 of 3 tables selected")
    tab_to(console.button("Next"))
    press("Enter")
    tab_to(console.field("Dataset"))
    page.keyboard.type(rig.name)
    press("Enter")
    tab_to(page.get_by_role("radio", name="Existing rows, and changes"))
    press("ArrowRight", "ArrowRight", "Enter")
    tab_to(console.field("Stream's name"))
    page.keyboard.type(rig.name)
    console.sees("Ready to copy 2 tables.")
    tab_to(console.button("Create and start"))
    press("Enter")
    console.sees("Backfill only")
    rig.until_state("completed")
    assert (rig.stream()["include"], rig.object("items")["exclude_columns"]) == (
        ["public.items", "sales.orders"],
        ["email"],
    )

    tab_to(console.button("Delete"))
    press("Enter")
    expect(console.field(f"Type {rig.name} to confirm")).to_be_focused()
    press("Escape")
    expect(console.button("Delete")).to_be_focused()
