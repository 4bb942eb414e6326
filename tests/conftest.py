"""What all tests share. Run them with `make test`, which builds what they need and becomes root."""
import pytest

pytest.register_assert_rewrite("support")
pytest_plugins = ["support.unit_programs"]


def pytest_unconfigure(config):
    """Ends the run with one line that counts it."""
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    outcomes = ("passed", "failed", "error", "skipped")
    passed, failed, errors, skipped = (len(stats.get(outcome, [])) for outcome in outcomes)
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
