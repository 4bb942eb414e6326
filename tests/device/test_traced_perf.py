"""Long sessions of a release build, through the real traced and a stand-in for traced_perf."""
import pytest

from support.adb_host import wait_until
from support.adb_perfctl import only_device_code
from support.profileable_app import (APP, installed, leftovers, post, pulled, running_samples,
                                     start_with_looper, waits_in)
from support.tracing import read_gaps, read_rows

pytestmark = only_device_code

RATE = ("-F", "50")


@pytest.fixture
def sampler(device_perfetto):
    return device_perfetto.start_sampler()


def notes_of(perfctl, session):
    return " ".join(perfctl.json("show", session)["notes"])


def await_samples(perfctl, session, tid, after_ns=0):
    wait_until(lambda: any(seen == tid and time > after_ns
                           for seen, time, _ in running_samples(pulled(perfctl, session))), "samples")


def test_stacks_waits_and_messages_have_no_gap_and_follow_new_processes(stock_device, sampler):
    device, perfctl = stock_device, installed(stock_device)
    looper = start_with_looper(device, APP)
    session = perfctl.start("--app", APP, *RATE)
    assert "traced_perf" in notes_of(perfctl, session) and leftovers(device) == []
    post(device, looper)
    post(device, looper)
    remote = device.start_app(APP, "remote")
    await_samples(perfctl, session, remote)
    assert perfctl.json("stop", session)["state"] == "done"

    path = pulled(perfctl, session)
    report = perfctl.json("report", path)
    assert read_gaps(path) == [] and report["stacks"]["lost"] == 0, report["quality"]["notes"]
    assert {"app_message", "app_heavy_work"} <= {row["name"] for row in report["stacks"]["functions"]}
    assert f"at the start of process {remote} have no stacks, before traced_perf" in notes_of(perfctl,
                                                                                              session)
    # Both sessions ran while one gave way to the other.
    samples = sorted((tid, time) for tid, time, _ in running_samples(path))
    assert all(b[1] - a[1] > 200_000 for a, b in zip(samples, samples[1:]) if a[0] == b[0])
    waits = sorted(wait[1:] for wait in waits_in(path) if wait[0] == looper)
    assert waits and all(before[1] <= after[0] for before, after in zip(waits, waits[1:]))

    messages = report["looper"]["messages"]
    resumed = {row.time_ns for row in read_rows(path, "switch") if row.values[0] == looper}
    assert {message["tid"] for message in messages} == {looper}
    assert {message["start_ns"] for message in messages} <= resumed, messages


def test_a_crash_keeps_what_came_and_leaves_no_session(stock_device, device_perfetto, sampler):
    device, perfctl = stock_device, installed(stock_device)
    device.start_app(APP)
    session = perfctl.start("--app", APP, "--sources", "stacks", *RATE)
    wait_until(lambda: "app_heavy_work" in {name for *_, name in running_samples(pulled(perfctl, session))},
               "the app's work")
    assert "perfd linux.perf" in device_perfetto.sessions()
    device.root_shell(f"kill -9 {' '.join(map(str, device.pids('perfd')))}")
    wait_until(lambda: "perfd linux.perf" not in device_perfetto.sessions(), "its session to end")
    assert perfctl.json("show", session)["state"] == "interrupted"
    assert "app_heavy_work" in {name for _, _, name in running_samples(pulled(perfctl, session))}


def test_a_ring_that_crashed_has_the_apps_switches(stock_device, sampler):
    device, perfctl = stock_device, installed(stock_device)
    looper = start_with_looper(device, APP)
    ring = perfctl.start("--app", APP, *RATE, "--ring", "1m")
    assert "traced_perf" in notes_of(perfctl, ring)
    post(device, looper)
    wait_until(lambda: any(row.values[0] == looper for row in read_rows(pulled(perfctl, ring), "switch")
                           if row.values), "a switch")
    device.root_shell(f"kill -9 {' '.join(map(str, device.pids('perfd')))}")
    assert perfctl.json("show", ring)["state"] == "interrupted"
    assert looper in {row.tid for row in read_rows(pulled(perfctl, ring), "switch_in")}


def test_a_ring_outlives_the_sampler_and_saves_a_slow_message(stock_device, device_perfetto, sampler):
    device, perfctl = stock_device, installed(stock_device)
    looper = start_with_looper(device, APP)
    [app] = device.pids(APP)
    ring = perfctl.start("--app", APP, "--sources", "stacks,offcpu,looper", *RATE, "--ring", "1m",
                         "--trigger-on", "looper:50ms")
    await_samples(perfctl, ring, app)
    device.root_shell(f"kill -9 {sampler}")
    gap, *_ = wait_until(lambda: read_gaps(pulled(perfctl, ring)), "a gap")
    device_perfetto.start_sampler()
    await_samples(perfctl, ring, app, gap.last_ns)

    def saves():
        post(device, looper)
        return [save for save in perfctl.json("list", "--label", f"ring={ring}") if save["reason"]]

    save, *_ = wait_until(saves, "a save")
    assert (save["trigger"]["kind"], save["trigger"]["tid"]) == ("looper", looper)
    assert "app_message" in {name for _, _, name in running_samples(pulled(perfctl, save["id"]))}


def test_what_it_would_do_badly_is_left_to_simpleperf(stock_device, sampler):
    device, perfctl = stock_device, installed(stock_device)
    device.start_app(APP)
    for options in (["--duration", "30s", *RATE], ["-F", "1000"], ["--launch", *RATE]):
        session = perfctl.start("--app", APP, "--sources", "stacks", *options)
        assert "the phone's simpleperf" in notes_of(perfctl, session)
        perfctl("stop", session)

    # Android offers it also where it cannot run.
    device.root_shell(f"kill -STOP {sampler}")
    session = perfctl.start("--app", APP, "--sources", "stacks", *RATE)
    assert "the phone's simpleperf" in notes_of(perfctl, session)
