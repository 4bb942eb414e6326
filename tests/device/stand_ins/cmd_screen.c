// `cmd input` and `cmd window`, for a screen of 1080 by 2400 pixels.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "tests/device/stand_ins/cmd.h"

// If a test makes this file, the screen is on its side.
#define TURNED "/data/local/tmp/turned"

// Android says nothing of a key that it does not know, or of a touch that is off the screen.
int input_command(int argc, char **argv)
{
    bool swipes = strcmp(argv[0], "swipe") == 0;
    if (strcmp(argv[0], "keyevent") == 0 && argc == 2) {
        if (strcmp(argv[1], "KEYCODE_HOME") == 0)
            ask_zygote(&(struct zygote_request){.action = ZYGOTE_HOME});
        return 0;
    }
    if (!swipes && strcmp(argv[0], "tap") != 0)
        return -1;
    uint64_t number = 0;
    bool valid = swipes ? argc == 5 || argc == 6 : argc == 3;
    for (int i = 1; i < argc; i++)
        valid &= text_to_number(argv[i], INT32_MAX, &number);
    if (!valid)
        throw_illegal_argument(argv[0], "Error: Invalid arguments for command: ", argv[0]);
    if (swipes) {
        ask_zygote(&(struct zygote_request){.action = ZYGOTE_SWIPE});
        usleep((argc == 6 ? number : 300) * 1000);
    }
    return 0;
}

int window_command(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[0], "dump") != 0 || strcmp(argv[1], "displays") != 0)
        return -1;
    const char *size = access(TURNED, F_OK) == 0 ? "2400x1080" : "1080x2400";
    printf("WINDOW MANAGER DISPLAY CONTENTS (dumpsys window displays)\n  Display: mDisplayId=0 (organized)\n"
           "    init=1080x2400 420dpi cur=%s app=%s rng=1080x1080-2400x2400\n",
           size, size);
    return 0;
}
