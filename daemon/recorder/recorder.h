// A recorder: perfd's own binary, run again as `perfd --recorder` with a pipe on each side. It reads a
// config, records until its input ends or its target exits, and writes chunks. It needs no signal and no
// state directory.
#pragma once

#define RECORDER_FLAG "--recorder"

// `own_path` is argv[0]. Returns the exit status.
int recorder_main(const char *own_path);
