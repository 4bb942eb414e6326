// A private daemon's journal is in a temporary folder that no later daemon uses. So if all of its processes
// are killed at once, it takes another private daemon to put the trace settings back.
#pragma once

// Does so for this user's private daemons whose folders are beside this one, and whose tracers have gone.
void orphans_restore_beside(const char *state_dir);
