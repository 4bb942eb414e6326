"""An epoll inside a message does not end it, and a game's loop is no hang: in reports and in triggers."""
import shutil

import pytest

from support.daemon import AS_NOBODY, Daemon, wait_for
from support.paths import ROOT
from support.perfctl import perfctl, report
from support.recordings import MS
from support.rings import await_turnover
from support.schedules import Schedule, explain, faults, libc

GAME = ROOT.parent / "shared/data/simpleperf/studio_game.trace"
WITH_PERFMON = [*AS_NOBODY, "--inh-caps=+perfmon", "--ambient-caps=+perfmon"]
STALL_MS = 700


# ---- Made-up polls: (descriptor, bytes of stack, ms asleep), and perhaps events and the ms of the turn ----

def own(times=1, ms=10, events=0):
    return [(3, 5000, ms, events, 0.1)] * times


def other(ms, deeper=32, times=1, work=0.1, loop=4):
    return [(loop, 5000 + deeper, ms, 0, work)] * times


def long_turns(path, polls):
    """The whole and the unfinished messages of 100 ms or more, to the nearest 10 ms."""
    schedule = Schedule("looper")
    main = schedule.thread("app", 100)
    now = 1
    for descriptor, depth, ms, events, work in polls:
        site = 0, descriptor + 1, 10**9 - depth
        schedule.row("looper", now, "poll_enter", main.tid, *site)
        if ms is not None:
            schedule.row("looper", now + ms, "poll_exit", main.tid, *site, events)
        now += 1000 if ms is None else ms + work
    looper = report(schedule.write(path, end=now))["looper"]
    return [[round(turn["wall_ns"] / MS, -1) for turn in looper[kind] if turn["wall_ns"] >= 100 * MS]
            for kind in ("messages", "unfinished")]


SCENES = {
    "one wait": (own(3) + other(500) + own(), [500], []),
    "a wait with retries": (own(3) + other(50, times=10) + own(), [500], []),
    "a wait for a stream": (own(3) + other(10, 20000, times=40) + own(), [400], []),
    "many waits, each closing its loop": (own(3) + (other(36, 3000) + other(0, 2984, work=3.9)) * 20 + own(),
                                          [800], []),
    "a wait inside a wait": (own(3) + other(100) + other(200, 900, loop=5) + other(200) + own(), [500], []),
    "a wait for ever": (own(3) + other(None), [], [1000]),
    "a wait in each event's message": ((own(events=1) + other(200)) * 3 + own(), [200] * 3, []),
    "a wait in each timer's message": ((own() + other(200, 2000)) * 3 + own(), [200] * 3, []),
    "a wait above the loop's array of events": (own(5) + other(500, -700) + own(), [500], []),
    "a modal loop": (own(3) + other(500, 2000, loop=3) + own(), [], []),
    "a modal loop of its own": (own(3) + other(20, times=20, work=2) + own(), [], []),
    "a slow message in that": (own(3) + other(20, times=3, work=2) + other(20, work=300) +
                               other(20, times=9, work=2) + own(), [300], []),
    "two loops in turn": ((own(ms=200) + other(200, 0)) * 4, [], []),
    "two loops in turn, from two functions": ((own(ms=200) + other(200)) * 4, [], []),
    "a glance at one loop and a sleep in the other": (own(3) + (own(ms=0) + other(200)) * 4, [], []),
    "two loops for a while each": ((own(5, 50) + other(50, 0, times=5)) * 3, [], []),
    "a move to a deeper loop": (own(3) + other(100, times=3) + other(None), [], []),
    "a move to a shallower loop": (own(9) + other(None, -32), [], []),
    "a move to another stack": (own(9) + other(None, 500 << 20), [], []),
    "a wait before the loop": (other(50, 20000, times=5) + own(2, 300) + other(400, 20000) + own(),
                               [400], []),
}


