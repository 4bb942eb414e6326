// The tracer: perfd's own binary again, and the one reader of the kernel's trace buffers for all of a
// daemon's sessions. It switches on what its subscribers want between them, passes each the records of its
// sources without looking into them, and puts back what it changed.
//
// The daemon sends descriptors over TRACER_SOCKET: first the journal's, then a socket to each new recorder.
// Whenever the last recorder has gone, the tracer answers with a uint32_t that counts those that it has had.
// It exits once it has none and the daemon has closed the socket.
#pragma once

#define TRACER_FLAG "--tracer"

int tracer_main(void);

// A private daemon's journal is in a temporary folder that no later daemon uses. So if all of its processes
// are killed at once, it takes another private daemon to put the trace settings back. This does so for this
// user's private daemons whose folders are beside this one, and whose tracers have gone.
void orphans_restore_beside(const char *state_dir);
