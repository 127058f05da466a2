import pytest
from playwright.sync_api import expect

from tests.support.many_tables import create_tables, wait_until_flowing


@pytest.mark.timeout(1800)
@pytest.mark.slow
def test_the_tree_and_the_objects_tab_hold_only_the_rows_in_view(console, rig, full_size):
    count, most_rows = (10_000, 200) if full_size else (60, 40)
    create_tables(rig.db, count)
    rig.create(backfill={"auto": False}, include=["public.table_0"])
    page = console.sign_in(at=f"{rig.path}/edit/tables").page
    nodes = page.get_by_role("treeitem")
    console.sees(f"1 of {count:,} tables selected")
    assert nodes.count() < most_rows
    page.get_by_role("tree").press("End")
    expect(console.node(f"table_{count - 1}")).to_be_in_viewport()
    assert nodes.count() < most_rows

    # Every table by its own name, which is the longest selection that there is.
    console.fill({"Search tables and columns": "table_"})
    console.field("All that match").click()
    console.click("Review")
    expect(page.get_by_text(f"Ready to copy {count:,} tables.")).to_be_visible(timeout=300_000)
    console.click("Save changes")
    console.sees("This stream has not been started")
    assert len(rig.stream()["include"]) == count
    rig.post("start", force=True)
    wait_until_flowing(rig.tailrace, rig.path)

    page.goto(f"{rig.path}/objects")
    rows, names = page.get_by_role("row"), sorted(f"public.table_{number}" for number in range(count))
    console.sees(names[0])
    for index in (count // 2, count - 1):
        assert rows.count() < most_rows
        page.get_by_role("table").evaluate("(table, top) => table.parentElement.scrollTo({top})", index * 52)
        expect(page.locator(f"tr[aria-rowindex='{index + 2}']").get_by_role("link")).to_have_text(names[index])
    assert rows.count() < most_rows
    console.fill({"Search objects": f"_{count - 1}"})
    expect(page.get_by_role("table").get_by_role("link")).to_have_text([f"public.table_{count - 1}"])
