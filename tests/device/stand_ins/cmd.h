// What the parts of the stand-in for `cmd` share.
#pragma once

#include "tests/device/stand_ins/android.h"

// How an exception in the service reaches the caller.
_Noreturn void throw_illegal_argument(const char *command, const char *message, const char *detail);

struct zygote_reply ask_zygote(const struct zygote_request *request);

// These take the words after the service's name, and return the exit status, or -1 if the command is not
// theirs.
int art_command(int argc, char **argv);
int input_command(int argc, char **argv);
int window_command(int argc, char **argv);

// What androidx.profileinstaller answers in the app; 0 if the app lacks it.
int installer_receive(const struct package *package, const char *action, const char *operation);
