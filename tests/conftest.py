"""What all tests share. Run them with `make test`, which builds what they need and becomes root."""
import os

import pytest

# Under sudo, perfctl would give its files to the user who ran the tests.
os.environ.pop("SUDO_UID", None)
# With this, it would ask the network for debug files.
os.environ.pop("DEBUGINFOD_URLS", None)

pytest.register_assert_rewrite("support")
pytest_plugins = ["support.page_fixtures", "support.unit_programs"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two files run at a time. Those that share the virtual device, or the kernel's tracing, take turns."""
    tracing = {item.path for item in items if "with_tracefs" in getattr(item, "fixturenames", ())}
    for item in items:
        boots = item.path.parent.name == "device" and not item.path.name.startswith("test_adb_")
        group = "device" if boots else "tracing" if item.path in tracing else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
    # Each change between a rooted and a stock device restarts adbd.
    items.sort(key=lambda item: [name in getattr(item, "fixturenames", ())
                                 for name in ("android_16", "stock_device")])


def pytest_unconfigure(config):
    """Ends the run with one line that counts it."""
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    outcomes = ("passed", "failed", "error", "skipped")
    passed, failed, errors, skipped = (len(stats.get(outcome, [])) for outcome in outcomes)
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
