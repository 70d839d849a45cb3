"""What the engine and the keeper say to each other, on four pipes.

jobs     engine -> keeper   one message a job
orders   engine -> keeper   stop, freeze or thaw, for a numbered job; closed when the engine is gone
replies  keeper -> engine   FORKED, then STARTED or FAILED; after STARTED, ENDED, with
                            the exit code, the pids that outlived KILL, and those in doubt
wakes    keeper -> engine   a byte when the output has grown
"""

import marshal
import os

TYPE_CHECKING = False  # `typing` would swell the keeper
if TYPE_CHECKING:
    from typing import Any

FORKED, STARTED, FAILED, ENDED = "forked", "started", "failed", "ended"
STOP, FREEZE, THAW = b"s", b"f", b"t"
ORDER_SIZE = 8
_HEADER_SIZE = 4


def order(verb: bytes, job_number: int) -> bytes:
    return verb + job_number.to_bytes(ORDER_SIZE - 1)


def verbs_for(job_number: int, orders: bytes) -> list[bytes]:
    """The verbs of the orders for this job. Late orders for an earlier one are dropped."""
    records = (orders[start : start + ORDER_SIZE] for start in range(0, len(orders), ORDER_SIZE))
    return [record[:1] for record in records if record == order(record[:1], job_number)]


def send(pipe: int, *message: object) -> None:
    """Sends one message. A dead reader is no error: its own pipes report that by closing."""
    body = marshal.dumps(message)  # type: ignore[arg-type]
    write_what_fits(pipe, len(body).to_bytes(_HEADER_SIZE) + body)


def receive(pipe: int) -> "tuple[Any, ...] | None":
    """The next message, or None once the writer is gone."""
    size = int.from_bytes(_read(pipe, _HEADER_SIZE))
    body = _read(pipe, size)
    if not body or len(body) < size:
        return None
    message: tuple[Any, ...] = marshal.loads(body)
    return message


def write_what_fits(descriptor: int, data: bytes) -> None:
    """Writes data, dropping what a full disk, or a closed or full pipe, will not take."""
    rest = memoryview(data)
    try:
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    except OSError:
        return


def _read(pipe: int, size: int) -> bytes:
    data = b""
    while len(data) < size and (more := os.read(pipe, size - len(data))):
        data += more
    return data
