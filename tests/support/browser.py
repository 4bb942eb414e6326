"""Headless Chromium, driven through its DevTools pipe with real mouse and key events."""
import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 60
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--remote-debugging-pipe"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39,
             "ArrowDown": 40}
CONTROL, SHIFT = 2, 8


class Browser:
    """One tab. `complaints` and `requests` are those since the last `open`."""

    def __init__(self) -> None:
        self.profile = tempfile.mkdtemp(prefix="perfd-chromium-")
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
        self.last_id = 0
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.out)  # which tells it to exit
        os.close(self.source)
        try:
            self.process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.profile, ignore_errors=True)

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self.pending:
            ready = select.select([self.source], [], [], PATIENCE_SECONDS)[0]
            more = os.read(self.source, 1 << 20) if ready else b""
            if not more:
                raise RuntimeError("Chromium does not answer")
            self.pending += more
        text, self.pending = self.pending.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: Any) -> dict[str, Any]:
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        os.write(self.out, json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self.last_id:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def run(self, expression: str) -> Any:
        """Its value, once it has one if it is a promise."""
        result = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        if "exceptionDetails" in result:
            raise RuntimeError(result["result"].get("description"))
        return result["result"].get("value")

    def settle(self) -> None:
        """Waits until the page has started, and has drawn what it was going to."""
        self.run("(async () => { const frame = () => new Promise(requestAnimationFrame);"
                 "do await frame(); while (document.body.hasAttribute('aria-busy')); await frame(); })()")

    def open(self, page: Path, width: int = 1100, height: int = 1000, dark: bool = False) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                  mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.events.clear()
        self.address = page.resolve().as_uri()
        self.call("Page.navigate", url=self.address)
        while not self._seen("Page.loadEventFired"):
            self._receive()
        if self.complaints:  # a script that did not start would be waited for in vain
            raise RuntimeError(self.complaints)
        self.settle()

    def _seen(self, *methods: str) -> list[dict[str, Any]]:
        return [event["params"] for event in self.events if event["method"] in methods]

    @property
    def complaints(self) -> list[dict[str, Any]]:
        """Whatever reached the console."""
        return self._seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    @property
    def requests(self) -> list[str]:
        """But for the page itself."""
        addresses = (event["request"]["url"] for event in self._seen("Network.requestWillBeSent"))
        return [address for address in addresses if address != self.address]

    def texts(self, selector: str) -> list[str]:
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def bounds(self, selector: str, text: str = "") -> dict[str, float]:
        """Of the first such element that has the text, once it has been scrolled to."""
        return self.run(f"(e => (e.scrollIntoView({{block: 'nearest'}}), e.getBoundingClientRect().toJSON()))"
                        f"([...document.querySelectorAll({json.dumps(selector)})]"
                        f".find(e => e.textContent.includes({json.dumps(text)})))")

    def mouse(self, kind: str, x: float, y: float, **more: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)

    def drag(self, x: float, to_x: float, y: float, modifiers: int = 0) -> None:
        held = {"button": "left", "clickCount": 1, "modifiers": modifiers}
        self.mouse("Pressed", x, y, buttons=1, **held)
        self.mouse("Moved", to_x, y, buttons=1, **held)
        self.mouse("Released", to_x, y, **held)
        self.settle()

    def click(self, selector: str, text: str = "") -> None:
        bounds = self.bounds(selector, text)
        x = bounds["x"] + bounds["width"] / 2
        self.drag(x, x, bounds["y"] + bounds["height"] / 2)

    def press(self, *keys: str) -> None:
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0))
        self.settle()

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
