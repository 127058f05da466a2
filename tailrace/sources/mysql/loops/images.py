"""Finds each value in one table's row events.

After its header, an event has the number of columns, and a bitmap of those that its images hold; an update has a
second one for its new rows. An image is a bitmap of NULLs, and then the other values, with nothing between them.
"""

from typing import Any, Final

# What an image is.
INSERTED: Final = 0
BEFORE: Final = 1
AFTER: Final = 2
DELETED: Final = 3
# What it has of a column.
VALUE: Final = 0
NULL: Final = 1
ABSENT: Final = 2
DIFF: Final = 3


class Walker:
    """Goes through the events in as many calls as it takes, since a few bytes may stand for a great many NULLs."""

    def __init__(self, data: Any, starts: Any, ends: Any, widths: Any, json_bits: Any, json_columns: int) -> None:
        """A negative width is that of a length ahead of the value. `json_bits` numbers the JSON columns, else is -1."""
        self.data = data
        self.starts = starts
        self.ends = ends
        self.widths = widths
        self.json_bits = json_bits
        self.json_bytes = (json_columns + 7) // 8
        self.event = -1
        self.at = self.end = self.row = self.image = self.bitmap = 0
        self.has_diffs = False

    def walk(self, facts: Any, value_starts: Any, lengths: Any, states: Any) -> int:
        """Returns how many images it has noted; 0 at the end. `facts` gets each one's kind, event and row in it."""
        most = len(facts) // 3
        count = 0
        while count + 2 <= most:
            if self.at == self.end:
                if self.event + 1 == len(self.starts):
                    break
                self.event += 1
                self._open()
                continue
            for image in range(self.image, self.image + 1 + (self.image == 1)):
                facts[count] = image
                facts[most + count] = self.event
                facts[2 * most + count] = self.row
                self._image(image == 2, count, most, value_starts, lengths, states)
                count += 1
            self.row += 1
        return count

    def _open(self) -> None:
        at = self.starts[self.event]
        self.end = self.ends[self.event]
        kind = self.data[at + 4]
        self.has_diffs = kind == 39
        self.image = 0 if kind == 23 or kind == 30 else 3 if kind == 25 or kind == 32 else 1
        at += 27
        if kind >= 30:
            at += self.data[at] | self.data[at + 1] << 8
        columns = self.data[at]
        at += 1
        if columns == 252:
            columns = self.data[at] | self.data[at + 1] << 8
            at += 2
        if columns != len(self.widths):
            raise ValueError("a row event has other columns than its table map")
        self.bitmap = at
        self.at = at + (columns + 7) // 8 * (2 if self.image == 1 else 1)
        self.row = 0
        if self.at > self.end:
            raise ValueError("a row event ends inside its header")
        if self.at == self.end and self.image == 0 and not self._count(self.bitmap):
            # A row of nothing but defaults takes no bytes, so there is no telling how many were inserted.
            raise ValueError("a row event holds none of the table's columns")

    def _count(self, bitmap: int) -> int:
        present = 0
        for column in range(len(self.widths)):
            present += self.data[bitmap + (column >> 3)] >> (column & 7) & 1
        return present

    def _image(self, is_after: bool, place: int, step: int, value_starts: Any, lengths: Any, states: Any) -> None:
        columns = len(self.widths)
        bitmap = self.bitmap + ((columns + 7) // 8 if is_after else 0)
        at = self.at
        diffs = 0
        if is_after and self.has_diffs:
            at += 1
            if self.data[at - 1] > 1:
                raise ValueError("a row has options that are unknown")
            if self.data[at - 1]:
                diffs = at
                at += self.json_bytes
        nulls = at
        at += (self._count(bitmap) + 7) // 8
        present = 0
        for column in range(columns):
            length, state = 0, 2
            if self.data[bitmap + (column >> 3)] >> (column & 7) & 1:
                state = self.data[nulls + (present >> 3)] >> (present & 7) & 1
                present += 1
            if state == 0:
                length = self.widths[column]
                if length < 0:
                    width, length = -length, 0
                    for index in range(width):
                        length = length << 8 | self.data[at + width - 1 - index]
                    at += width
                bit = self.json_bits[column]
                if diffs and bit >= 0 and self.data[diffs + (bit >> 3)] >> (bit & 7) & 1:
                    state = 3
            if at + length > self.end:
                raise ValueError("a row event ends inside a row")
            value_starts[place] = at
            lengths[place] = length
            states[place] = state
            at += length
            place += step
        if at == self.at and not is_after:
            raise ValueError("a row event holds none of the table's columns")
        self.at = at
