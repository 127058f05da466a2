"""The wizards and the dashboard know a source only by what its connector declares."""

TABLES = """
    CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1), (2);
    CREATE TABLE child (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
    INSERT INTO child VALUES (1, 1), (2, 2)
"""


def test_the_wizards_make_a_stream_from_mysql(new_rig, new_console, mysql):
    rig = new_rig(server=mysql)
    rig.sql(TABLES)
    rig.tailrace.call("DELETE", rig.source_path)
    console = new_console(rig.tailrace)
    console.sign_in(at="/new/stream")
    console.click("New source")
    console.pick("MySQL or MariaDB")
    console.click("Next")
    account = {"Username": rig.name, "Password": rig.password}
    console.fill({"Name": f"{rig.name}-source", "Host": "127.0.0.1", "Port": rig.server.port, **account})
    console.click("Next", "Create connection")
    console.sees("Prerequisites")
    console.click("Next")
    console.field("All tables").check()
    console.sees("2 of 2 tables selected")
    console.click("Next")
    console.pick(f"{rig.name}-destination")
    console.sees("Where rows go")
    console.fill({"Dataset": rig.name})
    console.click("Next", "Next")
    console.fill({"Stream's name": rig.name})
    console.sees(f"{rig.name}.child")
    console.click("Create and start")
    console.sees("Running")
    rig.sql("DELETE FROM parent WHERE id = 1")
    rig.assert_equal()
