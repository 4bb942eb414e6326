"""A stand-in for heapprofd, by Perfetto's src/profiling/memory. A test says what each process allocates."""
import itertools
import socket
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from support.perfetto import message
from support.traced import Producer, read_fields

NATIVE, JAVA = "libc.malloc", "com.android.art"


@dataclass
class Session:
    config: dict
    heaps: dict = field(default_factory=dict)  # by pid and heap, the rows by function
    dead: dict = field(default_factory=dict)
    ended: set = field(default_factory=set)
    rejected: set = field(default_factory=set)
    interned: set = field(default_factory=set)
    index: itertools.count = field(default_factory=itertools.count)
    unflushed: list = field(default_factory=list)


class Heapprofd(Producer):
    """With `refuses`, it drops each config in silence, as the real one does a config that it dislikes."""

    def __init__(self, traced, refuses=False):
        self.sessions, self.ids, self.refuses = {}, itertools.count(1), refuses
        self.dumps_at_stop, self.closed = True, threading.Event()
        super().__init__(traced, "android.heapprofd", {1: "android.heapprofd", 2: True})

    def close(self):
        with self.lock:
            if not self.closed.is_set():
                self.closed.set()
                self.socket.shutdown(socket.SHUT_RDWR)

    def take_command(self, kind, fields):
        if kind == self.START and not self.refuses:
            config = read_fields(read_fields(fields[2][0])[105][0])
            assert config[1][0] and 9 not in config, "it needs an interval, and must not block the app"
            fixed = {13: 1, 12: {table: {1: 0, 2: ""} for table in (5, 16, 17)}}
            self.sessions[fields[1][0]] = Session(config, unflushed=[fixed])
            threading.Thread(target=self.dump_continuously, args=(fields[1][0],), daemon=True).start()
        elif kind == self.FLUSH:
            for instance in self.sessions:
                self.flush(instance)
        elif kind == self.STOP:
            if session := self.sessions.get(fields[1][0]):
                session.unflushed += [{37: {5: {1: pid, 4: True}}} for pid in session.rejected]
                if self.dumps_at_stop:
                    self.dump(session)
                self.flush(fields[1][0])
                del self.sessions[fields[1][0]]
            self.call("NotifyDataSourceStopped", {1: fields[1][0]})
        super().take_command(kind, fields)

    def flush(self, instance):
        packets, self.sessions[instance].unflushed = self.sessions[instance].unflushed, []
        for packet in packets:
            self.commit(instance, self.buffers[instance], [message(packet)])

    def dump_continuously(self, instance):
        session = self.sessions[instance]
        while not self.closed.wait(read_fields(session.config[6][0])[6][0] / 1000):
            with self.lock:
                self.dump(session)

    def dump(self, session, only_pid=None, flags=None):
        for (pid, heap), rows in session.heaps.items():
            if pid in session.ended or only_pid not in (None, pid):
                continue
            # A stack that had nothing live at the last dump, and has not allocated since, is forgotten.
            for function, count in session.dead.get((pid, heap), []):
                if rows[function][5] == count:
                    del rows[function]
            session.dead[pid, heap] = [(name, row[5]) for name, row in rows.items() if row[2] == row[3]]
            new = {row[1]: name for name, row in rows.items() if row[1] not in session.interned}
            session.interned |= set(new)
            tables = {5: [{1: id_, 2: name} for id_, name in new.items()],
                      17: [{1: id_, 2: "libapp.so"} for id_ in new], 19: [{1: id_, 7: [id_]} for id_ in new],
                      6: [{1: id_, 2: id_, 3: id_, 4: 16 * id_} for id_ in new],
                      7: [{1: id_, 2: [id_]} for id_ in new]}
            heading = {1: pid, 2: [dict(row) for row in rows.values()], 9: time.monotonic_ns(), 11: heap,
                       12: session.config[1][0], **(flags or {})}
            session.unflushed += [{37: {5: heading if rows else None, 6: True, 7: next(session.index)},
                                   12: tables}, {37: {7: next(session.index)}}]

    def session_of(self, pid):
        name = Path(f"/proc/{pid}/cmdline").read_bytes().partition(b"\0")[0]
        return next((each for each in list(self.sessions.values()) if name in each.config[2]), None)

    def allocate(self, pid, function, samples, freed=0, heap=NATIVE):
        """Each sample weighs the interval."""
        with self.lock:
            session = self.session_of(pid)
            if heap.encode() in session.config[20]:
                rows = session.heaps.setdefault((pid, heap), {})
                row = rows.setdefault(function, {1: next(self.ids), 2: 0, 3: 0, 5: 0, 6: 0})
                row[5] += samples
                row[6] += freed
                row[2], row[3] = (count * session.config[1][0] for count in (row[5], row[6]))

    def disconnect(self, pid, flags=None):
        with self.lock:
            for session in self.sessions.values():
                self.dump(session, pid, {6: True, **(flags or {})})
                session.ended.add(pid)
