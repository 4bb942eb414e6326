// Keeps a recording from replacing what is being recorded: the program, a script, or another of its files.
#pragma once

#include "client/os/destination.h"
#include "client/text/command.h"

// Refuses a destination that the command line also names as something else.
bool command_files_check(const struct invocation *invocation, const struct destination *destination,
                         struct error *error);
