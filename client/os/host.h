// The operating system that perfctl runs on. Each has a folder here; posix/ is shared by Linux and macOS, and
// not_linux/ by macOS and Windows.
#pragma once

#include <stdbool.h>

struct host {
    const char *name;
    bool is_linux; // only there can perfd run
    const char *program_suffix;
    const char *file_opener; // the program that shows a file, or NULL if that takes none
    struct {
        const char *variable, *below;
    } android_studio_sdk;
};

extern const struct host host;

// main's first step. Afterwards arguments, variables and the standard streams are UTF-8 bytes, untranslated.
void host_prepare(int *argc, char ***argv);

// A path that runs this perfctl. The caller frees it.
char *host_own_program(void);
