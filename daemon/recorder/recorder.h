// A recorder: perfd's own binary, run again as `perfd --recorder` with a pipe on each side. It reads a
// config, records until its input ends or its target exits, and writes chunks. It needs no signal and no
// state directory.
#pragma once

#define RECORDER_FLAG "--recorder"

// Returns the exit status.
int recorder_main(void);
