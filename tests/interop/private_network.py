"""Runs a command in a network namespace that has loopback and nothing else.

Hudi's timeline server listens on every interface, and has no setting against it.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def only_loopback():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


@cache
def private_network():
    """The words to put before a command; none where this machine allows no such namespace."""
    # Only root needs no user namespace for it.
    for flags in (["--net"], ["--net", "--map-root-user"]):
        prefix = ["unshare", *flags, sys.executable, __file__]
        try:
            subprocess.run([*prefix, "true"], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        return prefix
    return []


def start_loopback():
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@contextmanager
def inside_private_network():
    """Moves this thread there, and so all that it starts. Raises PermissionError unless root."""
    if only_loopback():
        start_loopback()
        yield
        return
    with open("/proc/thread-self/ns/net") as outside:
        os.unshare(os.CLONE_NEWNET)
        try:
            start_loopback()
            yield
        finally:
            os.setns(outside, os.CLONE_NEWNET)


if __name__ == "__main__":
    start_loopback()
    os.execvp(sys.argv[1], sys.argv[1:])
