"""A proxy on loopback that delays each HTTP request, as the way to an object store does.

usage: slow_link.py UPSTREAM_PORT SECONDS. Prints its port, and for each line of its input the count
of requests so far. SLOW_LINK_TRACE names a file that then gets a line for each: its start, its end,
the bytes both ways, its method and its path.
"""

import fcntl
import os
import re
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Thread

REQUEST_LINE = re.compile(rb"(GET|PUT|POST|HEAD|DELETE) /\S*")
CHUNK_BYTES = 1 << 20


@dataclass
class Request:
    line: str = ""
    start: float = 0
    end: float = 0
    size: int = 0


requests: list[Request] = []


def pump(source: socket.socket, target: socket.socket, notice: Callable[[bytes], Request]) -> None:
    """Bytes move within the kernel, so that the proxy takes little of the cores under test."""
    out, into = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(into, fcntl.F_SETPIPE_SZ, CHUNK_BYTES)
    with suppress(OSError):
        while head := source.recv(512, socket.MSG_PEEK):
            request = notice(head)
            left = os.splice(source.fileno(), into, CHUNK_BYTES)
            request.size += left
            request.end = time.time()
            while left:
                left -= os.splice(out, target.fileno(), left)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
    os.close(out)
    os.close(into)


def serve(client: socket.socket, port: int, delay: float) -> None:
    # A client sends its next request only once the last has an answer.
    answered = Event()
    answered.set()

    request = Request()

    def hold_back(head: bytes) -> Request:
        nonlocal request
        if answered.is_set() and (line := REQUEST_LINE.match(head)):
            answered.clear()
            request = Request(line[0].decode(), time.time())
            requests.append(request)
            time.sleep(delay)
        return request

    def let_through(_: bytes) -> Request:
        answered.set()
        return request

    with client, socket.create_connection(("127.0.0.1", port)) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answers = Thread(target=pump, args=(server, client, let_through), daemon=True)
        answers.start()
        pump(client, server, hold_back)
        answers.join()


def tell_counts() -> None:
    told = 0
    for _ in sys.stdin:
        new = requests[told:]
        told += len(new)
        if trace := os.environ.get("SLOW_LINK_TRACE"):
            with open(trace, "a") as file:
                file.writelines(f"{r.start:.3f} {r.end:.3f} {r.size} {r.line}\n" for r in new)
        print(told, flush=True)


def main() -> None:
    port, delay = int(sys.argv[1]), float(sys.argv[2])
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        print(listener.getsockname()[1], flush=True)
        Thread(target=tell_counts, daemon=True).start()
        while True:
            Thread(target=serve, args=(listener.accept()[0], port, delay), daemon=True).start()


if __name__ == "__main__":
    main()
