"""SurfaceFlinger's frame timeline as Perfetto packets, with the numbers of Android's FrameTimelineEvent."""
from support.perfetto import BOOTTIME, ftrace, ftrace_event, marker, packet

MS = 1_000_000
START_NS = 5000 * MS
ON_TIME, LATE, EARLY, DROPPED = 1, 2, 3, 4
VALID, EXPIRED = 1, 2
JANK = {
    "sf_scheduling": 2, "prediction_error": 4, "display_hal": 8, "sf_cpu_deadline_missed": 16,
    "sf_gpu_deadline_missed": 32, "app_deadline_missed": 64, "buffer_stuffing": 128, "unknown": 256,
    "sf_stuffing": 512, "dropped": 1024, "non_animating": 2048, "app_resynced_jitter": 4096,
    "display_not_on": 8192, "display_mode_change": 16384, "display_power_mode_change": 32768,
    "other": 1 << 20,
}
APP, SURFACEFLINGER = 100, 50
WINDOW = "TX - com.example.feed/com.example.feed.Main#7"


def at(ms):
    return START_NS + round(ms * MS)


class FrameTrace:
    """Times are in ms. An app's render thread has the id after its pid."""

    def __init__(self):
        self.packets, self.markers, self.cookies = [], [], 0

    def row(self, kind, start, end, fields):
        self.cookies += 1
        for ms, event in ((start, {kind: {1: self.cookies, **fields}}), (end, {5: {1: self.cookies}})):
            if ms is not None:
                self.packets.append(packet({76: event}, time=at(ms), clock=BOOTTIME, sequence=3))

    def frame(self, vsync, start, end, *jank, due=None, pid=APP, layer=WINDOW, present=None, prediction=VALID,
              buffer=True):
        """It is expected to take 16 ms from `due`, which is its start unless it began late."""
        due = start if due is None else due
        names = {2: vsync, 3: vsync + 5000, 4: pid, 5: layer}
        if prediction == VALID:
            self.row(3, due, due + 16, names)
        self.row(4, start, end, {**names, 6: present or (LATE if jank else ON_TIME),
                                 7: "app_deadline_missed" not in jank, 8: 0, 9: sum(map(JANK.get, jank)) or 1,
                                 10: prediction, 11: buffer})

    def display_frame(self, vsync, start, end, *jank):
        self.row(1, start, start + 10, {2: vsync, 3: SURFACEFLINGER})
        self.row(2, start, end, {2: vsync, 3: SURFACEFLINGER, 4: LATE if jank else ON_TIME, 5: not jank, 6: 1,
                                 7: sum(map(JANK.get, jank)) or 1, 8: VALID})

    def slice(self, name, start, end, pid=APP, tid=None):
        self.markers += [(at(start), tid or pid, f"B|{pid}|{name}"), (at(end), tid or pid, f"E|{pid}")]

    def work(self, vsync, start, ui, draw=2, pid=APP):
        """The render thread starts 1 ms before the main one ends."""
        self.slice(f"Choreographer#doFrame {vsync}", start, start + ui, pid)
        self.slice(f"DrawFrames {vsync}", start + ui - 1, start + ui - 1 + draw, pid, pid + 1)

    def name(self, pid, name):
        """By task_rename, so it has at most 15 characters."""
        self.packets.append(ftrace(1, [ftrace_event(at(0), pid, 236, {1: pid, 3: name})]))

    def bytes(self):
        slices = ftrace(0, [marker(*each) for each in sorted(self.markers)]) if self.markers else b""
        return b"".join(self.packets) + slices

    def write(self, path):
        path.write_bytes(self.bytes())
        return path
