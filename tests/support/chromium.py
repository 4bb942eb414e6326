"""Headless Chromium, driven through its DevTools pipe."""
import base64
import fcntl
import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any

from support.browser import PATIENCE_SECONDS, Browser

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--remote-debugging-pipe",
         "--disable-ipc-flooding-protection"]  # tests change the address faster than it would allow
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39,
             "ArrowDown": 40}
CONTROL, SHIFT = 2, 8


class Chromium(Browser):
    def __init__(self) -> None:
        super().__init__()
        (their_in, self.out), (self.source, their_out) = os.pipe(), os.pipe()

        def place_pipes() -> None:
            moved = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5) for end in (their_in, their_out)]
            os.dup2(moved[0], 3)
            os.dup2(moved[1], 4)
        # It refuses to start its sandbox as root.
        self.process = subprocess.Popen(
            ["chromium", *FLAGS, f"--user-data-dir={self.profile}", *["--no-sandbox"] * (os.geteuid() == 0)],
            preexec_fn=place_pipes, close_fds=False, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL)
        os.close(their_in)
        os.close(their_out)
        self.pending = b""
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def _quit(self) -> None:
        os.close(self.out)  # which tells it to exit
        os.close(self.source)

    def _send(self, request: dict[str, Any]) -> None:
        os.write(self.out, json.dumps({**request, **self.session}).encode() + b"\0")

    def _read(self) -> bytes:
        while b"\0" not in self.pending:
            ready = select.select([self.source], [], [], PATIENCE_SECONDS)[0]
            more = os.read(self.source, 1 << 20) if ready else b""
            if not more:
                raise RuntimeError("Chromium does not answer")
            self.pending += more
        text, self.pending = self.pending.split(b"\0", 1)
        return text

    def run(self, expression: str) -> Any:
        result = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        if "exceptionDetails" in result:
            raise RuntimeError(result["result"].get("description"))
        return result["result"].get("value")

    def _clear(self, width: int, height: int) -> None:
        self._load("about:blank")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                  mobile=False)

    def set_system_theme(self, theme: str) -> None:
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])

    def _load(self, address: str) -> None:
        loader = self.call("Page.navigate", url=address)["loaderId"]
        while not any((event["name"], event["loaderId"]) == ("load", loader)
                      for event in self._seen("Page.lifecycleEvent")):
            self._receive()

    @property
    def complaints(self) -> list[dict[str, Any]]:
        return self._seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    def _requested(self) -> list[str]:
        return [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]

    def _mouse(self, kind: str, x: float, y: float, **more: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)

    def _drag(self, x: float, to_x: float, y: float, shift: bool) -> None:
        held = {"button": "left", "clickCount": 1, "modifiers": SHIFT * shift}
        self._mouse("Pressed", x, y, buttons=1, **held)
        self._mouse("Moved", to_x, y, buttons=1, **held)
        self._mouse("Released", to_x, y, **held)

    def _control_wheel(self, x: float, y: float, delta: int) -> None:
        self._mouse("Wheel", x, y, deltaX=0, deltaY=delta, modifiers=CONTROL)

    def _press(self, key: str) -> None:
        text = "\r" if key == "Enter" else key if len(key) == 1 else ""
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                      windowsVirtualKeyCode=KEY_CODES.get(key, 0))

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
