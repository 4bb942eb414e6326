"""Headless Firefox, driven through WebDriver BiDi."""
import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import websocket

from support.browser import PATIENCE_SECONDS, Browser

KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008", "Control": "\ue009", "Escape": "\ue00c",
        "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}
PREFERENCES = {
    # It has no business on the network.
    "network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    # Nothing that depends on how fast the machine is.
    "general.smoothScroll": False, "dom.max_script_run_time": 0,
    "dom.navigation.navigationRateLimit.count": 0, "dom.navigation.locationChangeRateLimit.count": 0,
}


class Firefox(Browser):
    def __init__(self) -> None:
        super().__init__()
        self.context = ""
        Path(self.profile, "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items()))
        self.process = subprocess.Popen(
            ["firefox-esr", "--headless", "--no-remote", "--profile", self.profile,
             "--remote-debugging-port=0", "about:blank"],
            env={"PATH": os.environ["PATH"], "HOME": self.profile, "MOZ_CRASHREPORTER_DISABLE": "1"},
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            self.socket = websocket.create_connection(
                f"ws://127.0.0.1:{self._port()}/session", timeout=PATIENCE_SECONDS, suppress_origin=True,
                http_no_proxy=["127.0.0.1"])
            self.call("session.new", capabilities={})
        except BaseException:
            self.process.kill()
            raise

    def _port(self) -> int:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return json.loads(Path(self.profile, "WebDriverBiDiServer.json").read_text())["ws_port"]
            except (FileNotFoundError, json.JSONDecodeError):
                time.sleep(0.1)
        raise RuntimeError("Firefox does not start")

    def _quit(self) -> None:
        self.socket.shutdown()
        self.process.terminate()

    def _send(self, request: dict[str, Any]) -> None:
        self.socket.send(json.dumps(request))

    def _read(self) -> str:
        return self.socket.recv()

    def run(self, expression: str) -> Any:
        # As JSON, since BiDi has a form of its own for values.
        result = self.call("script.evaluate", target={"context": self.context}, awaitPromise=True,
                           expression=f"Promise.resolve(({expression})).then(JSON.stringify)")
        if "exceptionDetails" in result:
            raise RuntimeError(result["exceptionDetails"]["text"])
        return json.loads(result["result"].get("value", "null"))

    def _clear(self, width: int, height: int) -> None:
        # A new tab, so that nothing left over from the last page can be taken for this one's navigation.
        if self.context:
            self.call("browsingContext.close", context=self.context)
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"],
                  contexts=[self.context])
        self.call("browsingContext.setViewport", context=self.context,
                  viewport={"width": width, "height": height})

    def _load(self, address: str) -> None:
        self.call("browsingContext.navigate", context=self.context, url=address, wait="complete")

    @property
    def complaints(self) -> list[dict[str, Any]]:
        return self._seen("log.entryAdded")

    def _requested(self) -> list[str]:
        return [event["request"]["url"] for event in self._seen("network.beforeRequestSent")]

    def _act(self, device: str, *actions: dict[str, Any], holding: str = "") -> None:
        if holding:
            self._act("key", {"type": "keyDown", "value": KEYS[holding]})
        self.call("input.performActions", context=self.context,
                  actions=[{"type": device, "id": device, "actions": actions}])
        if holding:
            self._act("key", {"type": "keyUp", "value": KEYS[holding]})

    def _drag(self, x: float, to_x: float, y: float, shift: bool) -> None:
        start, end = ({"type": "pointerMove", "x": round(at), "y": round(y)} for at in (x, to_x))
        self._act("pointer", start, {"type": "pointerDown", "button": 0}, end,
                  {"type": "pointerUp", "button": 0}, holding="Shift" * shift)
        # Or whether two clicks are a double one would depend on how fast they came.
        self.call("input.releaseActions", context=self.context)

    def _control_wheel(self, x: float, y: float, delta: int) -> None:
        self._act("wheel", {"type": "scroll", "x": round(x), "y": round(y), "deltaX": 0, "deltaY": delta},
                  holding="Control")

    def _press(self, key: str) -> None:
        self._act("key", *({"type": kind, "value": KEYS.get(key, key)} for kind in ("keyDown", "keyUp")))
