"""Perfetto's packets about processes, tracks and samples, from the field numbers of Perfetto's own protos."""
from support.perfetto import NEEDS_STATE, STATE_CLEARED, packet

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
CPU_CLOCK, PAGE_FAULTS, CPU_CYCLES = 1, 2, 10


def process(pid, *arguments, parent=1, uid=None, start=None):
    return {1: pid, 2: parent, 3: list(arguments), 5: uid, 7: start}


def process_tree(time, processes=(), threads=()):
    """A thread is its tid, its name and its pid."""
    return packet({2: {1: list(processes), 2: [{1: tid, 2: name, 3: pid} for tid, name, pid in threads]}},
                  time, 3)


def packages(uids):
    return packet({47: {1: [{1: name, 2: uid} for name, uid in uids.items()]}}, sequence=4)


def track(uuid, name=None, parent=None, pid=None, tid=None, counter=None, **envelope):
    owner = {4: {1: pid, 2: tid, 5: name}} if tid else {3: {1: pid, 6: name}} if pid else {2: name}
    return packet({60: {1: uuid, 5: parent, 8: counter, **owner}}, **envelope)


def track_event(time, kind, uuid=None, name=None, more=None, **envelope):
    """A name that is a number is interned."""
    named = {10 if isinstance(name, int) else 23: name}
    return packet({11: {9: kind, 11: uuid, **named, **(more or {})}}, time, **envelope)


def sampler(timebase, stacks, sequence=5):
    """The first packet of traced_perf. Stacks get the ids 1, 2 and so on.

    A frame is its function, and then perhaps its file's path, its address and its file's build id.
    """
    tables = {5: [], 6: [], 7: [], 16: [], 17: [], 19: []}

    def intern(table, fields):
        tables[table].append({1: len(tables[table]) + 1, **fields})
        return len(tables[table])

    def frame(function, path="/lib/libgame.so", address=0, build_id=b""):
        parts = [intern(17, {2: part}) for part in path.split("/") if part]
        mapping = intern(19, {2: intern(16, {2: build_id}), 7: parts})
        return intern(6, {2: intern(5, {2: function}), 3: mapping, 4: address})

    for stack in stacks:
        intern(7, {2: [frame(each) if isinstance(each, str) else frame(*each) for each in stack]})
    return packet({}, sequence=sequence, flags=STATE_CLEARED, interned=tables, defaults={12: {1: timebase}})


def sample(time, stack, pid=100, tid=None, cpu=0, count=None, error=None, skipped=None, sequence=5):
    fields = {1: cpu, 2: pid, 3: tid or pid, 4: stack, 6: count, 16: error, 18: skipped}
    return packet({66: fields}, time, sequence, flags=NEEDS_STATE)


def module_symbols(path, build_id, addresses):
    """Each address has its functions, files and lines, from the innermost."""
    symbols = [{1: address, 2: [{1: name, 2: file, 3: line} for name, file, line in lines]}
               for address, lines in addresses.items()]
    return packet({61: {1: path, 2: build_id, 3: symbols}}, sequence=None)


def renamings(package, renamed, original, methods):
    members = [{1: short, 2: name} for short, name in methods]
    return packet({64: {1: package, 3: {1: renamed, 2: original, 4: members}}}, sequence=None)


def process_stats(time, pid, anonymous=None, file=None, shared=None, resident=None, swap=None):
    """Sizes are in KiB."""
    return packet({9: {1: {1: pid, 3: resident, 4: anonymous, 5: file, 6: shared, 7: swap}}}, time, 3)
