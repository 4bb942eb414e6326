"""The virtual device's release build, and what its recordings hold."""
import itertools

from support.adb_host import wait_until
from support.adb_perfctl import Perfctl
from support.recordings import read_chunks
from support.tracing import read_rows

APP = "com.example.profileable"
RATE = ("-F", "200")
MESSAGES = "/data/local/tmp/messages"


def installed(device):
    perfctl = Perfctl(device.host, device.serial)
    perfctl("install")
    return perfctl


def pulled(perfctl, session):
    perfctl("pull", session, "-o", "app.perfd")
    return perfctl.host.home / "app.perfd"


def await_slices(perfctl, session, count):
    wait_until(lambda: len(read_rows(pulled(perfctl, session), "slice_begin")) >= count, "slices")


def leftovers(device):
    return device.root_shell("pidof simpleperf; ls /data/local/tmp | grep perfd-simpleperf; true").split()


def start_with_looper(device, package):
    """Returns the tid of a thread that sleeps in epoll until `post` gives it a message."""
    device.shell(f"mkfifo -m 666 {MESSAGES}")
    app = device.start_app(package)
    find = f"grep -l looper /proc/{app}/task/*/comm; true"
    return int(wait_until(lambda: device.root_shell(find), "the looper thread").split("/")[4])


def post(device, looper):
    """Returns when the message has been handled."""
    def cpu_ns():
        return int(device.root_shell(f"cat /proc/{looper}/schedstat").split()[0])

    done_ns = cpu_ns() + 100_000_000
    device.shell(f"echo >{MESSAGES}")
    wait_until(lambda: cpu_ns() >= done_ns
               and "(sleeping)" in device.root_shell(f"cat /proc/{looper}/status"),
               "the looper to sleep again")


def samples_in(path):
    """Whether it is a wait, the tid, the time, the weight and the innermost function of each sample."""
    for chunk in read_chunks(path):
        payload, samples = chunk.payload, chunk.payload.samples
        if payload.HasField("segment") and payload.segment.events:
            events, names, functions, frames, tids = payload.segment.events, [], [], [], []
        if not chunk.samples:
            continue
        names += payload.functions.name
        functions += payload.frames.function
        frames += payload.stacks.frame
        tids += [thread.tid for thread in payload.threads]
        times, weights = itertools.accumulate(samples.time_delta), itertools.accumulate(samples.weight_delta)
        columns = zip(times, weights, samples.thread, samples.stack, samples.event)
        for time, weight, thread, stack, event in columns:
            name = names[functions[frames[stack - 1] - 1] - 1] if stack else ""
            yield events[event].off_cpu, tids[thread - 1], chunk.first_ns + time, weight, name


def running_samples(path):
    return [(tid, time, name) for is_wait, tid, time, _, name in samples_in(path) if not is_wait]


def waits_in(path):
    return [(tid, time, time + weight) for is_wait, tid, time, weight, _ in samples_in(path) if is_wait]