@pytest.mark.parametrize("scene", SCENES)
def test_only_a_wait_in_another_loop_is_part_of_a_message(tmp_path, scene):
    polls, whole, unfinished = SCENES[scene]
    assert long_turns(tmp_path / "x.perfd", polls) == [whole, unfinished]


def test_without_turns_a_wait_in_another_loop_is_a_busy_spell(tmp_path):
    schedule = Schedule("offcpu")
    main = schedule.thread("app", 100)
    for start in (0, 20, 40, 600, 620):
        schedule.wait(main, start, start + 19, ["start", "main", libc("epoll_wait")])
    schedule.wait(main, 60, 599, ["start", "main", "fetch", libc("epoll_wait")])
    [finding] = explain(schedule.write(tmp_path / "x.perfd", end=640))["findings"]
    assert (finding["kind"], finding["function"], finding["ns"]) == ("busy", "fetch", 539 * MS)


def test_a_message_that_is_still_waiting_is_named_where_its_stack_leaves_the_loops(tmp_path):
    schedule = Schedule("offcpu looper")
    main = schedule.thread("app", 100)
    for start in (0, 20, 40):
        schedule.turn(main, start, start + 1)
        schedule.wait(main, start + 1, start + 20, ["main", libc("epoll_wait")])
    schedule.turn(main, 60, None)
    schedule.wait(main, 61, 600, ["main", "fetch", libc("epoll_wait")])
    assert report(schedule.write(tmp_path / "x.perfd"))["looper"]["unfinished"][0]["name"] == "fetch"


# ---- Games ----

def game(path, sources, stall_from=None, swapper=None):
    """It polls once, and then shows a frame every 20 ms for 2 s, but for 600 ms."""
    schedule = Schedule(sources)
    main = schedule.thread("game", 100)
    swapping = schedule.thread(swapper, 100, 101, "game") if swapper else main
    root = "run" if swapper else "android_main"
    schedule.turn(main, 0, None)
    for start in range(0, 2000, 20):
        stalls = stall_from is not None and stall_from <= start < stall_from + 600
        schedule.run(main, start, start + 20, stack="android_main load" if stalls else "android_main update")
        if not stalls:
            schedule.sample(swapping, start + 18, start + 19, [root, libc("eglSwapBuffers")])
            schedule.slice(swapping, "eglSwapBuffers", start + 18, start + 19)
    return schedule.write(path)


@pytest.mark.parametrize("sources, swapper", [
    ("stacks looper", None), ("stacks looper markers", None), ("stacks", None), ("stacks looper", "render")])
@pytest.mark.parametrize("stall_from", [None, 0, 700, 1400])
def test_a_games_loop_is_no_hang_but_its_stall_is_found(tmp_path, sources, swapper, stall_from):
    result = explain(game(tmp_path / "x.perfd", sources, stall_from, swapper))
    assert [(f["function"], round(f["ns"] / MS, -2)) for f in faults(result)] == (
        [] if stall_from is None else [("load", 600)])
    assert any("render loop" in note for note in result["notes"])
    if "looper" in sources:
        looper = report(tmp_path / "x.perfd")["looper"]
        assert len(looper["unfinished"]) == (stall_from == 1400) and looper["render_loops"]


def test_a_game_that_polls_in_every_frame_is_slow_only_where_it_breaks_its_pace(tmp_path):
    schedule = Schedule("stacks looper")
    main = schedule.thread("game", 100)
    start = 0
    for ms in [33] * 20 + [66] + [33] * 20:
        schedule.turn(main, start + 0.1, start + ms)
        schedule.sample(main, start, start + ms - 3, "main update" if ms == 33 else "main load")
        schedule.sample(main, start + ms - 3, start + ms - 1, ["main", libc("eglSwapBuffers")])
        start += ms
    path = schedule.write(tmp_path / "x.perfd")
    assert [finding["function"] for finding in explain(path)["findings"]] == ["load"]
    assert explain(path, "--slow", "20ms")["counts"]["message"]["slow"] == 41


