"""Recording on the virtual device, through the real adb."""
import json
import signal
import socket
import struct

import pytest

from support.adb_host import wait_until
from support.adb_perfctl import PUSHED, Cable, Perfctl, only_device_code, read_until
from support.paths import WORKLOADS
from support.protos import perfd_pb2
from support.virtual_device import DEVICE_BUILD, SCRATCH

# The kernel has no user stack to copy in an exec or an exit, which the emulator makes 2% of a short run.
SAMPLING = ("-e", "cpu-cycles:u", "-F", "500")
# How many samples a second the emulator gives depends on the machine's load, so a size sets the length.
UNTIL_ENOUGH = ("--max-size", "16K")
GATE = SCRATCH / "gate"
AWAIT_GATE = f"until [ -e {GATE} ]; do sleep 0.1; done"


def perfctl_for(device):
    return Perfctl(device.host, device.serial)


def push_split(device):
    return device.push(device.compile(WORKLOADS / "split.c"))


def assert_known_split(device, recording):
    stacks = Perfctl(device.host).json("report", recording)["stacks"]
    functions = {function["name"]: function for function in stacks["functions"]}
    assert stacks["event"].startswith("cpu-cycles")
    assert stacks["samples"] > 400
    assert stacks["truncated"] <= stacks["samples"] / 100
    assert functions["_start"]["total"] >= stacks["samples"] * 0.99
    # Of the rounds, not of main, which also reads the clock: the emulator makes that 3 to 5% of the run.
    rounds = functions["one_round"]["total"]
    for name, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
        assert functions[name]["total"] / rounds == pytest.approx(share, abs=0.06)


def finish_at_size_limit(device, record):
    """Ends the program, for which record goes on waiting. Returns all the notes."""
    notes = "".join(iter(lambda: "" if "has ended" in (line := record.stderr.readline()) else line, ""))
    device.root_shell("kill $(pidof split)")
    notes += record.communicate()[1]
    assert record.returncode == 0, notes
    return notes


def test_one_record_from_nothing_installed(device):
    split = push_split(device)
    # With the kernel sampled too, the run must be long enough to outweigh the exec.
    record = perfctl_for(device).spawn("record", "--max-size", "64K", "-o", "first.perfd", "--", split, 1000)
    notes = finish_at_size_limit(device, record)
    assert "pushing perfd" in notes and "sixty" in notes
    assert_known_split(device, "first.perfd")
    assert device.pids("perfctl") == []


@only_device_code
def test_with_16_kib_pages(device_16k):
    split = push_split(device_16k)
    record = ("record", *SAMPLING, *UNTIL_ENOUGH, "-o", "16k.perfd", "--", split, 1000)
    finish_at_size_limit(device_16k, perfctl_for(device_16k).spawn(*record))
    assert_known_split(device_16k, "16k.perfd")


@only_device_code
def test_from_the_shell_of_the_device(stock_device):
    device, split = stock_device, push_split(stock_device)
    for program in ("perfd", "perfctl"):
        device.push(DEVICE_BUILD / "arm64" / program, f"{PUSHED}/{program}")
    flags = " ".join(SAMPLING + UNTIL_ENOUGH)
    record = f"unset TMPDIR; {PUSHED}/perfctl record {flags} -o {SCRATCH}/own.perfd -- {split}"
    shell = device.host.spawn("adb", "shell", f"{record} 1000")
    assert "a private one" in finish_at_size_limit(device, shell)
    device.adb("pull", SCRATCH / "own.perfd")
    assert_known_split(device, "own.perfd")
    assert device.shell(f"ls {SCRATCH}").split() == ["own.perfd", "perfd-profiler", "split"]

    device.shell(f"{PUSHED}/perfctl install")
    assert "this machine's perfd at @perfd" in device.run(f"{record} 0.1", check=True).stderr
    new = f"cd {PUSHED} && mkdir incoming-new && cp perfd perfctl incoming-new && echo >>incoming-new/perfd"
    assert "upgraded" in device.shell(f"{new} && incoming-new/perfctl install")
    device.shell(f"{PUSHED}/perfctl uninstall")
    assert device.shell(f"ls {SCRATCH}").split() == ["own.perfd", "split"]


@only_device_code
def test_from_python_through_a_forward(device):
    perfctl = perfctl_for(device)
    perfctl("install")
    port = int(perfctl("forward").stdout)
    assert perfctl.json("forward")["port"] == port
    by_hand = Perfctl(device.host)("--socket", f"tcp:{port}", "record", "--", "true", status=2)
    assert "leads to another machine" in by_hand.stderr
    with device.host.network():
        sock = socket.create_connection(("127.0.0.1", port))

    def call(**body):
        request = perfd_pb2.Request(id=1, **body).SerializeToString()
        sock.sendall(struct.pack(">I", len(request)) + request)
        replies = []
        while not replies or replies[-1].more:
            size, = struct.unpack(">I", sock.recv(4, socket.MSG_WAITALL))
            replies.append(perfd_pb2.Reply.FromString(sock.recv(size, socket.MSG_WAITALL)))
        assert not replies[-1].HasField("error"), replies[-1]
        return replies

    with sock:
        assert call(hello={"protocol_version": 1})[0].hello.device.architecture == "aarch64"
        pid = device.start(f"{push_split(device)} 1000")
        session = {"id": call(start={"pids": [pid], "frequency": 500})[0].session.id}
        wait_until(lambda: call(show=session)[0].session.samples > 1200, "enough samples")
        call(stop=session)
        recording = b"".join(reply.data.bytes for reply in call(pull=session))
    (device.host.home / "python.perfd").write_bytes(recording)
    assert_known_split(device, "python.perfd")


