"""For each PostgreSQL type, a function from a random generator to the text of a value, often an extreme one."""

import struct

from tests.support.generating import between, decimal, digits, hexadecimal, integer, json_text, one_of, pattern, text

_SETUP = """
CREATE TYPE mood AS ENUM ('sad', 'NULL', '', 'a "quoted", {braced} one');
CREATE TYPE pair AS (n int, label text);
CREATE DOMAIN price AS numeric(8, 2);
CREATE DOMAIN dear_price AS price;
CREATE DOMAIN numbers AS int[];
CREATE DOMAIN moment AS timestamptz;
"""


def floating(code):
    def any_bits(random):
        return repr(struct.unpack(code, random.randbytes(struct.calcsize(code)))[0])

    return one_of("0", "-0", "NaN", "Infinity", "-Infinity", "1e-45", "0.1", "1e16", any_bits, any_bits, any_bits)


def quoted(value):
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'


def array(element, delimiter=","):
    def generate(random):
        def items(shape):
            if not shape:
                return "NULL" if random.random() < 0.15 else quoted(element(random))
            return "{" + delimiter.join(items(shape[1:]) for _ in range(shape[0])) + "}"

        shape = random.choice([[0], [1], [2], [3], [2, 2], [1, 2, 1]])
        return ("[-1:1]=" if shape == [3] else "") + items(shape)

    return generate


def span(low, high):
    return one_of("empty", "(,)", pattern('["{}",)', low), pattern('("{}","{}"]', low, high))


_year = one_of("0001", "9999", "1970", "10000", lambda random: f"{random.randint(1, 9999):04}")
_day = pattern("{}-{:02}-{:02}", _year, between(1, 12), between(1, 28))
_clock = pattern("{:02}:{:02}:{:02}.{}0", between(0, 23), between(0, 59), between(0, 59), digits(5))
_zone = one_of("+00", "-08", "+05:45", "+14")
_date = one_of("infinity", "-infinity", "0044-03-15 BC", "0001-01-01", "9999-12-31", _day, _day, _day)
_timestamp = one_of(
    *("infinity", "-infinity", "0044-03-15 12:00 BC", "0001-01-01 00:00", "9999-12-31 23:59:59.999999"),
    *[pattern("{} {}", _day, _clock)] * 5,
)
_timestamptz = one_of(_timestamp, pattern("{} {}{}", _day, _clock, _zone))
_part = one_of("0", "0", "1", "-1", integer(8), integer(8), integer(25))
_seconds = one_of("0", "-999.999999", *[pattern("{}.{}", between(-999, 999), digits(6, least=1))] * 3)
_interval = pattern("{} months {} days {} hours {} seconds", _part, _part, _part, _seconds)
_point = pattern("({},{})", decimal(3, 3), decimal(3, 3))
_small = between(-1000, -1)
_large = between(1, 1000)

SCALARS = {
    "bool": one_of("t", "f"),
    "smallint": integer(16),
    "int": integer(32),
    "bigint": integer(64),
    "oid": integer(32, signed=False),
    "real": floating("<f"),
    "float8": floating("<d"),
    "numeric": one_of("NaN", "1e50", "1e-50", "5.8e38", "5.7e38", "1." + "0" * 60, decimal(42, 42), decimal(5, 5)),
    "numeric(12, 2)": one_of("NaN", decimal(10, 2), decimal(10, 2)),
    "numeric(38, 9)": decimal(29, 9),
    "numeric(76, 38)": decimal(38, 38),
    "numeric(90, 40)": decimal(50, 40),
    "money": decimal(15, 2),
    "text": text,
    "varchar(300)": text,
    "char(3)": digits(3, "a é"),
    '"char"': one_of("a", "Z", ""),
    "name": digits(20, 'aZ ",'),
    "bytea": lambda random: "\\x" + random.randbytes(random.choice([0, 1, 4, 200])).hex(),
    "date": _date,
    "time": one_of("00:00", "24:00", _clock, _clock),
    "timetz": pattern("{}{}", _clock, _zone),
    "timestamp": _timestamp,
    "timestamptz": _timestamptz,
    "interval": _interval,
    "uuid": hexadecimal(32),
    "json": json_text,
    "jsonb": json_text,
    "jsonpath": one_of("$", '$.a[*] ? (@ > 1)."b c"'),
    "xml": pattern("<a b='{}'>é,\n</a>", digits(4)),
    "inet": one_of("::1", pattern("10.{}.0.1/{}", between(0, 255), between(0, 32))),
    "cidr": one_of("2001:db8::/32", pattern("10.{}.0.0/16", between(0, 255))),
    "macaddr": hexadecimal(12),
    "macaddr8": hexadecimal(16),
    "bit(5)": digits(5, "01", 5),
    "varbit": digits(70, "01"),
    "point": _point,
    "line": pattern("{{{},{},{}}}", _small, _large, _small),
    "lseg": pattern("[{},{}]", _point, _point),
    "box": pattern("{},{}", _point, _point),
    "path": pattern("[{},{},{}]", _point, _point, _point),
    "polygon": pattern("({},{},{})", _point, _point, _point),
    "circle": pattern("<{},{}>", _point, _large),
    "tsvector": one_of("", pattern("'fat rat':{}A cat", _large)),
    "tsquery": one_of("fat & !rat", "a:* <-> b"),
    "pg_lsn": pattern("{}/{}", hexadecimal(4), hexadecimal(8)),
    "pg_snapshot": one_of("10:20:10,14", "5:5:"),
    "xid": integer(32, signed=False),
    "xid8": integer(64, signed=False),
    "cid": integer(16, signed=False),
    "tid": pattern("({},{})", _large, _large),
    "regtype": one_of("int4", "text[]", "mood"),
    "regclass": one_of("pg_class", "information_schema.tables"),
    "int2vector": one_of("", pattern("{} {}", _small, _large)),
    "aclitem": one_of("postgres=r/postgres"),
    "int4range": span(_small, _large),
    "int8range": span(_small, _large),
    "numrange": span(_small, _large),
    "daterange": span(one_of("0044-03-15 BC"), _day),
    "tsrange": span(one_of("-infinity"), _timestamp),
    "tstzrange": span(one_of("-infinity"), _timestamptz),
    "mood": one_of("sad", "NULL", "", 'a "quoted", {braced} one'),
    "pair": one_of("(,)", pattern("({},{})", _small, lambda random: quoted(text(random)))),
    "dear_price": decimal(6, 2),
    "moment": _timestamptz,
}
_SINCE_14 = {
    "numeric(20)": one_of("NaN", decimal(20, 0)),
    "int4multirange": pattern("{{{}}}", span(_small, _large)),
    "tstzmultirange": one_of("{}", pattern("{{{}}}", span(one_of("-infinity"), _timestamptz))),
    '"numeric"': one_of("Infinity", "-Infinity", "1"),
}
_SINCE_15 = {"numeric(3, -2)": decimal(4, 0), "numeric(2, 5)": pattern("0.000{}", digits(2))}
_SINCE_17 = {"interval(3)": one_of("infinity", "-infinity", _interval)}


def generators(rig):
    """Makes the types that the server lacks."""
    rig.sql(_SETUP)
    version = rig.server.version
    scalars = dict(SCALARS)
    for since, more in ((14, _SINCE_14), (15, _SINCE_15), (17, _SINCE_17)):
        scalars |= more if version >= since else {}
    arrays = {f"{name}[]": array(generate, ";" if name == "box" else ",") for name, generate in scalars.items()}
    return scalars | arrays | {"numbers": array(integer(32))}


def insert(rig, table, rows):
    with rig.db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
