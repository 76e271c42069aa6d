"""A JSON-RPC client that holds every message against the schema."""

import collections
import contextlib
import itertools
import json
from typing import Any, Iterator, Optional, Union

from . import TIMEOUT_S, schema
from .machine import Stream

Json = dict[str, Any]
Session = Union[int, str]


class RpcError(Exception):
    def __init__(self, error: Json) -> None:
        self.code: int = error["code"]
        self.message: str = error["message"]
        self.data: Json = error["data"]
        self.kind: str = self.data["kind"]
        self.hint: Optional[str] = self.data.get("hint")
        super().__init__(f"{self.kind}: {self.message} (hint: {self.hint})")


def refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def requests_in(text: str) -> Iterator[Json]:
    """As many as can be made out, from the start."""
    with contextlib.suppress(ValueError, RecursionError):
        while text := text.lstrip():
            value, end = json.JSONDecoder().raw_decode(text)
            text = text[end:]
            batch = value if isinstance(value, list) else [value]
            yield from (request for request in batch if isinstance(request, dict))


class Rpc:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._ids = itertools.count(1)
        self._methods: dict[str, str] = {}
        self._raw = b""
        self._raw_seen = 0
        self._replies: dict[Any, Json] = {}
        self._notifications: collections.deque[Json] = collections.deque()

    def close(self) -> None:
        self.stream.kill()

    def call(self, method: str, **params: Any) -> Any:
        """The result. Raises RpcError."""
        return self.receive(self.send(method, **params))

    def fails(self, kind: str, method: str, **params: Any) -> RpcError:
        """Makes a call that must fail with that kind of error."""
        return self.receive_error(kind, self.send(method, **params))

    def pages(self, method: str, key: str, **params: Any) -> list[Json]:
        """The entries under `key` of all pages."""
        page = self.call(method, **params)
        entries: list[Json] = page[key]
        while page["next"] is not None:
            page = self.call(method, cursor=page["next"], **params)
            entries += page[key]
        return entries

    def send(self, method: str, **params: Any) -> int:
        """Makes a call without waiting, and gives the id by which to receive its answer."""
        number = next(self._ids)
        self._methods[repr(number)] = method
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        self.stream.write(json.dumps(request).encode() + b"\n")
        return number

    def receive(self, number: int, timeout: float = TIMEOUT_S) -> Any:
        while number not in self._replies:
            self._file_next(timeout)
        reply = self._replies.pop(number)
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def receive_error(self, kind: str, number: int) -> RpcError:
        try:
            result = self.receive(number)
        except RpcError as error:
            assert error.kind == kind, f"expected {kind}, but got {error}"
            return error
        raise AssertionError(f"expected {kind}, but got {result}")

    def notification(self, timeout: float = TIMEOUT_S) -> Json:
        """The next one, with its `method` and `params`."""
        while not self._notifications:
            self._file_next(timeout)
        return self._notifications.popleft()

    def send_raw(self, data: Union[str, bytes]) -> None:
        """Sends anything, for tests of the protocol. message() reads the answers."""
        data = data.encode() if isinstance(data, str) else data
        self._raw += data
        self.stream.write(data)

    def message(self, timeout: float = TIMEOUT_S) -> Any:
        """The next line: a reply, a batch of them or a notification. None at the end."""
        line = self.stream.read_line(timeout)
        if not line:
            return None
        parsed = json.loads(line.decode(), parse_constant=refuse_constant)
        for message in parsed if isinstance(parsed, list) else [parsed]:
            method = self._method_of(message.get("id")) if "result" in message else None
            schema.check_message(message, method)
        return parsed

    def _method_of(self, request_id: Any) -> Optional[str]:
        if len(self._raw) > self._raw_seen:
            self._raw_seen = len(self._raw)
            text = self._raw.decode(errors="replace").replace("\ufeff", "")
            # A line that cannot be made out must not hide those after it.
            for part in (*text.split("\n"), text):
                self._methods |= {repr(request["id"]): request["method"]
                                  for request in requests_in(part)
                                  if "id" in request and "method" in request}
        return self._methods.get(repr(request_id))

    def _file_next(self, timeout: float) -> None:
        message = self.message(timeout)
        if message is None:
            raise ConnectionError("the daemon hung up")
        if "method" in message:
            self._notifications.append(message)
        elif message["id"] is None:
            raise RpcError(message["error"])
        else:
            self._replies[message["id"]] = message

    def stage(self, **config: Any) -> int:
        """Stages a new session, by default on all CPUs, and gives its id."""
        config.setdefault("target", {"cpus": "all"})
        return int(self.call("session.stage", config=config)["session"])

    def begin(self, **config: Any) -> int:
        """Stages and starts."""
        session = self.stage(**config)
        self.start(session)
        return session

    def start(self, session: Session, **params: Any) -> Any:
        return self.call("session.start", session=session, **params)

    def read(self, session: Session, **params: Any) -> Any:
        return self.call("session.read", session=session, **params)

    def stop(self, session: Session, **params: Any) -> Any:
        return self.call("session.stop", session=session, **params)

    def wait(self, session: Session, **params: Any) -> Any:
        return self.call("session.wait", session=session, **params)

    def get(self, session: Session, **params: Any) -> Any:
        return self.call("session.get", session=session, **params)

    def series(self, session: Session, **params: Any) -> list[Json]:
        return self.pages("session.series", "intervals", session=session, **params)

    def sessions(self, **params: Any) -> list[Json]:
        return self.pages("session.list", "sessions", **params)

    def status(self, outsiders: bool = False) -> Any:
        return self.call("pmu.status", outsiders=outsiders)
