"""A TCP relay on loopback that stands for a network: slow, far away, frozen or cut."""

import queue
import socket
import threading
import time
from contextlib import suppress
from typing import Callable, Optional

CHUNK = 256 * 1024
CHUNKS_IN_FLIGHT = 1024


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _shut(end: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    with suppress(OSError):
        end.shutdown(how)


class Relay:
    """Forwards `port` to `target_port` until close().

    `round_trip` (seconds) and `bandwidth` (bytes a second each way, 0 for no limit) may change at
    any time. `sent` counts the bytes towards the target, and `received` those from it.
    """

    def __init__(self, target_port: int, round_trip: float = 0, bandwidth: float = 0) -> None:
        self.target_port = target_port
        self.round_trip = round_trip
        self.bandwidth = bandwidth
        self.sent = 0
        self.received = 0
        self.connections = 0
        self._lock = threading.RLock()
        self._ends: set[socket.socket] = set()
        self._refusing = False
        self._flowing = threading.Event()
        self._flowing.set()
        self._alarm: Optional[tuple[int, Callable[[], None], threading.Event]] = None
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = int(self._listener.getsockname()[1])
        self._acceptor = _in_background(self._accept)

    def __enter__(self) -> "Relay":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reset_counts(self) -> None:
        with self._lock:
            self.sent = self.received = self.connections = 0

    def freeze(self) -> None:
        """Holds every byte until restore(), as when a laptop sleeps. Connections stay open."""
        self._flowing.clear()

    def cut(self) -> None:
        """Breaks the open connections. New ones work."""
        with self._lock:
            for end in self._ends:
                _shut(end)

    def unplug(self) -> None:
        """Breaks the open connections, and every new one until restore()."""
        self._refusing = True
        self.cut()

    def restore(self) -> None:
        with self._lock:
            self._alarm = None
            self._refusing = False
            self._flowing.set()

    def after_sending(self, count: int, action: Callable[[], None]) -> threading.Event:
        """Calls `action` once, when `count` more bytes have been sent. The event tells of it."""
        done = threading.Event()
        self._alarm = (self.sent + count, action, done)
        return done

    def close(self) -> None:
        _shut(self._listener)
        self._acceptor.join()
        self._listener.close()
        self.unplug()
        self._flowing.set()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                _in_background(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        with client, socket.socket() as server, suppress(OSError):
            if self._refusing:
                return
            server.connect(("127.0.0.1", self.target_port))
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                if self._refusing:
                    return
                self.connections += 1
                self._ends |= {client, server}
            replies = _in_background(self._carry, server, client, False)
            self._carry(client, server, True)
            replies.join()
            with self._lock:
                self._ends -= {client, server}

    def _carry(self, source: socket.socket, sink: socket.socket, outward: bool) -> None:
        """Carries one direction. Only delayed bytes pay for a second thread."""
        delayed: queue.Queue[tuple[float, bytes]] = queue.Queue(CHUNKS_IN_FLIGHT)
        courier = _in_background(self._deliver_when_due, delayed, source, sink, outward)
        line_free_at = 0.0
        with suppress(OSError):
            while data := source.recv(CHUNK):
                if bandwidth := self.bandwidth:
                    now = time.monotonic()
                    # The slack makes up for sleeps that ran over.
                    line_free_at = max(line_free_at, now - 0.002) + len(data) / bandwidth
                    time.sleep(max(0, line_free_at - now))
                if self.round_trip:
                    delayed.put((time.monotonic() + self.round_trip / 2, data))
                else:
                    delayed.join()
                    self._deliver(data, source, sink, outward)
        delayed.put((0, b""))
        courier.join()
        self._flowing.wait()
        _shut(sink, socket.SHUT_WR)

    def _deliver_when_due(
        self,
        delayed: "queue.Queue[tuple[float, bytes]]",
        source: socket.socket,
        sink: socket.socket,
        outward: bool,
    ) -> None:
        for due, data in iter(delayed.get, (0, b"")):
            time.sleep(max(0, due - time.monotonic()))
            self._deliver(data, source, sink, outward)
            delayed.task_done()

    def _deliver(
        self, data: bytes, source: socket.socket, sink: socket.socket, outward: bool
    ) -> None:
        self._flowing.wait()
        # Counted first, so that whoever has the bytes also sees them in the count.
        with self._lock:
            if outward:
                self.sent += len(data)
            else:
                self.received += len(data)
        try:
            sink.sendall(data)
        except OSError:
            _shut(source)
        with self._lock:
            if outward and self._alarm and self.sent >= self._alarm[0]:
                _, action, done = self._alarm
                self._alarm = None
                action()
                done.set()
