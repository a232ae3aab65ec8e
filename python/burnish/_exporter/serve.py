"""The exporter as a process of its own, which answers messages on a socket until that closes.

A message travels as its number of strings, and then each string's length and bytes. The numbers
take 8 bytes, least significant first.
"""

import atexit
import contextlib
import shutil
import signal
import socket
import sys
from pathlib import Path
from typing import BinaryIO

from .session import Session


def _read(stream: BinaryIO, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data


def _read_number(stream: BinaryIO) -> int:
    return int.from_bytes(_read(stream, 8), "little")


def main(descriptor: int, folder: str) -> None:
    """Makes `folder`. Both processes remove it, since either may be killed."""
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    Path(folder).mkdir(0o700)
    # The way out that removes the scratch folder.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    connection = socket.socket(fileno=descriptor)
    connection.set_inheritable(False)
    stream = connection.makefile("rb")
    with (
        contextlib.closing(Session(folder=folder)) as session,
        contextlib.suppress(EOFError, ConnectionError),
    ):
        while True:
            request = [_read(stream, _read_number(stream)) for _ in range(_read_number(stream))]
            reply = session.answer(request)
            connection.sendall(len(reply).to_bytes(8, "little"))
            for each in reply:
                connection.sendall(len(each).to_bytes(8, "little") + each)
