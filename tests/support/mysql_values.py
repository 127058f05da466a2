"""For each MySQL or MariaDB type, a function from a random generator to the SQL of a value, often an extreme one."""

import json
import struct
from math import isfinite

from tests.support.generating import between, decimal, digits, hexadecimal, integer, json_text, one_of, pattern, text

LENIENT = "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'"
_SCRIPTS = "aZ \\'~¥€éßœőЖяΩאعกაԱ日本語ｶ한글汉简體①🦆"
_LABELS = ("plain", "", "it''s", "b\\\\s", "é日本", "NULL", "1")
_MEMBERS = tuple(f"m{number}" for number in range(64))


def utf8(generate):
    return lambda random: f"_utf8mb4 X'{generate(random).encode().hex()}'"


def quoted(generate):
    return pattern("'{}'", generate)


def binary(most):
    def generate(random):
        return f"X'{bytes(random.choices([0, 0, 32, 255, 92, 39, 128], k=random.randint(0, most))).hex()}'"

    return generate


def floating(code):
    def any_bits(random):
        number = struct.unpack(code, random.randbytes(struct.calcsize(code)))[0]
        return f"{number if isfinite(number) else 1:.17e}"

    def round_number(random):
        return f"{random.randint(-999, 999)}e{random.randint(-20, 20)}"

    return one_of("0e0", "-0e0", "1e-45", "0.1e0", "1e15", "1e16", "16777217e0", round_number, any_bits, any_bits)


def in_any_script(random):
    return "".join(random.choices(_SCRIPTS, k=random.randrange(9)))


def _document(random):
    return json_text(random).replace("1e400", "1e300")


def _large_document(random):
    """Past 64 KB, offsets are wider, and so are the values kept in their place."""
    return json.dumps({"pad": "x" * 66_000, "n": [random.randint(-(2**33), 2**33) >> shift for shift in (0, 3, 20)]})


