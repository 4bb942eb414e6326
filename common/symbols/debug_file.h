// Finds the separate file that has what was stripped from an ELF file, where gdb and Linux perf look: by
// build id, and by the name in .gnu_debuglink. A file is taken only if its build id or its checksum proves it
// to be of that build.
#pragma once

#include "common/symbols/elf_image.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

// Gives the image its debug file, if it lacks one and one is found. `path` is the image's own, below `root`,
// which is empty or stands for the root of the image's file system. Call it before the image is shared.
void debug_file_attach(struct elf_image *image, const char *root, const char *path);
