"""A stand-in for pmud on machines that we lack. What it sends is held against the schema."""

import contextlib
import json
import socket
import threading
from pathlib import Path
from typing import Any, Callable, Optional

from . import schema
from .daemon import Daemon, Pmuctl
from .rpc import Json

# Takes the method or notification, and its result or params, which it may change.
Rewrite = Callable[[str, Any], None]


class Mock:
    """Passes requests on to a real daemon, and rewrites what comes back."""

    def __init__(self, daemon: Daemon, rewrite: Rewrite) -> None:
        self.socket = daemon.directory / "mock.sock"
        self.pmuctl = Pmuctl(daemon.machine, self.socket)
        self._upstream: Path = daemon.socket
        self._rewrite = rewrite
        self._failure: Optional[Exception] = None
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self.socket))
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> "Mock":
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        if self._failure:
            raise self._failure

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        methods: dict[int, str] = {}
        with client, socket.socket(socket.AF_UNIX) as daemon, contextlib.suppress(OSError):
            daemon.connect(str(self._upstream))
            answering = threading.Thread(target=self._answer, args=[daemon, client, methods],
                                         daemon=True)
            answering.start()
            with client.makefile("rb") as lines:
                for line in lines:
                    request = json.loads(line)
                    methods[request["id"]] = request["method"]
                    daemon.sendall(line)
            daemon.shutdown(socket.SHUT_RDWR)
            answering.join()

    def _answer(self, daemon: socket.socket, client: socket.socket,
                methods: dict[int, str]) -> None:
        seen_interval = False
        with contextlib.suppress(OSError), daemon.makefile("rb") as lines:
            for line in lines:
                message: Json = json.loads(line)
                method = message.get("method") or methods[message["id"]]
                try:
                    if "error" not in message:
                        self._rewrite(method, message.get("result", message.get("params")))
                    # Checking hundreds of CPUs takes longer than an interval.
                    if not (seen_interval and method == "session.interval"):
                        schema.check_message(message, method)
                    seen_interval |= method == "session.interval"
                except Exception as failure:
                    self._failure = failure
                    break
                client.sendall(json.dumps(message).encode() + b"\n")
        with contextlib.suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
