// When a command began its program, and when the last of its threads and descendants exited, by the kernel's
// clock. A session is longer than that at both ends. A zeroed one has seen neither.
#pragma once

#include "daemon/recorder/sampling/cpu_buffers.h"

struct lifetime {
    cpu_buffer_list buffers;
    VEC(int) fds;
    uint64_t exec_ns, last_exit_ns; // 0 if not seen
};

bool lifetime_watch(struct lifetime *lifetime, pid_t pid, note_list *notes, struct error *error);

void lifetime_update(struct lifetime *lifetime);

void lifetime_close(struct lifetime *lifetime);
