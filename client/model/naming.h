// What the user has given for naming a recording's code better than the device could. A zeroed one adds
// nothing, and hides ART's frames.
#pragma once

#include <stdbool.h>

struct naming {
    struct symbol_files *files; // or NULL
    struct proguard *proguard;  // or NULL
    bool show_art_frames;
};
