"""Reports on other tools' traces: ftrace text, `atrace -z` and systrace pages."""
import gzip
import random
import zlib

import pytest

from support.paths import ROOT
from support.perfctl import perfctl, refusal, report
from support.recordings import Thread
from support.traces import HEADER, IDLE, line, marker, received, switch, transaction, write_trace

PHONES = ROOT.parent / "shared" / "data" / "ftrace"
needs_phone_traces = pytest.mark.skipif(not PHONES.is_dir(), reason=f"{PHONES} is absent")
APP = Thread("app", 100, 100)
SERVER = Thread("binder:200_1", 200, 201)
US = 1000


def story(app=APP, tgid=True):
    """The app makes one call of 900 us inside a slice, and sleeps meanwhile."""
    return [line(us, thread, event, cpu, tgid) for us, thread, cpu, event in [
        (0, IDLE, 0, switch(IDLE, "R", app)),
        (10, IDLE, 1, "cpu_frequency: state=1000000 cpu_id=0"),
        (50, app, 0, marker("B|100|work | more")),
        (100, app, 0, transaction(1, SERVER, flags=0x10, code=7)),
        (101, app, 0, "binder_transaction_alloc_buf: transaction=1 data_size=64 offsets_size=0"),
        (200, app, 0, switch(app, "S", IDLE)),
        (300, SERVER, 1, received(1)),
        (310, SERVER, 1, marker("B|200|AIDL::java::IDisk::read::server")),
        (800, SERVER, 1, transaction(2, app, reply=True)),
        (800, SERVER, 1, f"sched_waking: comm={app.name} pid=100 prio=120 target_cpu=000"),
        (810, SERVER, 1, marker("E|200")),
        (950, IDLE, 0, switch(IDLE, "R", app)),
        (1000, app, 0, received(2)),
        (1050, app, 0, marker("E")),
    ]]


def figures(path):
    return {key: value for key, value in report(path).items() if key != "recording"}


@needs_phone_traces
@pytest.mark.parametrize("name, answers", [
    ("phone_scroll.txt.gz", (1448, 635, 3686738, 168636, 858)),
    ("phone_binder_no_tgid.txt", (189, 78, 2630739, 99096, 268)),
])
def test_phone_traces_give_the_known_answers(name, answers):
    found = report(PHONES / name, "--section", "binder,cpufreq")
    binder = found["binder"]
    assert (binder["completed"], binder["oneway"], binder["total_ns"] / US, binder["max_ns"] / US,
            found["cpufreq"]["events"]) == answers
    assert found["quality"]["trusted"]


@needs_phone_traces
def test_a_launchers_frames_and_clusters_are_found():
    found = report(PHONES / "phone_scroll.txt.gz", "-t", "3553")
    frames, = (row for row in found["markers"]["slices"] if row["name"] == "Choreographer#doFrame")
    assert (frames["count"] - frames["unfinished"], frames["max_ns"]) == (116, 7632 * US)
    assert frames["max_start_ns"] == 41288767925 * US
    assert [cpu["cluster"] for cpu in found["cpufreq"]["cpus"]] == [0, 0, 0, 0, 4, 4, 4, 7]


@needs_phone_traces
def test_catapults_traces_are_read():
    plain = figures(PHONES / "decompressed_atrace_data.txt")
    assert plain["markers"]["count"] == 463
    assert figures(PHONES / "compressed_atrace_data.txt") == plain
    threads = report(PHONES / "atrace_missing_tgids")["scheduler"]["threads"]
    assert ("atrace", 14446, None) in {(row["thread"], row["tid"], row["pid"]) for row in threads}


@pytest.mark.parametrize("tgid", [True, False])
@pytest.mark.parametrize("name", ["app", "my app-2", "a-1 [007] (9)", "x: y pid=3", "-"])
def test_odd_thread_names_and_a_missing_tgid_change_nothing(tmp_path, name, tgid):
    found = report(write_trace(tmp_path / "trace", story(APP._replace(name=name), tgid)), "-p", "100")
    call, = found["binder"]["calls"]
    assert call == {**call, "thread": name, "pid": 100, "server_pid": 200, "server_tid": 201, "code": 7,
                    "method": "IDisk::read", "flag_names": ["accept_fds"], "bytes": 64, "wall_ns": 900 * US,
                    "queue_ns": 200 * US, "service_ns": 500 * US}
    work, = found["markers"]["slices"]
    assert (work["name"], work["cpu_ns"], work["blocked_ns"], work["runnable_ns"]) == (
        "work | more", 250 * US, 600 * US, 150 * US)
    assert "stacks" not in found and found["quality"]["trusted"]


def page(text):
    viewer = b"<script>" + b"var a=[1];" * 50000 + b"</script>\n"
    return (b"<!DOCTYPE html>\n<html>" + viewer + b'<script class="trace-data" type="application/text">\n' +
            text + b"  </script>\n</html>")


