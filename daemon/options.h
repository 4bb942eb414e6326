// perfd's command line.
#pragma once

#include "daemon/control/server.h"

struct options {
    enum {
        SERVE,
        SHOW_HELP,
        SHOW_VERSION,
        RECORD,
        TRACE
    } action;
    const char *socket; // NULL for the default
    char *state_dir;
    uid_list allowed_uids;
    bool serve_stdin;
};

extern const char options_help[];

bool options_parse(struct options *options, int argc, char **argv, struct error *error);

void options_free(struct options *options);
