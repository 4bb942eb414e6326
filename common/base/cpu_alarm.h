// Breaks off a computation that takes too long. There is one alarm, for one thread at a time.
#pragma once

// After so much CPU time, under a second, `jump_out` interrupts the caller. It must leave by siglongjmp.
void cpu_alarm_set(unsigned microseconds, void (*jump_out)(void));

void cpu_alarm_clear(void);