WRAPPINGS = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "trailing blanks": lambda text: text.replace(b"\n", b" \t\n"),
    "a NUL": lambda text: b"a\0b\n" + text,
    "two crs": lambda text: text.replace(b"\n", b"\r\r\n"),
    "byte order mark": lambda text: b"\xef\xbb\xbf" + text[len(HEADER):],
    "PowerShell": lambda text: text.decode().replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": lambda text: ("\ufeff" + text.decode()).encode("utf-16-be"),
    "gzipped UTF-16": lambda text: gzip.compress(text.decode().encode("utf-16")),
    "banner": lambda text: b"* daemon started successfully\ncapturing trace... done\nTRACE:\n" + text,
    "no last newline": lambda text: text.rstrip(),
    "gzip": gzip.compress,
    "two gzips": lambda text: gzip.compress(text[:700]) + gzip.compress(text[700:]),
    "atrace -z": lambda text: b"capturing trace... done\nTRACE:\n" + zlib.compress(text),
    "atrace -z through a terminal": lambda text: (b"TRACE:\n" + zlib.compress(text, 0)).replace(b"\n",
                                                                                                b"\r\n"),
    "systrace page": page,
    "gzipped page": lambda text: gzip.compress(page(text)),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_trace_reads_the_same_however_it_was_saved(tmp_path, wrapping):
    plain = write_trace(tmp_path / "plain", story())
    (tmp_path / "saved").write_bytes(WRAPPINGS[wrapping](plain.read_bytes()))
    assert figures(tmp_path / "saved") == figures(plain)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("shift", ["", "#"])
def test_no_character_of_utf_16_is_split_between_reads(tmp_path, encoding, shift):
    name = "绘制" + "🙂" * 50
    events = [line(us, APP, marker("E|100" if us % 2 else f"B|100|{name}")) for us in range(4000)]
    path = tmp_path / "trace"
    path.write_bytes(("\ufeff" + shift + HEADER + "".join(events)).encode(encoding))
    rows = perfctl("query", path, "SELECT name, count(*) FROM slices GROUP BY name", "--csv").stdout
    assert rows.splitlines()[1:] == [f'"{name}",2000']
    path.write_bytes(path.read_bytes()[:-1])
    assert "cut short" in str(report(path)["quality"])


@pytest.mark.parametrize("written, read", [("é\ud83d", "é\ufffd"), ("\ude42x", "\ufffdx"),
                                           ("\ufffe" * 100, "\ufffe" * 100)], ids=["cut", "stray", "mark"])
def test_an_odd_character_of_utf_16_costs_no_other(tmp_path, written, read):
    events = [line(us, APP, marker("E|100" if us % 2 else f"B|100|{written}")) for us in range(4000)]
    path = tmp_path / "trace"
    path.write_bytes((HEADER + "".join(events)).encode("utf-16", "surrogatepass"))
    rows = perfctl("query", path, "SELECT name, count(*) FROM slices GROUP BY name", "--csv").stdout
    assert rows.splitlines()[1:] == [f'"{read}",2000']


@pytest.mark.parametrize("content, cause", [
    (b"shopping list\n", "is not a perfd recording"),
    (HEADER.encode(), "with no events"),
    (gzip.compress(HEADER.encode(), mtime=0)[:30], "cut short or damaged"),
    (HEADER.encode("utf-16"), "with no events"),
])
def test_text_without_events_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "trace").write_bytes(content)
    code, message = refusal("report", tmp_path / "trace")
    assert code == "bad_recording" and cause in message


def test_an_unreadable_event_is_named_by_its_line(tmp_path):
    lines = story()
    lines[6] = line(300, SERVER, "binder_transaction_received: trans", 1)
    found = report(write_trace(tmp_path / "trace", lines))
    assert (found["binder"]["completed"], found["binder"]["unfinished"]) == (0, 1)
    assert "the first at line 10" in found["quality"]["problems"][0]


def test_every_kind_of_marker(tmp_path):
    texts = ["S|100|load|a|5", "G|100|net|fetch|6", "C|100|queue|3", "C|100|queue|-2|category", "I|100|tap",
             "N|100|input|swipe", "F|100|load|a|5", "H|100|net|6", "E|100", "B|100|open", "hello", "B|x|y"]
    lines = [line(10 * i, APP, marker(text)) for i, text in enumerate(texts)]
    markers = report(write_trace(tmp_path / "trace", lines))["markers"]
    assert {row["name"]: row["total_ns"] for row in markers["async_slices"]} == {"load|a": 60 * US,
                                                                                 "fetch": 60 * US}
    assert markers["counters"] == [
        {"name": "queue", "pid": 100, "count": 2, "first": 3, "last": -2, "min": -2, "max": 3}]
    assert [(row["name"], row["track"]) for row in markers["instants"]] == [("tap", None), ("swipe", "input")]
    assert [(row["name"], row["unfinished"]) for row in markers["slices"]] == [("open", 1)]


