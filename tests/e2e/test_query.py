"""`perfctl query`: its tables, its joins, what it refuses, and the manual's questions."""
import csv
import json
import os
import random
import re
import signal
import sqlite3
import subprocess
from collections import Counter

import pytest

from support.paths import PERFCTL, ROOT
from support.perfctl import perfctl, refusal, report
from support.protos import recording_pb2
from support.queries import IN_SLOW_FRAMES, QUESTIONS, objects, rows
from support.recordings import MS, START_NS, Stream, write_recording
from support.schedules import Schedule, every_part, explain, libc

REAL = ROOT.parent / "shared/data/perfetto"
needs_traces = pytest.mark.skipif(not REAL.is_dir(), reason="needs the traces in ../shared/data")
HOSTILE = '=1+1,"\x1b[2J\n'


def scene(path):
    """A cold start, a quick frame, and a slow one that waits 20 ms for a server."""
    schedule = Schedule("stacks offcpu looper binder markers scheduler resources")
    main = schedule.thread("app", 100, process="com.example", born=1)
    server = schedule.thread("binder", 500, 501, "system_server", target=False)
    schedule.run(main, 1, 20, stack="main walk walk")
    for name, start, end in ("bindApplication", 2, 6), ("activityStart", 7, 8), ("activityResume", 8.5, 9):
        schedule.slice(main, name, start, end)
    schedule.slice(main, "Choreographer#doFrame 1", 10, 20)
    schedule.slice(main, "draw", 12, 14)
    schedule.run(main, 100, 105, stack="main bind")
    schedule.call(main, server, 105, 125)
    schedule.run(server, 105, 125, cpu=1, stack="serve")
    schedule.wait(main, 105, 125, ["main", "bind", libc("ioctl")], server, cpu=1)
    schedule.run(main, 125, 140, stack="main paint")
    schedule.turn(main, 100, 130)
    schedule.slice(main, "Choreographer#doFrame 2", 100, 130)
    schedule.slice(main, "bind", 102, 126)
    schedule.slice(main, "draw", 127, 128)
    schedule.slice(main, HOSTILE, 131, 132)
    schedule.row("markers", 135, "slice_begin", 100, 100, "open")
    for ms, size in (5, 4096), (50, 8192), (120, 100):
        schedule.row("resources", ms, "resource", 100, recording_pb2.RESOURCE_RESIDENT_BYTES, size)
    schedule.row("", 50, "mark", 0, "tapped")
    return schedule.write(path, 140)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return scene(tmp_path_factory.mktemp("query") / "app.perfd")


# ---- The manual ----

# The first rows of each answer on the scene.
ANSWERS = {
    "Which sections take longest?": [("Choreographer#doFrame N", 2, 40 * MS, 30 * MS),
                                     ("bind", 1, 24 * MS, 24 * MS)],
    "What does the main thread do in slow frames?": [("bind", 24 * MS), ("Choreographer#doFrame 2", 5 * MS),
                                                     ("draw", MS)],
    "Was start-up running or waiting?": [("running", 19 * MS)],
    "Which servers do main threads call?": [(500, 1)],
    "Which threads used the CPUs?": [(100, "app", 39 * MS)],
    "Which functions cost most, with their callees?": [("cpu-clock", "main", 39 * MS)],
    "Whose memory peaked highest?": [(100, "com.example", 8192)],
    "Where does `explain` put the slow time?": [("binder", "bind", 20 * MS)],
    "How long do trusted runs take to start?": [("com.example", "cold", 1, 19 * MS)],
    "Who misses deadlines?": [],
}


@pytest.mark.parametrize("question", ANSWERS)
def test_the_manuals_questions_have_the_planted_answers(app, question):
    assert QUESTIONS.keys() == ANSWERS.keys() and len(QUESTIONS) == 10
    assert rows(app, QUESTIONS[question])[:len(ANSWERS[question]) or None] == ANSWERS[question]


