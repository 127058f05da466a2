import pytest
import yaml
from playwright.sync_api import expect

TABLES = """
    CREATE TABLE people (id int PRIMARY KEY, email text, phone text, region text, born date);
    INSERT INTO people VALUES (1, 'a@example.com', '1', 'eu', '1990-01-01'), (2, 'b@example.com', '2', 'us', NULL);
    CREATE TABLE orders (id int PRIMARY KEY, total int); INSERT INTO orders VALUES (1, 5); ANALYZE
"""


@pytest.mark.slow
def test_defaults_masks_a_filter_and_overrides_end_in_the_right_rows_and_outlast_an_edit(console, rig):
    rig.sql(TABLES)
    destination = f"/connections/{rig.name}-destination"
    page = console.sign_in(at=f"{destination}/edit").page
    console.click("Show masks and universe", "Show defaults for streams", "Requests", "Columns and encryption")
    console.fill({"Mask key": "a key of sixteen characters", "Dataset": rig.name, "Request bytes": "1MiB"})
    console.field("Descriptions").select_option("No")
    console.click("Next", "Save connection")
    console.sees("Default: Dataset")
    stored = rig.tailrace.call("GET", destination)
    defaults = {name: value for name, value in stored["defaults"].items() if value is not None}
    assert defaults == {"dataset": rig.name, "request_bytes": 1 << 20, "descriptions": False}

    page.goto(f"/new/stream?source={rig.name}-source&destination={rig.name}-destination")
    console.click("Next")
    console.field("All tables").check()
    console.node("people").click()
    console.fill({"Row filter": "region = eu"})
    console.click("Names, types, masks and more", "Key and order")
    console.field("Key").click()
    page.get_by_role("listbox").get_by_role("option", name="id", exact=True).click()
    console.fill({"New name of id": "person_id", "Type of born": "STRING"})
    console.field("Mask of email").select_option("Hash")
    console.field("Mask of phone").select_option("Constant")
    console.fill({"Constant of phone": "<b>"})
    console.click("Where rows go")
    console.fill({"Table names": "europeans"})
    console.click("Done")
    console.click("Next")

    expect(console.field("Dataset")).to_have_value(rig.name)
    console.sees(f"{rig.name}.europeans", "Request bytes: 1MiB")
    console.click("Columns and encryption")
    console.field("Metadata column").uncheck()
    console.click("Columns and encryption", "Partitioning and cost", "Existing tables")
    console.pick("Append")
    expect(console.field("Metadata column")).to_have_attribute("aria-invalid", "true")
    console.field("Cluster by nothing").check()
    console.field("Existing rows").select_option("Drop")
    console.pick("Merge")
    console.click("Review")

    console.click("Open the settings of public.people")
    console.sees("Compares two columns")
    expect(console.field("Row filter")).to_be_focused()
    console.fill({"Row filter": "region = 'eu'"})
    console.click("Done", "Review")
    console.fill({"Stream's name": rig.name})
    console.sees("Ready to copy 2 tables.", "will lose all their rows", "Estimated cost a day", "BigQuery reads all")
    console.click("Create and start")
    console.follow("Objects 2")
    rig.wait()
    [(person, email, *rest)] = rig.query("SELECT person_id, email, phone, born FROM {dataset}.europeans")
    assert (person, rest, "@" in email) == (1, ["<b>", "1990-01-01"], False)
    stream = rig.stream()
    chosen = {"request_bytes": 1 << 20, "descriptions": False, "metadata_column": False, "cluster_by": []}
    assert chosen.items() <= stream["target"].items()
    people = stream["tables"]["public.people"]
    assert (people["key"], people["target"]) == (["person_id"], {"table": "europeans"})
    console.follow("public.people")
    expect(console.row("email")).to_contain_text("Hashed")
    console.sees("Merge mode")

    rig.tailrace.call(
        "PATCH", destination, {"defaults": {"location": "EU", "partition": {"by": "day", "column": "at"}}}
    )
    page.goto(f"{rig.path}/settings")
    console.click("Copy YAML")
    [copied] = yaml.safe_load(console.clipboard())["streams"]
    assert rig.tailrace.call("POST", "/drafts/validate-stream", copied)["change"]["differences"] == []
    page.goto(f"{rig.path}/edit/tables?table=public.people")
    console.sees("This table is being copied.")
    console.field("Mask of email").select_option("Nullify")
    console.click("Done", "Destination", "Partitioning and cost")
    expect(console.field("Dataset")).to_be_disabled()
    console.field("Cluster by nothing").uncheck()
    console.fill({"Max staleness seconds": 60})
    console.click("Review")
    changes = page.get_by_role("table", name="What changes").locator("code")
    expect(changes).to_have_text(
        ["target.max_staleness_seconds", "tables.public.people.columns.email.mask", "target.cluster_by"]
    )
    console.sees("Copied again: public.people.", "take effect when a table is rebuilt")
