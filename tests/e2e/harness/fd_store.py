"""Plays systemd's store of descriptors, so that runs outlive a daemon on the host."""

import selectors
import socket
import sys
import threading
from pathlib import Path

MAX_DESCRIPTORS = 250

# Takes the descriptors, which arrive as 4 and up, and becomes the daemon.
WRAPPER = f"""
import os, socket, sys
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as store:
    store.connect(sys.argv[1])
    names, fds, *_ = socket.recv_fds(store, 65536, {MAX_DESCRIPTORS})
for number, fd in enumerate(fds, 3):
    os.dup2(fd, number)
    os.close(fd)
if fds:
    os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(fds)),
                      LISTEN_FDNAMES=names.decode())
os.execv(sys.argv[2], sys.argv[2:])
"""


class FdStore:
    """Give `wrapper` to a Daemon."""

    def __init__(self, directory: Path) -> None:
        notices, requests = str(directory / "notify"), str(directory / "descriptors")
        self.wrapper = ["env", f"NOTIFY_SOCKET={notices}", f"FDSTORE={MAX_DESCRIPTORS}",
                        sys.executable, "-c", WRAPPER, requests]
        self._kept: list[tuple[str, int]] = []
        self._notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notices.bind(notices)
        self._requests = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._requests.bind(requests)
        self._requests.listen()
        self._closer, self._closed = socket.socketpair()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def close(self) -> None:
        self._closer.close()
        self._thread.join()
        for each in self._notices, self._requests, self._closed:
            each.close()
        for _, fd in self._kept:
            socket.close(fd)

    def _serve(self) -> None:
        with selectors.DefaultSelector() as selector:
            for each in self._notices, self._requests, self._closed:
                selector.register(each, selectors.EVENT_READ)
            while self._closed not in (ready := [key.fileobj for key, _ in selector.select()]):
                # A daemon's last words come before its successor's request.
                (self._take_notice if self._notices in ready else self._hand_over)()

    def _take_notice(self) -> None:
        text, fds, *_ = socket.recv_fds(self._notices, 4096, MAX_DESCRIPTORS)
        fields = dict(line.partition("=")[::2] for line in text.decode().splitlines())
        if "FDSTOREREMOVE" in fields:
            for entry in [entry for entry in self._kept if entry[0] == fields["FDNAME"]]:
                self._kept.remove(entry)
                socket.close(entry[1])
        self._kept += [(fields["FDNAME"], fd) for fd in fds]

    def _hand_over(self) -> None:
        with self._requests.accept()[0] as wrapper:
            names = ":".join(name for name, _ in self._kept) or "none"
            socket.send_fds(wrapper, [names.encode()], [fd for _, fd in self._kept])
