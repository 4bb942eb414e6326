#include "daemon/platform/android/screen.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/android/tools.h"

enum {
    // Before, `input` is a program that starts a runtime of its own.
    FIRST_API_WITH_INPUT_COMMAND = 31,
    MAX_NUMBERS = 5,
};

// `wm size` does not say which way the screen is turned.
bool screen_measure(struct screen *screen, struct error *error)
{
    char *output =
        tool_run((char *[]){ANDROID_CMD, "window", "dump", "displays", NULL}, "measure", "the screen", error);
    if (!output)
        return false;
    const char *size = tool_value_after(tool_value_after(output, "Display: mDisplayId=0"), " cur=");
    bool known =
        sscanf(size, "%5ux%5u", &screen->width, &screen->height) == 2 && screen->width && screen->height;
    free(output);
    return known || FAIL(error, ERROR_UNSUPPORTED, "the window manager does not say how large the screen is");
}

// `argv` begins with ANDROID_CMD and "input".
static bool inject(char **argv, const char *what, unsigned api, struct error *error)
{
    if (api < FIRST_API_WITH_INPUT_COMMAND)
        *++argv = ANDROID_INPUT;
    return tool_run_quietly(argv, "play", what, error);
}

bool screen_press(const char *key, unsigned api, struct error *error)
{
    return inject((char *[]){ANDROID_CMD, "input", "keyevent", (char *)key, NULL}, key, api, error);
}

bool screen_touch(const struct screen *screen, const struct drive_step *step, unsigned api,
                  struct error *error)
{
    char numbers[MAX_NUMBERS][16];
    char *argv[3 + MAX_NUMBERS + 1] = {ANDROID_CMD, "input", step->verb == DRIVE_TAP ? "tap" : "swipe"};
    size_t count = 0;
    for (; count < step->coordinate_count; count++) {
        const struct drive_coordinate *given = &step->coordinates[count];
        unsigned size = count % 2 ? screen->height : screen->width;
        unsigned pixel =
            given->is_percent ? MIN((unsigned)(given->value * size / 100), size - 1) : (unsigned)given->value;
        // Android would drop the touch without a word.
        if (pixel >= size)
            return FAIL(error, ERROR_INVALID, "'%s' is off the screen, which is %u by %u pixels", step->text,
                        screen->width, screen->height);
        snprintf(argv[3 + count] = numbers[count], sizeof *numbers, "%u", pixel);
    }
    if (step->verb == DRIVE_SWIPE)
        snprintf(argv[3 + count] = numbers[count], sizeof *numbers, "%u", (unsigned)(step->ns / NS_PER_MS));
    return inject(argv, step->text, api, error);
}
