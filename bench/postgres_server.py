"""A real PostgreSQL on loopback, for tests and benchmarks."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


def not_as_root(*command: str) -> list[str]:
    """PostgreSQL refuses root. In a user namespace it still reaches a checkout of root's."""
    if os.geteuid() != 0:
        return list(command)
    apart = ["unshare", "--user", "--map-user=65534", "--map-group=65534"]
    if subprocess.run([*apart, "true"], stderr=subprocess.DEVNULL).returncode == 0:
        return [*apart, *command]
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *command]


@dataclass(frozen=True)
class Database:
    uri: str

    @property
    def psql(self) -> list[str]:
        return ["psql", "-XqAt", "-vON_ERROR_STOP=1", self.uri]

    def __call__(self, sql: str) -> str:
        """What the statements print."""
        done = subprocess.run(self.psql, input=sql, capture_output=True, encoding="utf-8")
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout.removesuffix("\n")


class Server:
    def __init__(self, folder: Path, settings: dict[str, str]) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.folder = folder
        self.admin = Database(f"postgresql://admin@127.0.0.1:{self.port}/postgres")
        own = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        self.flags = [f"--{key}={value}" for key, value in (own | settings).items()]
        create = ["initdb", "-U", "admin", "-E", "UTF8", "--no-locale", "-N", "-A", "trust", "data"]
        subprocess.run(not_as_root(*create), cwd=folder, stdout=subprocess.DEVNULL, check=True)
        # With ssl=on, the server takes nothing but TLS.
        kind = "hostssl" if settings.get("ssl") == "on" else "host"
        (folder / "data/pg_hba.conf").write_text(
            f"{kind} all admin 127.0.0.1/32 trust\n{kind} all all 127.0.0.1/32 scram-sha-256\n"
        )
        if kind == "hostssl":
            self.authority = self.certify("authority")
            self.certify(
                "data/server",
                *("-CA", "authority.crt", "-CAkey", "authority.key"),
                *("-addext", "subjectAltName=IP:127.0.0.1"),
            )
        self.start()

    def certify(self, name: str, *flags: str) -> Path:
        """Makes a key and its certificate, which signs itself unless the flags name a CA."""
        command = ["openssl", "req", "-x509", "-nodes", "-subj", f"/CN={Path(name).name}", *flags]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run(not_as_root(*command), cwd=self.folder, capture_output=True, check=True)
        return self.folder / f"{name}.crt"

    def start(self) -> None:
        log = self.folder / "log"
        with log.open("a") as errors:
            command = not_as_root("postgres", "-D", "data", *self.flags)
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=errors)
        while subprocess.run(["pg_isready", "-q", "-d", self.admin.uri]).returncode != 0:
            if self.process.poll() is not None:
                raise RuntimeError(log.read_text())
            time.sleep(0.02)

    def crash(self) -> None:
        """Sends SIGKILL to the server and each of its processes, and starts it again."""
        server = self.process.pid
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, server, os.WSTOPPED)
        children = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == server:
                    children.append(int(stat.parent.name))
        for child in children:
            os.kill(child, signal.SIGKILL)
        # Their stopped parent cannot reap them, and they must have let go of the shared memory.
        for child in children:
            while Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()[0] != "Z":
                time.sleep(0.01)
        self.process.kill()
        self.process.wait()
        self.start()

    def database(self, name: str) -> Database:
        self.admin(f"CREATE DATABASE {name}")
        return Database(f"postgresql://admin@127.0.0.1:{self.port}/{name}")


@contextmanager
def postgres_server(**settings: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        server = Server(Path(folder), {"wal_level": "logical", "fsync": "off"} | settings)
        try:
            yield server
        finally:
            server.process.send_signal(signal.SIGQUIT)
            server.process.wait()