# The trace, some columns, and the first rows that Perfetto's trace processor (v47) gives for them.
OF_PERFETTO = {
    # From slice, on threads' tracks.
    "Which sections take longest?": ("app_startup_before", "n ns p95", [
        (1, 2616359294, 2616359294), (1, 1200588035, 1200588035), (145, 940931257, 13957578),
        (56, 906165278, 26276193), (1, 800635468, 800635468)]),
    # From actual_frame_timeline_slice, by surface_frame_token.
    "Who misses deadlines?": ("pixel_compose_scroll", "pid frames missed", [
        (1265, 111, 0), (4586, 67, 0), (9305, 739, 16), (13407, 34, 1)]),
    # From android_binder_txns.
    "Which servers do main threads call?": ("pixel_warm_start", "server_pid calls", [
        (1858, 30), (1042, 24), (515, 19), (1047, 9), (513, 8)]),
    # From sched.
    "Which threads used the CPUs?": ("app_startup_before", "tid ns", [
        (7249, 1074161059), (929, 289152831), (7244, 280848554), (9137, 266378831), (7299, 236211533)]),
    # From the counter mem.rss.
    "Whose memory peaked highest?": ("system_samples", "pid bytes", [
        (10296, 251879424), (582, 222580736), (2262, 219484160), (1371, 157655040), (10393, 153456640)]),
    # From android_startups.
    "How long do trusted runs take to start?": ("pixel_warm_start", "package runs ns", [
        ("androidx.benchmark.integration.macrobenchmark.target", 1, 156515747)]),
}


@needs_traces
@pytest.mark.parametrize("question", OF_PERFETTO)
def test_real_traces_have_the_trace_processors_answers(question):
    trace, columns, expected = OF_PERFETTO[question]
    found = objects(REAL / f"{trace}.pftrace", QUESTIONS[question])[:5]
    assert [tuple(row[name] for name in columns.split()) for row in found] == expected


# ---- The tables ----

def test_every_table_has_the_columns_of_the_schema(app):
    schema = json.loads(perfctl("query", "--schema", "--json").stdout)["tables"]
    text = perfctl("query", "--schema").stdout
    for table in schema:
        names = [column["name"] for column in table["columns"]]
        assert names[0] == "recording" and len(names) <= 62 and f"\n{table['name']}\n" in text
        found = objects(app, f"SELECT * FROM {table['name']}")
        assert found or table["name"] in ("async_slices", "heap_stacks")
        assert all(list(row) == names and row["recording"] == str(app) for row in found)


@pytest.mark.parametrize("flags", [[], ["--from", "101ms", "--to", "129ms"], ["-p", "500"]], ids=str)
def test_tables_agree_with_the_report(app, flags):
    told = report(app, *flags)
    keys = "name count total_ns self_ns cpu_ns blocked_ns p50_ns p95_ns".split()
    assert sorted(rows(app, *flags, """
        SELECT name, count(*), total(wall_ns), total(self_ns), total(cpu_ns), total(blocked_ns),
          median(wall_ns), percentile(wall_ns, 95) FROM slices GROUP BY name""")) == sorted(
        tuple(row[key] for key in keys) for row in told["markers"]["slices"])
    assert dict(rows(app, *flags,
                     """SELECT k.function, sum(weight) FROM samples JOIN stacks k USING (stack_id)
        WHERE event = 'cpu-clock' AND NOT is_repeat GROUP BY 1""")) == {
        row["name"]: row["total_weight"] for row in told["stacks"]["functions"]}
    assert rows(app, *flags, "SELECT total(wall_ns) FROM thread_states WHERE state = 'running'") == [
        (sum(thread["cpu_ns"] for thread in told["scheduler"]["threads"]),)]


