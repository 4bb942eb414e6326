// perfctl: sends requests to perfd, and reads its recordings.
#include <errno.h>

#include "client/commands/commands.h"
#include "client/lab/fleet.h"
#include "client/os/host.h"
#include "client/os/interrupts.h"
#include "client/os/linux/private_daemon.h"
#include "client/os/terminal.h"
#include "client/text/help.h"
#include "client/text/print.h"
#include "common/base/version.h"

enum {
    EXIT_USAGE = 2,
    EXIT_UNREACHABLE = 3,
};

static void announce_leftovers(bool again)
{
    string_list notes = private_daemon_describe_leftovers(again);
    VEC_EACH (note, &notes)
        print_note("%s", *note);
    string_list_free(&notes);
}

static bool run(struct invocation *invocation, struct error *error)
{
    const struct command *command = invocation->command;
    if (flag_given(invocation, "version")) {
        puts("perfctl " PERFD_VERSION);
    } else if (flag_given(invocation, "help") && command) {
        help_print_command(stdout, command);
    } else if (flag_given(invocation, "help")) {
        help_print_overview(stdout, command_table);
    } else if (command) {
        if (!command->internal)
            announce_leftovers(command == &record_command);
        return fleet_is_asked(invocation) && command->fleet != FLEET_ITSELF ? fleet_run(invocation, error)
                                                                            : command->run(invocation, error);
    } else {
        help_print_overview(stderr, command_table);
        return FAIL(error, ERROR_USAGE, "no command was given");
    }
    return true;
}

// A reader that has seen enough, such as `head`, is no failure. errno may no longer tell: the write that
// failed may have been long ago.
static bool flush_results(struct error *error)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE || terminal_reader_has_gone() ||
           FAIL_ERRNO(error, "cannot write standard output");
}

int main(int argc, char **argv)
{
    host_prepare(&argc, &argv);
    interrupts_survive_broken_pipes();
    struct invocation invocation = {0};
    struct error error;
    if (!invocation_parse(&invocation, command_table, argc, argv, &error) || !run(&invocation, &error) ||
        !flush_results(&error)) {
        print_error(&error, invocation.json);
        invocation.exit_status = error_is(&error, ERROR_USAGE)         ? EXIT_USAGE
                                 : error_is(&error, ERROR_UNREACHABLE) ? EXIT_UNREACHABLE
                                                                       : EXIT_FAILURE;
    }
    invocation_free(&invocation);
    return invocation.exit_status;
}
