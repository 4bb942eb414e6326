"""tests/device/programs/binder_scene.c, which describes the steps, on the virtual device."""
from support.adb_host import wait_until
from support.paths import ROOT
from support.virtual_device import SCRATCH, VirtualDevice


class BinderScene:
    """A client and two servers, set up and still. One can exist at a time, until the device is reset."""

    def __init__(self, device: VirtualDevice, *steps: str) -> None:
        self.device, self.log = device, SCRATCH / "binder_scene.log"
        program = device.push(device.compile(ROOT / "tests/device/programs/binder_scene.c"))
        device.shell(f": >{self.log}")
        device.start(f"sh -c 'exec {program} --wait {' '.join(steps)} >>{self.log} 2>&1'")
        self.client, self.front, self.back = map(int, self._await("ready").split()[1:4])

    def run(self) -> None:
        """Makes the calls, and returns after the last. A one-way call may not have been served by then."""
        self.device.root_shell(f"kill -USR1 {self.client}")
        self._await("done")

    def _await(self, word: str) -> str:
        def has_said_it() -> str:
            text = self.device.read(self.log).decode()
            assert "binder_scene:" not in text, text
            return text if word in text and text.endswith("\n") else ""
        return wait_until(has_said_it, f"the binder scene to say {word}")