@pytest.mark.parametrize("flags", [[], ["--thread", "app"]], ids=str)
def test_parts_and_findings_are_explains_even_under_a_filter(app, flags):
    told = explain(app, *flags)
    parts = Counter((part["kind"], part["ns"], part.get("function")) for span in told["spans"]
                    for part in every_part(span))
    assert ("running", 20 * MS, "serve") in parts
    assert Counter(rows(app, *flags, "SELECT kind, ns, function FROM parts")) == parts
    assert rows(app, *flags, "SELECT text FROM findings ORDER BY rank") == [(row["text"],)
                                                                            for row in told["findings"]]
    assert rows(app, *flags,
                """SELECT DISTINCT p.ns = sum(c.ns) FROM parts p JOIN parts c ON c.parent_id = p.part_id
        AND c.depth = p.depth + 1 GROUP BY p.part_id""") == [(1,)]


def test_what_is_unknown_is_null(app, tmp_path):
    assert rows(app, "SELECT wall_ns, self_ns, cpu_ns, unfinished FROM slices WHERE name = 'open'") == [
        (None, None, None, 1)]
    schedule = Schedule("markers looper")
    main = schedule.thread("app", 100)
    schedule.turn(main, 1, 3)
    schedule.slice(main, "work", 1, 3)
    path = schedule.write(tmp_path / "x.perfd")
    for table in "slices", "messages":
        assert rows(path, f"SELECT cpu_ns, blocked_ns, unknown_ns FROM {table}") == [(None, None, 2 * MS)]
    assert "the table calls is empty" in perfctl("query", path, "SELECT count(*) FROM calls").stderr


def test_counters_marks_and_parents(app):
    assert rows(app, "--from", "60ms", "SELECT value, end_ns FROM counters") == [(8192, START_NS + 120 * MS),
                                                                                 (100, None)]
    assert rows(app, "SELECT name, is_mark, tid FROM instants") == [("tapped", 1, None)]
    assert rows(app, """SELECT p.name FROM slices s JOIN slices p ON p.slice_id = s.parent_id
        WHERE s.name = 'bind'""") == [("Choreographer#doFrame 2",)]


def test_an_event_is_chosen_as_for_report(app):
    sql = "SELECT event, sum(weight) FROM samples GROUP BY 1"
    assert rows(app, sql) == [("cpu-clock", 59 * MS), ("off-cpu", 20 * MS)]
    assert "several events" in perfctl("query", app, sql).stderr
    assert rows(app, "-e", "off-cpu", sql) == [("off-cpu", 20 * MS)]
    assert [weight for _, weight in rows(app, "--time", "wall", sql)] == [79 * MS]


def test_many_recordings_stay_apart_and_carry_their_verdicts(tmp_path):
    first, second = scene(tmp_path / "a.perfd"), scene(tmp_path / "b.perfd")
    lossy = write_recording(tmp_path / "c.perfd",
                            Stream().add("main", 10).lose(recording_pb2.LOSS_CAUSE_RING_FULL, 50))
    assert rows(tmp_path, QUESTIONS[IN_SLOW_FRAMES])[0] == ("bind", 48 * MS)
    assert rows(tmp_path, "SELECT recording, trusted FROM recordings ORDER BY 1") == [
        (str(first), 1), (str(second), 1), (str(lossy), 0)]
    assert rows(lossy, "SELECT text FROM verdict WHERE kind = 'problem'") == [
        (text,) for text in report(lossy)["quality"]["problems"]]
    (tmp_path / "bad.perfd").write_text("nothing")
    said = perfctl("query", first, lossy, tmp_path / "bad.perfd", "SELECT count(*) FROM frames").stderr
    assert "NOT TRUSTED" in said and f"problem: {lossy}: " in said and "it is left out" in said
    assert "only 1 of the 2 recordings have rows in frames" in said
    assert perfctl("query", first, "SELECT 1").stderr.startswith("Verdict: trusted")


# ---- Joins ----

