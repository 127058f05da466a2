"""A stream's page, its Objects tab and an object's page."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.waiting import eventually

MARKUP = "<img src=x onerror=alert(1)>"


def numbered(name, rows):
    filled = f"INSERT INTO {name} SELECT generate_series(1, {rows}); ANALYZE {name};"
    return f"CREATE TABLE {name} (id int PRIMARY KEY, n int); {filled}"


@pytest.mark.slow
def test_a_backfill_is_stopped_and_goes_on_from_its_finished_chunks(console, rig):
    rig.sql(numbered("t", 1000))
    with rig.tailrace.holding("chunk_before_write", passes=3):
        rig.start(backfill={"chunk_rows": 100, "max_tasks": 1})
        rig.tailrace.reached("chunk_before_write")
        console.sign_in(at=f"{rig.path}/objects")
        expect(console.row("public.t")).to_contain_text(re.compile(r"Active30%300of ~1,000"))
        console.click("Stop backfill: public.t")
        console.sees("Finished chunks are kept")
        console.click("Stop backfill")
        expect(console.row("public.t")).to_contain_text("Stopped")
    eventually(lambda: all(lease["queue"] != "backfills" for lease in rig.leases()))
    finished = [chunk for chunk in rig.chunks("t") if chunk["state"] == "completed"]
    assert 3 <= len(finished) < 10

    console.follow("public.t")
    console.click("Start backfill", "Start backfill")
    console.sees("10 chunks done", "Its backfill goes on.")
    expect(console.page.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "100")
    assert rig.chunks("t")[: len(finished)] == finished
    rig.assert_equal()

    console.click("Backfill again")
    console.sees("A sweep then deletes")
    console.fill({"Only rows where": "nope = 1"})
    console.click("Start backfill")
    console.sees("has no column nope")
    console.fill({"Only rows where": "id <= 5"})
    console.click("Start backfill")
    console.sees("Its backfill copied 5 rows.")
    rig.assert_equal()


@pytest.mark.slow
def test_objects_are_searched_sorted_filtered_and_started_in_bulk(console, rig):
    rig.sql(numbered("a_1", 10) + numbered("a_2", 30) + numbered("b", 200))
    rig.run(backfill={"auto": False})
    rig.backfill("a_1")
    generation = rig.until_backfill("a_1", "completed") and rig.object("a_1")["generation"]
    names = console.sign_in(at=f"{rig.path}/objects").page.get_by_role("table").get_by_role("link")
    console.click("Rows")
    expect(names).to_have_text(["public.b", "public.a_2", "public.a_1"])
    console.fill({"Search objects": "A_"})
    console.page.reload()
    expect(names).to_have_text(["public.a_2", "public.a_1"])

    console.field("Select all 2").click()
    console.click("Start backfills")
    console.sees("Start the backfill of public.a_2?", "the rest of your selection (1)")
    console.click("Start backfill")
    expect(console.row("public.a_2")).to_contain_text("Completed")
    assert rig.object("a_1")["generation"] == generation
    console.click("Clear the search")
    rig.patch(backfill={"max_rows_per_second": 1})
    rig.backfill("b")
    expect(console.row("public.b")).to_contain_text("Active")
    console.field("Select all 3").click()
    expect(console.button("Start backfills")).to_be_disabled()
    console.click("Stop backfills", "Stop backfill")
    console.field("Show").select_option(label="Backfill stopped (1)")
    expect(names).to_have_text(["public.b"])


@pytest.mark.slow
def test_a_stream_is_paused_resumed_and_deleted_and_its_errors_come_with_their_fixes(console, rig):
    rig.sql(numbered("t", 10) + numbered("altered", 10))
    rig.run(policies={"on_schema_change": "park"})
    console.sign_in(at=rig.path)
    console.click("Pause")
    console.sees("A long pause can outlast that log, or fill its disk")
    console.click("Pause stream")
    console.sees("While it is paused", "when it was last measured")
    rig.sql("INSERT INTO t VALUES (11); ALTER TABLE altered ADD note text")
    console.click("Resume")
    expect(console.page.get_by_role("alert")).to_contain_text(re.compile("public.altered: .*Resume this object"))
    console.follow("Open the object")
    console.click("Resume", "Resume and backfill")
    console.sees("Flowing", "Column added")
    console.click("Remove from stream", "Remove from stream")
    expect(console.page.get_by_role("table").get_by_role("link")).to_have_text(["public.t"])
    rig.assert_equal()

    console.click("Delete")
    console.sees("The destination's tables stay")
    expect(console.button("Delete stream")).to_be_disabled()
    console.fill({f"Type {rig.name} to confirm": rig.name})
    console.click("Delete stream")
    console.sees(f"Deleted stream {rig.name}.")
    assert (rig.slot("slot_name"), rig.query("SELECT COUNT(*) FROM {dataset}.t")) == (None, [(11,)])
    console.page.goto(rig.path)
    console.sees(f"No stream is named {rig.name}.")


def test_markup_in_names_and_rows_stays_text_and_the_policy_would_stop_it_anyway(console, rig):
    slashes = "a/../b%2F?#/destination/columns"
    rig.sql(f'CREATE TABLE "{MARKUP}" ("{MARKUP}" text); CREATE TABLE "{slashes}" (id int PRIMARY KEY)')
    rig.sql(f"""INSERT INTO "{MARKUP}" VALUES ('<script>alert(2)</script>')""")
    rig.run()
    page = console.sign_in(at=f"{rig.path}/edit/tables").page
    console.tick(MARKUP, "toggle")
    expect(console.node(MARKUP)).to_have_count(2)
    console.click("Review")
    console.sees(f'ALTER TABLE public."{MARKUP}"')
    page.goto(f"{rig.path}/objects")
    console.follow(f'public."{slashes}"')
    expect(page.get_by_role("heading", level=1)).to_have_text(f'public."{slashes}"')
    page.go_back()
    console.follow(f"public.{MARKUP}")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"public.{MARKUP}")
    console.click("Preview rows")
    console.sees("<script>alert(2)</script>")
    expect(page.locator("main img, main script")).to_have_count(0)
    assert not console.complaints

    attempts = """markup => [
        () => { document.body.innerHTML = markup },
        () => { document.head.append(Object.assign(document.createElement("script"), {text: "alert(3)"})) },
    ].map(attempt => { try { attempt() } catch (error) { return error.name } })"""
    assert page.evaluate(attempts, MARKUP) == ["TypeError", "TypeError"]
    eventually(lambda: len(console.complaints) == 2)
    console.complaints.clear()
