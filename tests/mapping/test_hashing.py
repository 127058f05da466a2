"""The column-at-a-time hash is the CMAC that OpenSSL works out."""

import hashlib

import pyarrow as pa
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from hypothesis import given, settings
from hypothesis import strategies as st

from tailrace.core.hashing import KeyedHash

SIZES = st.sampled_from([0, 1, 15, 16, 17, 31, 32, 33, 511, 512, 513, 2000])
VALUES = st.none() | st.binary() | SIZES.flatmap(lambda size: st.randoms().map(lambda found: found.randbytes(size)))


def by_openssl(key, value):
    mac = CMAC(AES(hashlib.sha256(key.encode()).digest()))
    mac.update(value)
    return mac.finalize().hex()


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.text(min_size=16), st.lists(VALUES, min_size=1, max_size=12), st.integers(0, 9))
def test_a_column_hashes_as_each_of_its_values_would(key, values, sliced_off):
    column = pa.array([b"before"] * sliced_off + values, pa.binary())[sliced_off:]
    assert KeyedHash(key)(column).to_pylist() == [None if each is None else by_openssl(key, each) for each in values]


def test_the_hash_never_changes():
    # As `openssl mac` gives it.
    assert KeyedHash("0123456789abcdef")(pa.array(["ada@example.com"])).to_pylist() == [
        "027067fb8c5a448d18e4575760756f36"
    ]