@pytest.mark.skipif(not GAME.exists(), reason=f"{GAME} is absent")
def test_a_phones_game_has_no_hang():
    looper, result = report(GAME)["looper"], explain(GAME)
    [loop] = looper["render_loops"]
    assert looper["unfinished"] == [] and loop["tid"] == 8380 and loop["wall_ns"] > 2500 * MS
    assert {span["tid"] for span in result["spans"] if span["slow"]} == {8337}
    assert "render loop" in perfctl("report", GAME).stdout
    assert report(GAME, "--function", "main")["looper"] == looper


# ---- Real programs ----

@pytest.fixture(params=["exact", "inferred"])
def watcher(request, folder, with_tracefs, public_programs):
    """A daemon, and what to put before a command that it may record."""
    exact = request.param == "exact"
    with Daemon(folder, command=with_tracefs if exact else [*WITH_PERFMON, public_programs[0]]) as daemon:
        yield daemon, [] if exact else AS_NOBODY


def play(daemon, programs, *flags):
    """Each program's messages that are as long as a stall, and how many triggers there were."""
    ring = daemon.begin("-p", ",".join(str(program.pid) for program in programs), "--ring", "1h",
                        "--trigger-on", f"looper:{STALL_MS - 100}ms", *flags)
    for program in programs:
        print(file=program.stdin)
    ended = daemon.finish(ring)
    looper = ended.report()["looper"]
    return [[turn["name"] for turn in looper["messages"] + looper["unfinished"]
             if turn["tid"] == program.pid and turn["wall_ns"] >= STALL_MS * MS]
            for program in programs], ended.session["saves"] + ended.session["suppressed_triggers"]


def test_a_wait_inside_a_message_is_reported_and_triggers(watcher, spawn, build):
    daemon, user = watcher
    scenes = {"nested": "await_answer", "first": "await_answer", "retries": "await_answer",
              "game-stalls": "load_level"}
    programs = [spawn(*user, build("two_loops.c"), scene, ready=True) for scene in scenes]
    assert play(daemon, programs) == ([[name] for name in scenes.values()], len(scenes))


def test_other_loops_and_a_game_are_no_stall_and_trigger_nothing(watcher, spawn, build):
    daemon, user = watcher
    scenes = ["modal", "other-modal", "moves", "in-turn", "game"]
    programs = [spawn(*user, build("two_loops.c"), scene, ready=True) for scene in scenes]
    assert play(daemon, programs) == ([[]] * len(scenes), 0)


def test_swaps_that_only_slices_show_keep_a_game_from_triggering(
        folder, with_tracefs, trace_buffer, spawn, build):
    programs = [spawn(*with_tracefs[:-1], build("two_loops.c"), scene, ready=True)
                for scene in ("marked-game", "marked-game-stalls")]
    with Daemon(folder, command=with_tracefs) as daemon:
        assert play(daemon, programs, "--sources", "stacks,looper,markers")[1] == 1


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_nodes_exec_sync_is_a_message_even_when_it_is_older_than_the_ring(folder, with_tracefs, spawn):
    script = """process.stdin.once("data", () =>
                    child_process.execSync("exec tail --pid=$PPID -f /dev/null"));
                console.log("ready")"""
    node = spawn("node", "-e", script, ready=True)
    with Daemon(folder, command=with_tracefs) as daemon:
        wait_for(lambda: "ep" in open(f"/proc/{node.pid}/wchan").read(), "node to poll")
        ring = daemon.begin("-p", node.pid, "--ring", "400ms", "--trigger-on", "looper:200ms:node")
        print(file=node.stdin)
        wait_for(lambda: daemon.json("show", ring)["saves"], "the trigger")
        await_turnover(daemon, ring)
        later = daemon.pull(daemon.json("trigger", ring)["id"])
        [stuck] = [turn for turn in later.report()["looper"]["unfinished"] if turn["tid"] == node.pid]
    assert stuck["wall_ns"] >= 400 * MS
