"""Packets straight from a connection's socket, many at a time. PyMySQL would make objects of each."""

import ssl
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from pymysql import err

from tailrace.core.batch import Indices
from tailrace.network.mysql.connection import Connection
from tailrace.sources.mysql.loops.packets import LONGEST_PACKET, frame

_BLOCK_BYTES = 3 << 20
_HEADER = 4
_END, _ERROR = 0xFE, 0xFF
_LONGEST_END = 8
# Being woken for each packet would cost both ends more than a short sleep does.
_PAUSE_SECONDS = 0.002
# This much between two pauses is a backlog, of which more is on its way.
_FLOOD_BYTES = 64 << 10


@dataclass(frozen=True)
class Block:
    data: bytes
    starts: Indices
    ends: Indices

    def __len__(self) -> int:
        return len(self.starts)

    def part(self, first: int, end: int | None = None) -> "Block":
        return Block(self.data, self.starts[first:end], self.ends[first:end])


class Packets:
    """The answer to one command, of which PyMySQL has read nothing."""

    def __init__(self, connection: Connection, most: int) -> None:
        self._socket: Any = connection._sock  # type: ignore[attr-defined]
        self._most = most
        self._sizes = 1
        self._buffer = bytearray(_BLOCK_BYTES)
        self._size = 0
        self.heard_at = time.monotonic()

    def gather(self, timeout: float, gather_seconds: float, sizes: int = 1) -> Block | None:
        """Waits for a first byte, and then for more until the block is full. `consume` must follow."""
        self._sizes, size_at_pause = sizes, self._size
        if len(self._buffer) < sizes * _BLOCK_BYTES:
            self._buffer.extend(bytes(sizes * _BLOCK_BYTES - len(self._buffer)))
        if not self._size and not self._receive(timeout):
            return None
        deadline = time.monotonic() + gather_seconds
        while self._size < len(self._buffer):
            if not self._receive(0):
                is_flood, size_at_pause = self._size - size_at_pause >= _FLOOD_BYTES, self._size
                if (time.monotonic() >= deadline and not is_flood) or self._seems_ended():
                    break
                time.sleep(_PAUSE_SECONDS)
        block = self._whole()
        if block is None:
            self._receive(timeout)
        return block

    def top_up(self) -> None:
        """Takes in what has arrived, without waiting. A broken link is left for the next `gather` to find."""
        if self._size < len(self._buffer):
            with suppress(OSError):
                self._receive(0)

    def require_word_within(self, seconds: float | None) -> None:
        if seconds and time.monotonic() - self.heard_at > seconds:
            raise TimeoutError(f"the server has sent nothing for {seconds:g} s")

    def consume(self, block: Block) -> None:
        """Of the last one, or of its first packets."""
        used = int(block.ends[-1])
        self._size -= used
        self._buffer[: self._size] = self._buffer[used : used + self._size]
        del self._buffer[max(self._size, self._sizes * _BLOCK_BYTES) :]

    def _seems_ended(self) -> bool:
        """Only saves a wait, so a row that looks the same does no harm."""
        tail = self._buffer[max(0, self._size - 9) : self._size]
        return tail[:3] == b"\x05\0\0" and tail[4:5] == b"\xfe"

    def _receive(self, timeout: float) -> bool:
        self._socket.settimeout(timeout)
        try:
            with memoryview(self._buffer) as view:
                count = self._socket.recv_into(view[self._size :])
        except (TimeoutError, BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return False
        finally:
            self._socket.settimeout(None)
        if not count:
            # What has come before the end may say why.
            if self._size and not timeout:
                return False
            raise ConnectionResetError("the server has closed the connection")
        self._size += count
        self.heard_at = time.monotonic()
        return True

    def _whole(self) -> Block | None:
        starts, ends = np.empty((2, self._sizes * self._most), np.int64)
        if count := frame(self._buffer, self._size, starts.data, ends.data):
            with memoryview(self._buffer) as view:
                return Block(bytes(view[: ends[count - 1]]), starts[:count], ends[:count])
        return self._large()

    def _large(self) -> Block | None:
        """Makes room for a packet that does not fit, and joins those of 16 MB to what continues them."""
        headers, at, length = [], 0, LONGEST_PACKET
        while length == LONGEST_PACKET and at + _HEADER <= self._size:
            length = int.from_bytes(self._buffer[at : at + 3], "little")
            headers.append(at)
            at += _HEADER + length
        if length == LONGEST_PACKET or at > self._size:
            self._buffer.extend(bytes(max(0, at + _HEADER - len(self._buffer))))
            return None
        with memoryview(self._buffer) as view:
            pieces = [view[each + _HEADER : min(at, each + _HEADER + LONGEST_PACKET)] for each in headers]
            # With room for the headers ahead of it, it ends where it does in the buffer.
            data = b"".join([bytes(_HEADER * len(headers)), *pieces])
            del pieces
        return Block(data, np.array([_HEADER * len(headers)]), np.array([at]))


def first_end(block: Block) -> int | None:
    """Its first packet that ends a list of others. Raises if that is the server's error."""
    lengths = block.ends - block.starts
    if not lengths.all():
        raise err.InternalError("The server has sent an empty packet.")
    leads = np.frombuffer(block.data, np.uint8)[block.starts]
    found = np.flatnonzero((leads == _ERROR) | ((leads == _END) & (lengths <= _LONGEST_END)))
    if not len(found):
        return None
    if leads[index := int(found[0])] == _ERROR:
        err.raise_mysql_exception(block.data[block.starts[index] : block.ends[index]])
    return index