_year = one_of("0001", "1000", "9999", "1970", lambda random: f"{random.randint(1, 9999):04}")
_day = pattern("{}-{:02}-{:02}", _year, between(1, 12), between(1, 28))
_date = one_of("0000-00-00", "2024-00-00", "2023-02-31", "0000-01-01", "9999-12-31", *[_day] * 8)
_fraction = one_of("0", "000001", "5", "999999", digits(6, least=1))
_minutes = pattern("{:02}:{:02}.{}", between(0, 59), between(0, 59), _fraction)
_clock = pattern("{:02}:{}", between(0, 22), _minutes)
_datetime = one_of("0000-00-00 00:00:00", "9999-12-31 23:59:59", *[pattern("{} {}", _date, _clock)] * 6)
_recent = pattern("{}-{:02}-{:02} {}", between(1971, 2037), between(1, 12), between(1, 28), _clock)
_timestamp = one_of("0000-00-00 00:00:00", "1970-01-01 00:00:01", "2038-01-19 03:14:07", *[_recent] * 5)
_duration = pattern("{}{}:{}", one_of("", "-"), one_of("0", between(0, 837)), _minutes)
_time = one_of("838:59:59", "-838:59:59", "00:00:00", "-00:00:00.5", "-00:00:01.000001", *[_duration] * 5)
_point = pattern("{} {}", decimal(1, 9), decimal(1, 3))
_ring = "(0 0,9 0,9.5 9,0 0)"
_shape = one_of(
    pattern("POINT({})", _point),
    pattern("LINESTRING({},{})", _point, _point),
    pattern("MULTIPOINT({},{})", _point, _point),
    pattern("MULTILINESTRING(({},{}),(1 1,2 2))", _point, _point),
    pattern("GEOMETRYCOLLECTION(POINT({}),LINESTRING(1 2,3 4))", _point),
    f"POLYGON({_ring},(5 1,6 1,6 2,5 1))",
    f"MULTIPOLYGON(({_ring}),({_ring}))",
)
_typed = one_of(
    pattern("CAST({} AS DECIMAL(30, 12))", decimal(18, 12)),
    pattern("CAST({} AS UNSIGNED)", integer(64, signed=False)),
    pattern("DATE '{}'", _day),
    pattern("TIMESTAMP '{}'", _recent),
    pattern("TIME '{}'", _duration),
    binary(90),
    floating("<d"),
    integer(64),
)
_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_DIGITS = ((1, 0), (1, 1), (10, 2), (18, 9), (19, 10), (30, 30), (38, 9), (65, 30), (65, 0), (50, 7))
_EVERYWHERE = {
    **{name: integer(bits) for name, bits in _BITS.items()},
    **{f"{name} unsigned": integer(bits, signed=False) for name, bits in _BITS.items()},
    "int(8) zerofill": integer(16, signed=False),
    "bool": one_of("0", "1", "-7"),
    **{f"decimal({total}, {scale})": decimal(total - scale, scale) for total, scale in _DIGITS},
    "decimal(9, 3) zerofill": decimal(6, 3),
    "float": floating("<f"),
    "double": floating("<d"),
    "float(7, 3)": decimal(4, 3),
    "double(12, 4)": decimal(8, 4),
    **{f"bit({bits})": integer(bits, signed=False) for bits in (1, 7, 8, 17, 63, 64)},
    "year": one_of("0", "1901", "2155", between(1901, 2155)),
    "date": quoted(_date),
    **{f"datetime({places})": quoted(_datetime) for places in range(7)},
    **{f"timestamp({places}) NULL": quoted(_timestamp) for places in range(7)},
    **{f"time({places})": quoted(_time) for places in range(7)},
    **dict.fromkeys(("char(3)", "char(255)", "varchar(63)", "varchar(300)", "text", "tinytext"), utf8(text)),
    **dict.fromkeys(("mediumtext", "longtext", "varchar(70) CHARACTER SET utf8"), utf8(text)),
    **dict.fromkeys(("binary(4)", "binary(255)", "varbinary(9)", "varbinary(300)"), binary(9)),
    **dict.fromkeys(("tinyblob", "blob", "mediumblob", "longblob"), binary(255)),
    "enum('" + "', '".join(_LABELS) + "')": between(0, len(_LABELS)),
    "enum('" + "', '".join(map(str, range(300, 0, -1))) + "')": between(0, 300),
    "enum('é', 'ü') CHARACTER SET latin1": between(1, 2),
    "set('" + "', '".join(_LABELS) + "')": integer(len(_LABELS), signed=False),
    "set('" + "', '".join(_MEMBERS) + "')": integer(64, signed=False),
    "set('é', '日') CHARACTER SET utf16": between(0, 3),
    "json": one_of(*[utf8(_document)] * 30, utf8(_large_document)),
    "geometry": pattern("ST_GeomFromText('{}', {})", _shape, one_of("0", "0", "4326")),
    "point": pattern("ST_GeomFromText('POINT({})')", _point),
}
_OF_MYSQL = {"json NULL": pattern("JSON_ARRAY({}, JSON_OBJECT('k', {}))", _typed, _typed)}
_group = one_of("0", "0", "ffff", hexadecimal(2))
_OF_MARIADB = {
    "uuid": quoted(pattern("{}{}{}8{}", hexadecimal(12), one_of("1", "4"), hexadecimal(3), hexadecimal(15))),
    "inet6": quoted(one_of("::", "::1", "::ffff:1.2.3.4", "::1.2.3.4", pattern(":".join(["{}"] * 8), *[_group] * 8))),
    "inet4": quoted(pattern("{}.{}.0.0", between(0, 255), between(0, 255))),
    "text COMPRESSED": pattern("REPEAT({}, {})", utf8(text), between(0, 40)),
    "varbinary(900) COMPRESSED": pattern("REPEAT({}, {})", binary(9), between(0, 99)),
}
_SINCE_9 = {"vector(3)": pattern("STRING_TO_VECTOR('[{}, 0.1, {}]')", between(-9, 9), one_of("1e-7", "3.4e38"))}


def generators(rig):
    rig.sql(LENIENT)
    found = _EVERYWHERE | (_OF_MARIADB if rig.is_mariadb else _OF_MYSQL) | (_SINCE_9 if rig.is_mysql(9) else {})
    for charset, *_ in sorted(rig.sql("SHOW CHARACTER SET")):
        converted = pattern(f"CONVERT({{}} USING `{charset}`)", utf8(in_any_script))
        found |= {f"{name} CHARACTER SET `{charset}`": converted for name in ("char(9)", "text")}
    return found


def insert(rig, table, rows):
    values = (", ".join("NULL" if value is None else str(value) for value in row) for row in rows)
    rig.sql(f"INSERT INTO {table} VALUES ({'), ('.join(values)})")
