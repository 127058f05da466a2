"""JSON text, for a whole column at once."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.core.batch import ChangeBatch, Completion

_COMPLETIONS = pa.array([None, *(each.name.lower() for each in Completion)])


def quoted(texts: pa.Array) -> pa.Array:
    result = pc.binary_join_element_wise('"', texts, '"', "")
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    # A look at the column's bytes costs a tenth of the regular expression.
    if not ((data < 0x20) | (data == ord('"')) | (data == ord("\\"))).any():
        return result
    needs_escapes = pc.match_substring_regex(texts, r'["\\\x00-\x1f]').fill_null(False)
    escaped = list(map(json.encoder.encode_basestring, texts.filter(needs_escapes).to_pylist()))
    return pc.replace_with_mask(result, needs_escapes, pa.array(escaped, pa.string()))


def present(texts: pa.Array) -> Iterator[tuple[int, str]]:
    return zip(np.flatnonzero(np.asarray(texts.is_valid())).tolist(), texts.drop_null().to_pylist(), strict=True)


def objects_by_row(columns: Mapping[str, pa.Array], count: int) -> pa.Array | None:
    """For each row, a JSON object of the texts that it has."""
    found: dict[int, dict[str, str]] = defaultdict(dict)
    for name, texts in columns.items():
        for row, text in present(texts):
            found[row][name] = text
    if not found:
        return None
    return pa.array([json.dumps(found[row], ensure_ascii=False) if row in found else None for row in range(count)])


def unsent_by_row(batch: ChangeBatch, names: Mapping[str, str]) -> pa.Array | None:
    """What each row holds in place of the values that the log left out."""
    marks = {names[name]: _COMPLETIONS.take(found) for name, found in batch.completions.items()}
    return objects_by_row(marks, len(batch))
