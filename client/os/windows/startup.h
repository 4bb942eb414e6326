// What host_prepare sets up in the other files.
#pragma once

// The console outlasts perfctl, so its settings are put back at every kind of exit.
void terminal_prepare(void);
void terminal_restore(void);

void interrupts_prepare(void);

// Does what Ctrl-C does, from any thread.
void interrupts_raise(void);