@pytest.fixture(scope="module")
def nested(tmp_path_factory):
    """Threads whose random slices nest, some of them of no length or without an end."""
    schedule, chance = Schedule("markers"), random.Random(1)
    for tid in 103, 100, 101:
        schedule.thread("app", 100, tid)
        depth = ms = 0
        for _ in range(200):
            ms, begins = ms + chance.randrange(3), depth == 0 or chance.random() < 0.5
            depth += 1 if begins else -1
            schedule.row("", ms, *(("slice_begin", tid, 100, chance.choice(["a", "A", "7"])) if begins
                                   else ("slice_end", tid)))
    return schedule.write(tmp_path_factory.mktemp("query") / "nested.perfd")


@pytest.mark.parametrize("condition", [
    "b.thread_id = a.thread_id AND b.start_ns >= a.start_ns AND b.start_ns < a.end_ns",
    "b.tid = a.tid AND b.recording = a.recording AND b.start_ns > a.start_ns AND b.end_ns <= a.end_ns",
    "b.end_ns > a.start_ns AND b.start_ns < a.end_ns",
    "b.name = a.name AND b.end_ns >= a.start_ns AND b.start_ns <= a.start_ns",
    "b.start_ns BETWEEN a.start_ns - 0.5 AND a.end_ns - 0.5",
    "b.name = a.name COLLATE NOCASE AND b.wall_ns = a.wall_ns",
    "b.name = a.depth + 6 AND b.tid = '10' || a.depth AND b.start_ns < 'text'",
    "b.depth IN (a.depth, 1.5, 2.0) AND b.end_ns > a.end_ns",
    "b.parent_id = a.slice_id OR b.end_ns = a.start_ns",
    "b.pid = a.pid AND b.tid = a.tid AND b.name = a.name AND b.depth = a.depth AND b.wall_ns = a.wall_ns",
])
def test_an_indexed_join_finds_what_plain_sqlite_does(nested, condition):
    slices = objects(nested, "SELECT * FROM slices")
    plain = sqlite3.connect(":memory:")
    plain.execute("CREATE TABLE slices ({})".format(", ".join(
        f"{name} {'TEXT' if isinstance(value, str) else 'INTEGER'}" for name, value in slices[0].items())))
    plain.executemany(f"INSERT INTO slices VALUES ({', '.join(f':{name}' for name in slices[0])})", slices)
    sql = f"SELECT a.slice_id, b.slice_id FROM slices a CROSS JOIN slices b ON {condition} ORDER BY 1, 2"
    assert rows(nested, sql) == plain.execute(sql).fetchall() != []


def test_the_manuals_joins_search_by_thread_and_time(app):
    # A plan names what it searches by: a key, the least start, the most start, the least end.
    for question, table, roles in (IN_SLOW_FRAMES, "s", "Sks"), ("Was start-up running or waiting?", "t",
                                                                 "Sek"):
        plans = [row["detail"] for row in objects(app, f"EXPLAIN QUERY PLAN {QUESTIONS[question]}")]
        assert plans[1].startswith(f"SCAN {table} ")
        assert "".join(sorted(plans[1].partition(":")[2][::2])) == roles


def test_the_added_functions(app):
    numbers = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n WHERE x < 1000) "
    assert rows(app, numbers + """SELECT percentile(x, 0), percentile(x, 99.9), percentile(x, 100),
        median(x / 2.0), median(NULL), median(x + (1 << 60)) FROM n""") == [
        (1, 999, 1000, 250.0, None, 2**60 + 500)]
    assert rows(app, """SELECT overlap_ns(1, 5, 3, 9), overlap_ns(1, 2, 3, 4), overlap_ns(1, NULL, 1, 2),
        unnumbered('a12b3')""") == [(2, 0, None, "aNbN")]
    for call in "percentile(x, 101)", "percentile(x, 0.95)", "percentile(x, x)", "median('a')":
        assert "percentile" in refusal("query", app, f"{numbers} SELECT {call} FROM n", status=2)[1]


# ---- Guards and output ----

