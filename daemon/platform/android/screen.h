// Touches and keys, through Android's `input`. All block until the gesture is over.
#pragma once

#include "common/base/drive_script.h"

struct screen {
    unsigned width, height; // of the default display, as it is turned now
};

bool screen_measure(struct screen *screen, struct error *error);

// `key` is Android's name, such as "KEYCODE_HOME".
bool screen_press(const char *key, unsigned api, struct error *error);

// Plays a tap or a swipe.
bool screen_touch(const struct screen *screen, const struct drive_step *step, unsigned api,
                  struct error *error);
