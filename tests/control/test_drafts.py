"""Trying a connection or a stream before it is stored, and what a form needs for that."""

from tailrace.registry import CONNECTORS
from tests.support.listener import Listener


def draft_of(rig, **changes):
    server = {"host": "127.0.0.1", "port": rig.server.port, "database": rig.name, "username": rig.name}
    return {"name": f"{rig.name}-source", "type": "postgresql", **server, **changes}


def codes(report):
    return [problem["code"] for problem in report["problems"] if problem["severity"] == "error"]


def test_each_field_of_each_connector_has_one_place_in_its_form(tailrace):
    def check(form):
        names = {field["name"] for field in form["fields"]}
        for section in form["sections"]:
            assert {name for part in (section, *section["options"]) for name in part["fields"]} <= names
        for field in form["fields"]:
            assert not field["group"] or check(field["group"])
        return names

    schemas = tailrace.http.get("/openapi.json").json()["components"]["schemas"]
    postgresql, *others = tailrace.items("/connection-types")
    for kind in (postgresql, *others):
        name = CONNECTORS[kind["type"]].config.__name__.removesuffix("Config")
        fields = schemas[f"{name}Connection"]["properties"].keys()
        assert check(kind["form"]) == fields - {"name", "type", "secrets_from_url"}
        assert check(kind["stream_form"])
    key = next(field for field in postgresql["form"]["fields"] if field["name"] == "ssl_client_key")
    assert (key["kind"], key["is_secret"]) == ("file", True)


def test_a_pasted_password_is_used_without_ever_being_sent_back(rig, stored_bytes):
    url = f"postgresql://{rig.name}:{rig.password}@127.0.0.1:{rig.server.port}/{rig.name}?sslcert=/etc/hostname"
    answer = rig.tailrace.request("POST", "/drafts/parse-url", {"url": url})
    assert rig.password not in answer.text
    assert (answer.json()["secrets"], answer.json()["files"]) == (
        ["password"],
        {"ssl_client_certificate": "/etc/hostname"},
    )
    new = {"name": f"{rig.name}-new", "type": "postgresql", **answer.json()["fields"], "secrets_from_url": url}
    assert rig.tailrace.call("POST", "/drafts/test-connection", new)["valid"]
    assert not rig.tailrace.call("POST", "/drafts/test-connection", new | {"password": "its own"})["valid"]
    assert rig.tailrace.items("/connections", q=new["name"]) == []
    assert rig.tailrace.call("POST", "/connections", new)["secrets"] == ["password"]
    assert rig.tailrace.call("POST", f"/connections/{new['name']}/test")["valid"]
    assert rig.password.encode() not in stored_bytes()
    for wrong in (f"redis://u:{rig.password}@h/d", f"postgres://u:{rig.password}@a,b/d", url * 100):
        refusal = rig.tailrace.refusal("POST", "/drafts/parse-url", {"url": wrong})
        assert (refusal["code"], rig.password in str(refusal)) == ("invalid_url", False)


def test_a_draft_borrows_stored_secrets_only_for_their_own_server(rig, cleanup):
    stored, stranger = rig.tailrace.call("GET", rig.source_path), cleanup.enter_context(Listener())
    assert rig.tailrace.call("POST", "/drafts/test-connection", draft_of(rig))["valid"]
    assert codes(rig.tailrace.call("POST", "/drafts/test-connection", draft_of(rig, database="absent")))
    moved = draft_of(rig, port=int(stranger.address.rpartition(":")[2]))
    assert rig.tailrace.refusal("POST", "/drafts/test-connection", moved)["code"] == "secrets_needed_again"
    with rig.tailrace.client(rig.tailrace.token_for("operator")) as operator:
        lent = draft_of(rig, name=f"{rig.name}-new", password_from={"env": "HOME"})
        assert operator.post("/drafts/test-connection", json=lent).json()["code"] == "admin_only"
    assert rig.tailrace.call("GET", rig.source_path) == stored


def test_validating_a_draft_changes_nothing_even_in_a_running_stream(rig):
    rig.sql("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); INSERT INTO a VALUES (1)")
    report = rig.tailrace.call("POST", "/drafts/validate-stream", rig.definition())
    assert (report["valid"], report["change"]["action"], len(report["objects"])) == (True, "create", 2)
    assert (rig.tailrace.items("/streams", q=rig.name), rig.slot("slot_name")) == ([], None)

    rig.run()
    before = (rig.stream()["etag"], rig.reader_pid(), rig.events(kind="edited"))
    report = rig.tailrace.call("POST", "/drafts/validate-stream", rig.definition(exclude=["public.b"]))
    assert (report["valid"], [each["name"] for each in report["objects"]]) == (True, ["public.a"])
    assert report["change"]["notes"] == ["No longer copied: public.b."]
    elsewhere = rig.definition(target={"dataset": "other"})
    assert rig.tailrace.refusal("POST", "/drafts/validate-stream", elsewhere)["code"] == "field_is_fixed"
    assert (rig.stream()["etag"], rig.reader_pid(), rig.events(kind="edited")) == before
    assert list(rig.objects()) == ["public.a", "public.b"]


def test_tables_are_named_as_a_stream_would_name_them(tailrace, stream):
    asked = {"destination": stream["destination"], "target": {"dataset": "d", "table": "{table}"}}
    named = tailrace.call("POST", "/drafts/name-tables", asked | {"tables": ['a."x.y"', "a.t", "b.t"]})["items"]
    assert {each["name"]: each["destination_table"] or each["problem"]["code"] for each in named} == {
        'a."x.y"': "p.d.x_y",
        "a.t": "p.d.t",
        "b.t": "destination_table_shared",
    }