@pytest.mark.parametrize("written, value", [("2.75", 2), ("1.5e+06", 1500000), ("-1e3|category", -1000),
                                            ("7|2eggs", 7)])
def test_a_counter_may_be_written_as_a_floating_point_number(tmp_path, written, value):
    path = write_trace(tmp_path / "trace", [line(0, APP, marker(f"C|100|heap|{written}"))])
    assert [(row["name"], row["last"]) for row in report(path)["markers"]["counters"]] == [("heap", value)]


def test_old_kernels_binder_lock_counts_as_lock_wait(tmp_path):
    lines = story()
    lines[3:3] = [line(60, APP, "binder_lock: tag=binder_ioctl"),
                  line(90, APP, "binder_locked: tag=binder_ioctl")]
    lines[-2:-2] = [line(960, APP, "binder_lock: tag=binder_thread_read"),
                    line(965, APP, "binder_locked: tag=binder_thread_read")]
    path = write_trace(tmp_path / "trace", lines)
    binder = report(path)["binder"]
    assert binder["lock_wait_ns"] == binder["calls"][0]["lock_wait_ns"] == 35 * US
    assert "global lock took 35.0 us, in 2 waits" in perfctl("report", path).stdout


def test_overwritten_buffers_are_a_gap_until_the_last_has_started(tmp_path):
    lines = story()
    lines.insert(6, "##### CPU 1 buffer started ####\n")
    del lines[1]
    found = report(write_trace(tmp_path / "trace", lines))
    assert (found["binder"]["completed"], found["binder"]["unfinished"]) == (0, 1)
    assert {(gap["source"], gap["total_ns"]) for gap in found["quality"]["gaps"]} == {
        (source, 300 * US) for source in ("binder", "markers", "scheduler")}
    assert not found["quality"]["trusted"]


def random_traffic(chance):
    """Events of threads that call each other and call back, and each call's true times by its code."""
    threads = [Thread(f"t{tid}", tid, tid) for tid in range(10, 16)]
    idle, events, truth, numbers = set(threads), [], {}, iter(range(1, 10**6))

    def emit(thread, text):
        events.append((len(events) * 3, thread, text, chance.randrange(3)))
        return events[-1][0]

    def call(caller, server, depth):
        code = next(numbers)
        sent = emit(caller, transaction(code, server, code=code))
        yield
        taken = emit(server, received(code))
        while depth < 3 and chance.random() < 0.3:
            yield from call(server, caller, depth + 1)
        yield
        reply = next(numbers)
        replied = emit(server, transaction(reply, caller, reply=True))
        yield
        truth[code] = (server.tid, taken - sent, replied - taken, emit(caller, received(reply)) - sent)

    def conversation():
        pair = chance.sample(sorted(idle), 2)
        idle.difference_update(pair)
        yield from call(*pair, 0)
        idle.update(pair)

    running = []
    while len(events) < 600 or running:
        if len(events) < 600 and len(idle) >= 2 and (not running or chance.random() < 0.4):
            running.append(conversation())
            step = running[-1]
        else:
            step = chance.choice(running)
        if next(step, "done") == "done":
            running.remove(step)
    return events, truth


@pytest.mark.parametrize("seed", range(25))
def test_cut_ends_and_lost_events_never_pair_the_wrong_two(tmp_path, seed):
    chance = random.Random(seed)
    events, truth = random_traffic(chance)
    whole = seed == 0
    lines, losing, lost = [], [0, 0, 0], [0, 0, 0]
    for us, thread, text, cpu in events if whole else events[chance.randrange(60):-chance.randrange(1, 60)]:
        if seed % 5 and lines and not losing[cpu] and chance.random() < 0.01:
            losing[cpu] = chance.randrange(1, 8)
        if losing[cpu]:
            losing[cpu] -= 1
            lost[cpu] += 1
            continue
        if lost[cpu]:
            lines.append(f"CPU:{cpu} [LOST {lost[cpu]} EVENTS]\n")
            lost[cpu] = 0
        lines.append(line(us, thread, text, cpu))
    lines += [f"CPU:{cpu} [LOST {count} EVENTS]\n" for cpu, count in enumerate(lost) if count]

    found = report(write_trace(tmp_path / "trace", lines))
    completed = {call["code"]: (call["server_tid"],
                                *(call[key] / US for key in ("queue_ns", "service_ns", "wall_ns")))
                 for call in found["binder"]["calls"] if call["outcome"] == "completed"}
    assert completed == {code: truth[code] for code in completed}
    assert len(completed) == len(truth) if whole else len(completed) > len(truth) / 4
    assert len(found["binder"]["calls"]) == sum("reply=0" in text for text in lines)
    said_lost = sum(int(text.split()[2]) for text in lines if "LOST" in text)
    assert sum(gap["events"] for gap in found["quality"]["gaps"]) == said_lost
    assert found["quality"]["trusted"] == (not said_lost)
