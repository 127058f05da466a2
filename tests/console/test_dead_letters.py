import pytest
from playwright.sync_api import expect

POISON = "<img src=x onerror=alert(1)> poison"


@pytest.mark.slow
def test_dead_letters_are_seen_inspected_retried_and_discarded(console, new_console, rig):
    rig.sql("CREATE TABLE notes (id int PRIMARY KEY, body text); CREATE TABLE days (day date PRIMARY KEY)")
    rig.run()
    page = console.sign_in(at=f"{rig.path}/objects").page
    rig.faults(reject_rows_containing="poison")
    rig.sql("INSERT INTO notes VALUES (1, 'fine'), (2, %s)", [POISON])
    rig.sql("INSERT INTO days VALUES ('infinity'), ('-infinity')")
    expect(console.row("public.notes")).to_contain_text("Incomplete")
    console.follow("Dead letters 3")
    console.click("Inspect id = 2")
    console.sees(POISON)
    page.keyboard.press("Escape")
    expect(console.button("Inspect id = 2")).to_be_focused()
    assert not console.violations()

    viewer = new_console(rig.tailrace).sign_in("viewer", at=f"/streams?q={rig.name}")
    viewer.follow("3 dead letters")
    viewer.sees("id = 2")
    expect(viewer.page.get_by_role("region", name="Dead letters").get_by_role("button")).to_have_count(0)

    rig.faults()
    console.click("Retry id = 2")
    console.lacks("id = 2")
    assert rig.query("SELECT body FROM {dataset}.notes WHERE id = 2") == [(POISON,)]

    console.follow("public.days")
    console.sees("day = infinity")
    console.click("Discard all", "Discard 2 dead letters")
    console.sees("Dead letters of it were discarded")
    assert rig.object("days")["dead_letters"] == 0
