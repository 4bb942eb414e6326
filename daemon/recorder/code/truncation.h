// Binaries are mapped, so reading one that someone has truncated meanwhile raises SIGBUS. After this call
// such a read gives zeros instead, and the session goes on without that file's names.
#pragma once

void truncation_survive(void);
