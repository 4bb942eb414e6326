"""What the page's tests ask of a headless browser, with real mouse and key events."""
import abc
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

PATIENCE_SECONDS = 180


class Browser(abc.ABC):
    """One tab. `complaints` and `requests` are those since the last `open`."""

    process: subprocess.Popen[bytes]

    def __init__(self) -> None:
        self.profile = tempfile.mkdtemp(prefix="perfd-browser-")
        self.last_id = 0
        self.events: list[dict[str, Any]] = []
        self.address = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._quit()
        try:
            self.process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.profile, ignore_errors=True)

    @abc.abstractmethod
    def _quit(self) -> None: ...

    @abc.abstractmethod
    def _send(self, request: dict[str, Any]) -> None: ...

    @abc.abstractmethod
    def _read(self) -> str | bytes: ...

    @abc.abstractmethod
    def _clear(self, width: int, height: int) -> None:
        """Leaves an empty tab of this size, in which any address is a new page."""

    @abc.abstractmethod
    def _load(self, address: str) -> None:
        """Returns once it has loaded."""

    @abc.abstractmethod
    def _requested(self) -> list[str]: ...

    @abc.abstractmethod
    def _drag(self, x: float, to_x: float, y: float, shift: bool) -> None: ...

    @abc.abstractmethod
    def _press(self, key: str) -> None: ...

    @abc.abstractmethod
    def _control_wheel(self, x: float, y: float, delta: int) -> None: ...

    @abc.abstractmethod
    def run(self, expression: str) -> Any:
        """Its value, once it has one if it is a promise."""

    @property
    @abc.abstractmethod
    def complaints(self) -> list[dict[str, Any]]:
        """Whatever reached the console."""

    def _receive(self) -> dict[str, Any]:
        message = json.loads(self._read())
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: Any) -> dict[str, Any]:
        self.last_id += 1
        self._send({"id": self.last_id, "method": method, "params": params})
        while (reply := self._receive()).get("id") != self.last_id:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply}")
        return reply["result"]

    def _seen(self, *methods: str) -> list[dict[str, Any]]:
        return [event["params"] for event in self.events if event["method"] in methods]

    @property
    def requests(self) -> list[str]:
        """But for the page itself, and what is inline, such as the font of Firefox's own controls."""
        own = (self.address.partition("#")[0], "data:")
        return [address for address in self._requested() if not address.startswith(own)]

    def wait_until(self, condition: str) -> None:
        """And then until the page has drawn what it was going to."""
        self.run("(async () => { const frame = () => new Promise(requestAnimationFrame);"
                 f"do await frame(); while (!({condition})); await frame(); }})()")

    def settle(self) -> None:
        self.wait_until("!document.body.hasAttribute('aria-busy')")

    def open(self, page: Path, state: str = "", width: int = 1100, height: int = 1000) -> None:
        """`state` is what follows the # of its address."""
        self._clear(width, height)
        self.events.clear()
        self.address = page.resolve().as_uri() + (state and f"#{state}")
        self._load(self.address)
        if self.complaints:  # a script that did not start would be waited for in vain
            raise RuntimeError(self.complaints)
        self.settle()

    def back(self) -> None:
        self.run("new Promise(done => { addEventListener('hashchange', () => done()); history.back(); })")
        self.settle()

    def texts(self, selector: str) -> list[str]:
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def bounds(self, selector: str, text: str = "") -> dict[str, float]:
        """Of the first such element that has the text, once it has been scrolled to."""
        return self.run(f"(e => (e.scrollIntoView({{block: 'nearest'}}), e.getBoundingClientRect().toJSON()))"
                        f"([...document.querySelectorAll({json.dumps(selector)})]"
                        f".find(e => e.textContent.includes({json.dumps(text)})))")

    def drag(self, x: float, to_x: float, y: float, shift: bool = False) -> None:
        self._drag(x, to_x, y, shift)
        self.settle()

    def control_wheel(self, x: float, y: float, delta: int) -> None:
        self._control_wheel(x, y, delta)
        self.settle()

    def click(self, selector: str, text: str = "") -> None:
        bounds = self.bounds(selector, text)
        x = bounds["x"] + bounds["width"] / 2
        self.drag(x, x, bounds["y"] + bounds["height"] / 2)

    def press(self, *keys: str) -> None:
        for key in keys:
            self._press(key)
        self.settle()
