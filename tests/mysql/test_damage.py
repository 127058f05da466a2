"""Events that are cut short, corrupt or unknown. Each was first written by a real server."""

import runpy
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from random import Random
from zlib import crc32

import numpy as np
import pytest

from tailrace.core.batch import ChangeBatch
from tailrace.core.errors import NeedsPersonError, TailraceError
from tailrace.core.identity import StreamIdentity
from tailrace.core.selection import Selection
from tailrace.network.addresses import AddressPolicy
from tailrace.sources.mysql import loops, source
from tailrace.sources.mysql.binlog.blocks import Blocks
from tailrace.sources.mysql.config import MysqlConfig, MysqlOptions
from tailrace.sources.mysql.wire import Block

HEADER, TYPE, SIZE, CHECKSUM = 19, 4, slice(9, 13), 4


def events_in(file):
    data, at = file.read_bytes(), 4
    while at < len(data):
        yield (event := data[at : at + int.from_bytes(data[at:][SIZE], "little")])
        at += len(event)


def sealed(event):
    """With the size and the checksum that its bytes call for, so that only its content is wrong."""
    event = bytearray(event[:-CHECKSUM])
    event[SIZE] = (len(event) + CHECKSUM).to_bytes(4, "little")
    return bytes(event) + crc32(event).to_bytes(4, "little")


def corrupted(random, event):
    changed = bytearray(event)
    for _ in range(random.choice([1, 1, 2, 8])):
        place = random.randrange(min(len(event), random.choice([40, 120, len(event)])))
        changed[place] = random.choice([0, 1, 0x7F, 0x80, 0xFC, 0xFE, 0xFF, changed[place] ^ 1 << random.randrange(8)])
    return random.choice([bytes(changed)] * 3 + [event[: random.randrange(len(event))]])


class Recording:
    """One file of a real server's log, which is played in place of the dump."""

    has_ended = False

    def __init__(self, rig, monkeypatch):
        self._rig, self._random, self._types = rig, Random(1), rig.values.generators(rig)
        self._groups = [list(self._types)[first::20] for first in range(20)]
        for number, names in enumerate(self._groups):
            rig.application().create(f"t{number}", columns={f"c{place}": name for place, name in enumerate(names)})
        config = MysqlConfig(host="127.0.0.1", port=rig.server.port, username=rig.name, password=rig.password)
        self._source = source.MysqlSource(
            config, AddressPolicy(), MysqlOptions(), StreamIdentity("a", "b"), follows_log=True
        )
        self._tables = {each.definition.name: each.definition for each in self._source.tables(Selection(["*.*"]))}
        self._record()
        monkeypatch.setattr(source, "Dump", lambda *_: self)

    def _record(self):
        rig = self._rig
        rig.sql("FLUSH BINARY LOGS")
        file, _ = rig.log_end()
        self._start = self._source.locate(f"{file}:4")
        for number, names in enumerate(self._groups):
            if number == 15 and rig.is_mysql(8, 0, 20):
                rig.sql("SET binlog_transaction_compression = ON, binlog_row_value_options = PARTIAL_JSON")
            elif number == 15 and rig.is_mariadb:
                rig.sql("SET GLOBAL log_bin_compress = ON")
            rows = ([key, *(self._types[name](self._random) for name in names)] for key in range(3))
            rig.values.insert(rig, f"t{number}", rows)
            rig.sql(f"UPDATE t{number} SET id = -id WHERE id = 1; DELETE FROM t{number} WHERE id = 2")
        rig.sql("TRUNCATE t0; FLUSH BINARY LOGS")
        rotation = bytes([0] * TYPE + [4] + [0] * (HEADER - 5)) + (4).to_bytes(8, "little") + file.encode()
        self.events = [sealed(rotation + bytes(CHECKSUM)), *events_in(rig.server.data_dir / file)]

    def play(self, events):
        ends = np.cumsum([len(event) + 1 for event in events])
        self._block = Block(b"\0" + b"\0".join(events), np.concatenate([[0], ends[:-1]]), ends)
        log = self._source.open_log(self._start, 0)
        log.watch(self._tables)
        return list(log.read(0).events)

    def read(self, *_):
        return next(Blocks().events(self._block))

    def read_ahead(self):
        """It is all here already."""

    def close(self):
        self._source.close()

    def transactions(self):
        """Each after the events that begin the file."""
        firsts = [place for place, event in enumerate(self.events) if event[TYPE] in (33, 162)]
        for first, end in zip(firsts, [*firsts[1:], len(self.events)], strict=True):
            yield self.events[: firsts[0]] + self.events[first:end]


