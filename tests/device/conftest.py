"""Each virtual device boots once, when a test first asks for it, and is reset after each test."""
import pytest

from support.adb_host import AdbHost
from support.adb_stand_in import StandInDevice
from support.device_perfetto import UNPACKED, DevicePerfetto
from support.virtual_device import VirtualDevice


def _boot(tmp_path_factory, pages):
    with AdbHost(tmp_path_factory.mktemp(f"device-{pages}")) as host:
        yield VirtualDevice(host, pages)


def _lend(device, mode):
    if device.mode != mode:
        device.set_mode(mode)
    yield device
    device.reset()


@pytest.fixture(scope="session")
def booted_4k(tmp_path_factory):
    yield from _boot(tmp_path_factory, "4k")


@pytest.fixture(scope="session")
def booted_16k(tmp_path_factory):
    yield from _boot(tmp_path_factory, "16k")


@pytest.fixture
def device(booted_4k):
    """The virtual device, with adbd as root."""
    yield from _lend(booted_4k, "root")


@pytest.fixture
def stock_device(booted_4k):
    """The same device as a stock phone: adbd is uid 2000, and ro.debuggable is 0."""
    yield from _lend(booted_4k, "stock")


@pytest.fixture
def android_16(booted_4k):
    """The stock phone, with Android 16's refusal of the kernel's samples."""
    yield from _lend(booted_4k, "stock16")


@pytest.fixture
def device_16k(booted_16k):
    """Another device, on another host, whose kernel has 16 KiB pages."""
    yield from _lend(booted_16k, "root")


@pytest.fixture
def adb_host(tmp_path):
    """A host with no device and no adb server yet."""
    with AdbHost(tmp_path) as host:
        yield host


@pytest.fixture
def stand_in(adb_host):
    """Plugs a StandInDevice into `adb_host`: stand_in(), stand_in(authorized=False)."""
    devices = []

    def plug_in(**options):
        devices.append(StandInDevice(adb_host, **options))
        return devices[-1]

    yield plug_in
    for plugged in devices:
        plugged.close()


@pytest.fixture
def device_perfetto(stock_device):
    if not UNPACKED.exists():
        pytest.skip("Debian unstable's perfetto could not be fetched")
    yield DevicePerfetto(stock_device)
    # Perfetto leaves the buffer so small that perfd would take it to be free.
    stock_device.root_shell("echo 1408 >/sys/kernel/tracing/buffer_size_kb")
