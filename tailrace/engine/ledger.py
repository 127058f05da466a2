"""What has come of a task's acknowledged writes, from then until it is stored."""

from tailrace.core.destination import Destination, Receipt, Rejection
from tailrace.core.errors import Problem, RowError
from tailrace.core.outcome import DeadLetter, Outcome
from tailrace.core.state import Tally, TaskStore
from tailrace.engine.dead_keys import DeadKeys
from tailrace.engine.dead_letters import letter_for, sequence_of

_MOST_LETTER_BYTES = 256 << 20


class Ledger:
    def __init__(self, destination: Destination, store: TaskStore, *, clears_letters: bool) -> None:
        self._destination = destination
        self._store = store
        self._dead_keys = DeadKeys(store) if clears_letters else None
        self._uncommitted = Outcome()
        """Of appended tables and truncates, which must be stored with the position that passes them."""
        self.ready = Outcome()

    @property
    def has_uncommitted(self) -> bool:
        return bool(self._uncommitted)

    def note(self, receipt: Receipt, tally: Tally, resent: str | None = None) -> None:
        """Raises what the write failed with. `resent` is the identity of the dead letter that the batch is."""
        answers = [acknowledgement.result() for acknowledgement in receipt.acknowledgements]
        batch, name = receipt.batch, receipt.name
        rejections = [*receipt.rejections, *(each for answer in answers for each in answer.rejections)]
        letters = self._letters(receipt, rejections, resent) if rejections else []
        outcome = self.ready if batch.table.is_merged else self._uncommitted
        outcome.letters |= {(name, letter.identity): letter for letter in letters}
        outcome.buffers |= {answer.buffer.name: answer.buffer for answer in answers if answer.buffer}
        if resent and not letters:
            outcome.delivered[name, resent] = sequence_of(batch, receipt.generation)
        if self._dead_keys and batch.table.is_merged:
            self._dead_keys.note(receipt, rejections, letters)
        tally.add(receipt, len(batch) - len(rejections))

    def note_truncate(self, name: str, sequence: tuple[int, ...]) -> None:
        self._uncommitted.truncates[name] = sequence

    def commit(self) -> None:
        """All that has been noted belongs to whole transactions, or to a whole chunk."""
        self.ready.add(self._uncommitted)
        self._uncommitted = Outcome()

    def find_delivered(self) -> None:
        """Call it often: the keys of all rows are held until then."""
        if self._dead_keys:
            self.ready.delivered |= self._dead_keys.delivered()

    def take_ready(self) -> Outcome:
        self.find_delivered()
        ready, self.ready = self.ready, Outcome()
        return ready

    def _letters(self, receipt: Receipt, rejections: list[Rejection], resent: str | None) -> list[DeadLetter]:
        name, first = receipt.name, rejections[0]
        most = self._destination.policy(name).most_dead_letters
        if not most and not resent:
            key = letter_for(receipt.batch, receipt.generation, first, None).key
            where = ", ".join(f"{column} = {text!s:.100}" for column, text in key.items())
            message = f"{first.reason} The row has {where}." if where else first.reason
            fix = "Correct the cause, or set on_bad_row: dead_letter."
            raise RowError(Problem(code=first.code, message=message, fix=fix))
        self.find_delivered()
        sizes = self._store.dead_letter_sizes(name)
        for outcome in (self.ready, self._uncommitted):
            sizes |= {letter.identity: letter.size for letter in outcome.letters.values() if letter.object == name}
        letters, total = [], sum(sizes.values())
        for rejection in sorted(rejections, key=lambda each: each.row):
            letters.append(letter := letter_for(receipt.batch, receipt.generation, rejection, resent))
            if letter.identity not in sizes:
                sizes[letter.identity], total = letter.size, total + letter.size
                if len(sizes) > most or total > _MOST_LETTER_BYTES:
                    raise RowError(_too_many(f"{most:,}" if len(sizes) > most else "256 MiB of", first))
        return letters


def _too_many(limit: str, latest: Rejection) -> Problem:
    return Problem(
        code="too_many_dead_letters",
        message=f"It would have over {limit} dead letters. One of the latest: {latest.reason}",
        fix="Correct the cause, discard some, or raise max_dead_letters.",
    )