@pytest.fixture
def recording(own_rig, monkeypatch):
    with closing(Recording(own_rig(loose_binlog_row_metadata="FULL"), monkeypatch)) as made:
        yield made


def rows_of(events):
    batches = [event for event in events if isinstance(event, ChangeBatch)]
    return [{name: values.array.to_pylist() for name, values in batch.columns.items()} for batch in batches]


@pytest.mark.timeout(1500)
def test_a_damaged_event_gives_an_error_and_never_a_crash(recording, full_size):
    random, transactions, outcomes = Random(1), list(recording.transactions()), Counter()
    assert len(rows_of(recording.play(recording.events))) == 20
    for _ in range(30_000 if full_size else 600):
        events = list(random.choice(transactions))
        place = random.choice([random.randrange(2, len(events)), len(events) - 2])
        damaged = corrupted(random, events[place])
        if damaged != events[place] and random.random() < 0.15:
            with pytest.raises(NeedsPersonError, match="cannot be read past"):
                recording.play([*events[:place], damaged, *events[place + 1 :]])
        elif len(damaged) >= HEADER + CHECKSUM:
            # With no checksum to go by, a changed value is just another value.
            with suppress(TailraceError):
                outcomes["tried"] += 1
                for event in recording.play([*events[:place], sealed(damaged), *events[place + 1 :]]):
                    for values in event.columns.values() if isinstance(event, ChangeBatch) else ():
                        values.array.validate(full=True)
                outcomes["read"] += 1
    assert 0 < outcomes["read"] < outcomes["tried"]


def test_the_loops_give_the_same_rows_where_they_are_not_compiled(recording, monkeypatch):
    compiled = rows_of(recording.play(recording.events))
    for user, file, name in (
        ("blocks", "events", "first_damaged"),
        ("transactions", "events", "match_maps"),
        ("rows", "images", "Walker"),
        ("cells", "texts", "TextWriter"),
    ):
        plain = runpy.run_path(str(Path(loops.__file__).with_name(f"{file}.py")))[name]
        monkeypatch.setattr(f"tailrace.sources.mysql.binlog.{user}.{name}", plain)
    assert rows_of(recording.play(recording.events)) == compiled != []


@pytest.mark.parametrize("code", ["log_unreadable", "unknown_log_message"])
def test_an_event_that_cannot_be_read_stops_the_stream_ahead_of_it(own_rig, code):
    rig = own_rig()
    rig.table()
    rig.run()
    with rig.paused():
        rig.sql("FLUSH BINARY LOGS; INSERT INTO t VALUES (10, 0, 'the one')")
        file = rig.server.data_dir / rig.log_end()[0]
        rig.sql("FLUSH BINARY LOGS")
        *_, rows = (event for event in events_in(file) if b"the one" in event)
        unknown = sealed(rows[:TYPE] + b"\x63" + rows[TYPE + 1 :])
        sound = file.read_bytes()
        file.write_bytes(sound.replace(rows, rows.replace(b"one", b"two") if code == "log_unreadable" else unknown))
    assert rig.trouble() == {None: code}
    if code == "log_unreadable":
        rig.recover(start="latest")
    else:
        file.write_bytes(sound)
        rig.post("resume")
    rig.assert_equal()