def test_a_command_keeps_its_words_output_and_status(stock_device):
    perfctl = perfctl_for(stock_device)
    touch = f"touch {SCRATCH}/ran"
    words = ["two words", "", "it's", '"', f"$({touch})", f"`{touch}`", f"'; {touch}; '",
             "a\nb", "\\", "*", "--json"]
    done = perfctl("record", "--", "sh", "-c", "printf '<%s>' \"$@\"; echo oops >&2; exit 7", "sh", *words)
    assert done.stdout == "".join(f"<{word}>" for word in words)
    assert "oops\n" in done.stderr and "sh exited with status 7" in done.stderr

    assert "cannot run $(" in perfctl("record", "--", f"$({touch})", status=1).stderr
    assert "no running process" in perfctl("start", "--process", f"$({touch})", status=1).stderr
    assert "adb's limit" in perfctl("record", "--", "echo", "x" * 70000, status=1).stderr
    assert stock_device.shell(f"ls {SCRATCH}") == "perfd-profiler"

    assert perfctl.json("record", "--duration", "0.5", "--", "sleep", 1000)["command_status"] == 128 + 15
    session = perfctl.start("--", "sh", "-c", AWAIT_GATE)
    assert perfctl.json("show", session)["state"] == "running"
    stock_device.shell(f"touch {GATE}")
    assert perfctl.json("wait", session)["reason"] == "target_exited"
    assert len(perfctl.json("list")) == 3
    assert stock_device.pids("perfctl") == stock_device.pids("sleep") == []


def test_a_session_and_its_command_outlive_the_cable(device):
    split = push_split(device)
    script = f"echo before; {AWAIT_GATE}; seq 30000; {split} 2; exit 3"
    record = perfctl_for(device).spawn("record", *SAMPLING, "-o", "cable.perfd", "--", "sh", "-c", script)
    assert record.stdout.readline() == "before\n"
    device.unplug()
    read_until(record.stderr, "waiting up to")
    device.root_shell(f"touch {GATE}")
    wait_until(lambda: device.pids("split"), "the command to go on")
    device.plug()
    output, notes = record.communicate()
    assert record.returncode == 0, notes
    assert output.split() == [str(number + 1) for number in range(30000)]
    assert "is back" in notes and "exited with status 3" in notes
    session, = perfctl_for(device).json("list")
    stored = device.read(f"{PUSHED}/root-state/recordings/{session['id']}.perfd")
    assert (device.host.home / "cable.perfd").read_bytes() == stored


@only_device_code
def test_a_pull_outlives_the_cable(device):
    perfctl = perfctl_for(device)
    perfctl("install")
    session = perfctl.start("-F", 2000, *UNTIL_ENOUGH, "--", push_split(device), 1000)
    perfctl("wait", session)
    stored = device.read(f"{PUSHED}/root-state/recordings/{session}.perfd")

    with Cable(device, carries=len(stored) // 2) as cable:
        pull = Perfctl(device.host, cable.serial).spawn("pull", session, "-o", "pulled.perfd")
        wait_until(cable.has_stalled.is_set, "half of the recording")
        device.host.adb("disconnect", cable.serial)
        read_until(pull.stderr, "waiting up to")
        device.host.adb("connect", cable.serial)
        assert pull.wait() == 0
    assert (device.host.home / "pulled.perfd").read_bytes() == stored


def test_a_power_cut_leaves_an_interrupted_session_with_its_data(device):
    perfctl = perfctl_for(device)
    record = perfctl.spawn("record", "--json", *SAMPLING, "-o", "cut.perfd", "--", push_split(device), 1000)
    session = read_until(record.stderr, "is recording").split()[2]
    # What perfd wrote two seconds' worth of samples ago has been synced.
    wait_until(lambda: perfctl.json("show", session)["samples"] > 2200, "enough samples")
    device.cut_power()
    device.power_on()
    output, notes = record.communicate()
    assert record.returncode == 1, notes
    assert "started perfd" in notes and "how it ended is not known" in notes
    result = json.loads(output)
    assert (result["state"], result["reason"]) == ("interrupted", "daemon_died")
    assert "command_status" not in result
    assert [entry["state"] for entry in perfctl.json("list")] == ["interrupted"]
    assert_known_split(device, "cut.perfd")


def test_ctrl_c_stops_the_session_and_the_command(device):
    record = perfctl_for(device).spawn("record", "--json", "--", "sh", "-c", "echo begun; exec yes")
    read_until(record.stderr, "begun")
    record.send_signal(signal.SIGINT)
    output, notes = record.communicate()
    assert json.loads(output)["reason"] == "stopped"
    assert "has been terminated" in notes
    assert device.pids("yes") == []


def test_pull_brings_the_sampled_files_that_adb_may_read(stock_device, tmp_path):
    perfctl = perfctl_for(stock_device)
    built = stock_device.compile(WORKLOADS / "split.c")
    program = stock_device.push(built)
    session = perfctl.json("record", *SAMPLING, "--", program, 0.3)["id"]

    def pull(name):
        results = perfctl.json("pull", session, "--binaries", tmp_path / name)["binaries"]
        return next(row for row in results if row["path"] == str(program))

    assert pull("first")["state"] == "copied"
    assert (tmp_path / f"first{program}").read_bytes() == built.read_bytes()
    stock_device.root_shell(f"chown 0 {program}; chmod 700 {program}")
    assert pull("first")["state"] == "present"
    assert "Permission denied" in pull("second")["message"]
