from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.core.batch import Mask

def by_loop(
    data: Any, starts: NDArray[np.int32], lengths: NDArray[np.int32], is_valid: Mask, as_type: pa.DataType
) -> pa.Array: ...
def numbers_by_loop(
    data: Any, starts: NDArray[np.int32], is_valid: Mask, width: int, order: str, skipping: int = 0
) -> NDArray[np.uint64]: ...
