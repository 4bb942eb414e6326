// The kernel wakes a real-time thread on the CPU where it last ran, even while another is idle. So a draining
// thread that has once shared a CPU with the target would go on interrupting it. This moves it aside.
#pragma once

#include "daemon/recorder/sampling/cpu_buffers.h"

// Moves the calling thread if some CPU has had far fewer records than its own since the last judgement. The
// thread may still run on any CPU that it could before.
void placement_avoid_target(cpu_buffer_list *buffers);
