// perfctl: sends requests to perfd, and reads its recordings.
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "client/commands/commands.h"
#include "client/device/transport/leftovers.h"
#include "client/lab/fleet.h"
#include "client/text/help.h"
#include "client/text/print.h"
#include "common/base/version.h"

enum {
    EXIT_USAGE = 2,
    EXIT_UNREACHABLE = 3,
};

// A handler rather than SIG_IGN, which a profiled command would inherit.
static void ignore_signal(int number)
{
    (void)number;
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
            leftovers_announce(command == &record_command);
        return fleet_is_asked(invocation) && command->fleet != FLEET_ITSELF ? fleet_run(invocation, error)
                                                                            : command->run(invocation, error);
    } else {
        help_print_overview(stderr, command_table);
        return FAIL(error, ERROR_USAGE, "no command was given");
    }
    return true;
}

// errno may no longer tell: the write that failed may have been long ago.
static bool reader_has_gone(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP);
}

// A reader that has seen enough, such as `head`, is no failure.
static bool flush_results(struct error *error)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE || reader_has_gone() ||
           FAIL_ERRNO(error, "cannot write standard output");
}

int main(int argc, char **argv)
{
    // A daemon that has gone is an error to report, not a reason to die.
    signal(SIGPIPE, ignore_signal);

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
