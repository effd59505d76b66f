import os
import termios
from contextlib import suppress

from .cli import FAULT_REPORT
from .support import wait_for


class Terminal:
    """A pseudo-terminal, seen from the user's side."""

    def __init__(self, crabbox):
        self._crabbox = crabbox
        self._user, self._device = os.openpty()
        self._shown = b""
        os.set_blocking(self._user, False)
        self.resize(24, 80)

    def start(self, *args, **options):
        """Starts crabbox with this as its controlling terminal and its three streams."""
        # The first terminal that the leader of a session opens becomes the controlling one.
        attach = f'exec "$@" <>{os.ttyname(self._device)} >&0 2>&0'
        return self._crabbox.start(*args, prefix=["sh", "-c", attach, "sh"],
                                   env={"TERM": "xterm"}, **options)

    def screen(self):
        with suppress(OSError):
            while data := os.read(self._user, 65536):
                self._shown += data
        return self._shown.decode(errors="replace")

    def wait_for(self, text):
        wait_for(lambda: text in self.screen(), f"{text!r} on the terminal")

    def type(self, text):
        os.write(self._user, text.encode())

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._user, (rows, columns))

    def modes(self):
        return termios.tcgetattr(self._user)

    def echoes(self):
        return bool(self.modes()[3] & termios.ECHO)

    def close(self):
        print(f"--- the terminal\n{self.screen()}")
        os.close(self._user)
        os.close(self._device)
        assert not FAULT_REPORT.search(self._shown)
