// The locks of files.h. Windows cannot lock a folder, nor replace a file that is open, so a lock is a named
// object of the system's: it exists for as long as some process has it open.
#pragma once

void locks_close(int fd);
