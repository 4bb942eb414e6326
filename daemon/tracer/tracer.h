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
