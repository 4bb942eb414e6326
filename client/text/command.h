// A perfctl command is data: its flags, its help and the function that runs it. Each has a file in
// client/commands and a row in the table there.
#pragma once

#include <stddef.h>

#include "common/base/error.h"
#include "common/base/vec.h"

// Arrays of flags end with a zeroed one.
struct flag {
    const char *name;  // after "--"
    char letter;       // after "-", or 0
    const char *value; // what its value is called in the help; NULL if it takes none
    const char *help;
};

struct given_flag {
    const struct flag *flag;
    const char *value;
};

// One run of perfctl: the parsed command line.
struct invocation {
    const struct command *command;
    VEC(struct given_flag) flags; // in the order given
    VEC(char *) operands;         // followed by NULL
    string_list paths;            // owns the operands that are paths
    bool json;
    // For a command that has printed its result and still must not exit with 0.
    int exit_status;
};

// What a command does with --all-devices, or several -s.
enum fleet_use {
    FLEET_REFUSED,
    // It runs on each device, for a short time, a long one, or as long as a session.
    FLEET_QUICK,
    FLEET_SLOW,
    FLEET_WAITS,
    FLEET_RECORDS, // as FLEET_WAITS, and -o names a folder for the devices' files
    FLEET_FOLLOWS, // as FLEET_WAITS, and its lines are printed as they come
    FLEET_ITSELF,  // it reads those flags itself
};

// Which of a command's operands may be paths.
enum path_operands {
    PATHS_NONE,
    PATHS_ALL,
    PATHS_BUT_LAST,
};

struct command {
    const char *name;
    const char *operands; // for the help
    const char *summary;  // one line
    const char *details;  // more lines for --help, or NULL
    const char *example;
    const struct flag *flags[5];
    size_t min_operands, max_operands;
    enum path_operands paths;
    // The first operand begins another program's command line, so flags after it are not perfctl's.
    bool takes_program;
    // For perfctl's own use, so the overview leaves it out.
    bool internal;
    enum fleet_use fleet;
    // Its operand is a session's id, which only one of many devices has.
    bool names_session;
    // A failure is printed by the caller, which takes the exit status from the error's code.
    bool (*run)(struct invocation *invocation, struct error *error);
    bool prints_notes; // those of the verdict, so that caveats need not go to standard error
};

// The flags that every command takes, before or after its name.
extern const struct flag global_flags[];

// `commands` ends with NULL.
const struct command *command_find(const struct command *const *commands, const char *name,
                                   struct error *error);

// Leaves invocation->command NULL if none was named.
bool invocation_parse(struct invocation *invocation, const struct command *const *commands, int argc,
                      char **argv, struct error *error);

void invocation_free(struct invocation *invocation);

bool flag_given(const struct invocation *invocation, const char *name);

bool flag_any_given(const struct invocation *invocation, const struct flag *flags);

// The last value given, or NULL.
const char *flag_value(const struct invocation *invocation, const char *name);

// The value of --output, with "-" for each name of standard output, or NULL.
const char *flag_output(const struct invocation *invocation);

// Each value in turn, then NULL. Start `cursor` at 0.
const char *flag_next(const struct invocation *invocation, const char *name, size_t *cursor);

// Appends every value, split at commas.
void flag_list(const struct invocation *invocation, const char *name, string_list *list);