@pytest.mark.parametrize("sql", [
    "DELETE FROM slices", "INSERT INTO slices (name) VALUES ('a')", "DROP TABLE slices", "CREATE TABLE t (a)",
    "CREATE TEMP VIEW v AS SELECT 1", "ATTACH '{}' AS other", "VACUUM INTO '{}'",
    "SELECT 1; VACUUM INTO '{}'",
    "SELECT load_extension('{}')", "PRAGMA temp_store = FILE", "SELECT * FROM pragma_database_list",
    "UPDATE sqlite_master SET name = 'a'"])
def test_a_query_can_only_read(app, tmp_path, sql):
    message = refusal("query", app, sql.format(tmp_path / "out"), status=2)[1]
    assert re.search("can only read|may not be modified|one statement", message) and not os.listdir(tmp_path)


@pytest.mark.parametrize("sql, hint", [
    ("SELECT * FROM slice", "near it: slices"),
    ("SELECT * FROM xyzzy", "the tables are slices, async_slices"),
    ("SELECT s.nmae FROM slices s", "near it: slices.name"),
    ('SELECT "wal_ns" FROM frames', "near it: frames.wall_ns"),
    ("SELECT dur FROM slices", "near it: slices.wall_ns"),
    ("SELECT weight FROM frames", "other tables have it: samples.weight"),
    ("SELECT * FROM frames JOIN slices USING (thred_id)", "slices.thread_id"),
    ("SELECT percentil(1, 2)", "near it: percentile"),
    ("SELEKT 1", "syntax error"),
    (" ", "is empty"),
    ("SELECT ?", "parameter"),
])
def test_a_mistake_is_named_before_anything_is_loaded(sql, hint):
    assert hint in refusal("query", "absent.perfd", sql, status=2)[1]


def test_the_command_lines_mistakes(app):
    assert "needs SQL" in refusal("query", app, status=2)[1]
    assert "not both" in refusal("query", app, "--csv", "SELECT 1", status=2)[1]
    in_a_later_row = "SELECT abs(-9223372036854775807 - depth) FROM slices"
    assert "integer overflow" in refusal("query", app, in_a_later_row, status=2)[1]


@pytest.mark.parametrize("comment", ["-- slow frames", "--", "--json", "--a=b", "-----\r"])
def test_sql_may_begin_with_a_comment(app, comment):
    assert perfctl("query", app, f"{comment}\nSELECT 7 AS n", "--csv").stdout.split() == ['"n"', "7"]
    assert "unknown option --cvs" in refusal("query", app, f"{comment}\nSELECT 7", "--cvs", status=2)[1]


def test_text_stays_text(app):
    sql = "SELECT name, -1 AS '=n', NULL AS name, 0.5 AS half, x'1b00' AS blob FROM slices"
    sql += " WHERE name LIKE '=%'"
    shown = '=1+1,"\\x1b[2J\\x0a'
    assert objects(app, sql) == [{"name": HOSTILE, "=n": -1, "name:1": None, "half": 0.5, "blob": "1b00"}]
    assert list(csv.reader(perfctl("query", app, "--csv", sql).stdout.splitlines())) == [
        ["name", "'=n", "name:1", "half", "blob"], [f"'{shown}", "-1", "", "0.5", "1b00"]]
    assert perfctl("query", app, sql).stdout.splitlines()[1].split() == [shown, "-1", "NULL", "0.5", "1b00"]
    assert objects(app, "SELECT 1 WHERE 0") == []


ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT x FROM n"


def test_ctrl_c_stops_a_query(app, spawn):
    query = spawn(PERFCTL, "query", app, "--csv", f"{ENDLESS} WHERE x < 3000", stdout=subprocess.PIPE,
                  stderr=subprocess.PIPE)
    assert query.stdout.readline()
    query.send_signal(signal.SIGINT)
    assert query.communicate(timeout=60)[1] == "perfctl: the query was interrupted\n"
    assert query.returncode == 1


def test_a_reader_that_has_seen_enough_stops_a_query(app, spawn):
    query = spawn(PERFCTL, "query", app, ENDLESS, stdout=subprocess.PIPE)
    assert query.stdout.readline().split() == ["x"]
    query.stdout.close()
    assert query.wait(timeout=60) == 0
