#include "daemon/options.h"

#include <getopt.h>
#include <unistd.h>

#include "common/base/text.h"
#include "daemon/platform/android/android.h"
#include "daemon/recorder/recorder.h"
#include "daemon/tracer/tracer.h"

#define SYSTEM_STATE_DIR "/var/lib/perfd"

const char options_help[] =
    "usage: perfd [--socket ADDR] [--state-dir DIR] [--allow-uid UID]\n\n"
    "The profiler daemon. It stays in the foreground, and SIGTERM ends it cleanly.\n\n"
    "Options:\n"
    "  --socket ADDR     a path, or @name for an abstract socket (default " ADDRESS_DEFAULT ")\n"
    "  --state-dir DIR   where sessions are kept (default " SYSTEM_STATE_DIR " for root,\n"
    "                    else $XDG_STATE_HOME/perfd or ~/.local/state/perfd)\n"
    "  --allow-uid UID   serve this user too, with perfd's own rights; may be repeated\n"
    "  --serve-stdin     serve only the socket on standard input, and exit when it closes\n"
    "  --help, --version\n\n"
    "Example:\n"
    "  sudo perfd --allow-uid $(id -u)\n";

static char *default_state_dir(void)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (geteuid() != 0 && state && *state)
        return xasprintf("%s/perfd", state);
    if (geteuid() != 0 && home && *home)
        return xasprintf("%s/.local/state/perfd", home);
    return xstrdup(SYSTEM_STATE_DIR);
}

static bool apply_option(struct options *options, int letter, const char *word, struct error *error)
{
    uint64_t uid;
    switch (letter) {
    case 's':
        options->socket = optarg;
        return true;
    case 'd':
        free(options->state_dir);
        options->state_dir = xstrdup(optarg);
        return true;
    case 'u':
        if (!text_to_number(optarg, UINT32_MAX - 1, &uid))
            return FAIL(error, ERROR_USAGE, "--allow-uid takes a numeric user id, not '%s'", optarg);
        VEC_PUSH(&options->allowed_uids, uid);
        return true;
    case 'i':
        options->serve_stdin = true;
        return true;
    case 't':
        options->action = TRACE;
        return true;
    case 'h':
    case 'v':
    case 'r':
        options->action = letter == 'h' ? SHOW_HELP : letter == 'v' ? SHOW_VERSION : RECORD;
        return true;
    case ':':
        return FAIL(error, ERROR_USAGE, "%s needs a value; see 'perfd --help'", word);
    default:
        return FAIL(error, ERROR_USAGE, "unknown option %s; see 'perfd --help'", word);
    }
}

bool options_parse(struct options *options, int argc, char **argv, struct error *error)
{
    static const struct option known[] = {
        {"socket", required_argument, NULL, 's'},
        {"state-dir", required_argument, NULL, 'd'},
        {"allow-uid", required_argument, NULL, 'u'},
        {"serve-stdin", no_argument, NULL, 'i'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {&RECORDER_FLAG[2], no_argument, NULL, 'r'},
        {&TRACER_FLAG[2], no_argument, NULL, 't'},
        {0},
    };
    *options = (struct options){.state_dir = default_state_dir()};
    // adbd's connections come from this user, unless it runs as root.
    if (android_is_present())
        VEC_PUSH(&options->allowed_uids, ANDROID_SHELL_UID);
    for (int letter, word = 1; (letter = getopt_long(argc, argv, "+:h", known, NULL)) != -1; word = optind)
        if (!apply_option(options, letter, argv[word], error))
            return false;
    return optind == argc ||
           FAIL(error, ERROR_USAGE, "unexpected argument '%s'; see 'perfd --help'", argv[optind]);
}

void options_free(struct options *options)
{
    free(options->state_dir);
    VEC_FREE(&options->allowed_uids);
}
