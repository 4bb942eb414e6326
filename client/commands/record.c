// perfctl record: start, follow, stop, pull and summarise.
#include <string.h>

#include "client/device/command_files.h"
#include "client/device/following.h"
#include "client/device/repeating.h"
#include "client/device/saving.h"
#include "client/device/spec_flags.h"
#include "client/device/starting.h"
#include "client/device/transport/locate.h"
#include "client/inputs/input.h"
#include "client/lab/fleet.h"
#include "client/os/interrupts.h"
#include "client/os/linux/private_daemon.h"
#include "client/text/print.h"
#include "client/text/spec_text.h"
#include "common/base/clock.h"
#include "common/base/message.h"

static const struct flag record_flags[] = {
    {"output", 'o', "FILE", "where to write the recording (default " DEFAULT_RECORDING ")"},
    {"repeat", 0, "N",
     "record N runs for 'diff', into the folder that -o names (default " DEFAULT_RUNS_FOLDER ")"},
    {"append", 0, NULL, "with --repeat, add to the runs that the folder already has"},
    {0},
};

struct run {
    struct invocation *invocation;
    struct destination *destination;
    struct connection *connection;
    struct private_daemon *private_daemon;
    struct following following;
    size_t notes_said; // of the session's, as it started
    json_t **result;   // where one of several runs leaves its result, instead of printing it
};

static bool begin(struct run *run, Perfd__Spec *spec, struct error *error)
{
    bool output_is_taken = run->invocation->json || strcmp(run->destination->path, "-") == 0;
    struct following *following = &run->following;
    interrupts_catch();
    following->session = starting_begin(
        run->connection, run->invocation, spec, starting_argv(run->invocation),
        output_is_taken ? STREAMS_OUTPUT_TO_ERROR : STREAMS_INHERITED, &following->command, error);
    following->started_ns = monotonic_ns();
    if (!following->session)
        return false;
    run->notes_said = following->session->n_notes;
    if (run->private_daemon)
        private_daemon_keep_session(run->private_daemon, following->session->id);
    char *target = spec_describe_target(following->session->spec);
    if (following->session->state == PERFD__STATE__STATE_WAITING && !spec->launch)
        print_note("session %s is waiting for %s to start; --launch would start it", following->session->id,
                   target);
    else
        print_note("session %s is recording %s", following->session->id, target);
    free(target);
    return true;
}

// A private daemon that died is started again, and recovers what it had written.
static bool follow(struct run *run, struct error *error)
{
    if (following_run(&run->following, run->connection, error))
        return true;
    if (!run->private_daemon || !error_is(error, ERROR_UNREACHABLE))
        return false;
    connection_close(run->connection);
    run->connection = locate_private_daemon(run->private_daemon, error);
    return run->connection && following_run(&run->following, run->connection, error);
}

static void end_command(struct held_command *command)
{
    if (held_command_end(command))
        print_note("%s was still running, and has been terminated", command->name);
    else if (held_command_signal(command))
        print_note("%s was killed by signal %d (%s)", command->name, held_command_signal(command),
                   held_command_signal_name(command));
    else if (held_command_shell_status(command) > 0)
        print_note("%s exited with status %d", command->name, held_command_shell_status(command));
}

static void say_where_it_is(const struct run *run, struct error *error)
{
    const char *id = run->following.session->id;
    const struct cable *cable = run->connection ? connection_cable(run->connection) : NULL;
    if (run->private_daemon)
        error_set(error, error->code, "%s; the recording is kept as %s/recordings/%s.perfd", error->message,
                  private_daemon_state_dir(run->private_daemon), id);
    else if (!cable || !error_is(error, ERROR_UNREACHABLE)) // a lost cable has said so itself
        error_set(error, error->code,
                  "%s; perfd keeps what it recorded, so 'perfctl %s%s%spull %s' can fetch it", error->message,
                  cable ? "-s " : "", cable ? cable->serial : "", cable ? " " : "", id);
}

static void print_result(struct run *run)
{
    const Perfd__Session *session = run->following.session;
    const struct held_command *command = &run->following.command;
    if (run->invocation->json || run->result) {
        json_t *document = saving_json(session, run->destination->path);
        if (command->exited)
            json_object_set_new(document, "command_status", json_integer(held_command_shell_status(command)));
        if (run->result)
            *run->result = document;
        else
            print_json(document);
    } else {
        // A command's output may be going to a file, which a summary at its end would spoil.
        saving_print_summary(command->pid ? stderr : stdout, session, run->notes_said,
                             run->destination->path);
        fflush(stdout);
    }
    if (session->state != PERFD__STATE__STATE_DONE) {
        print_note("the session %s: %s",
                   session->state == PERFD__STATE__STATE_FAILED ? "failed" : "was interrupted",
                   session->message);
        run->invocation->exit_status = EXIT_FAILURE;
    }
}

static bool finish(struct run *run, struct error *error)
{
    bool ended = follow(run, error);
    // Only an end that the user asked for is the command's end too. Any other must not cost them its work.
    bool asked = interrupts_take() || (ended && flag_given(run->invocation, "duration") &&
                                       strcmp(run->following.session->reason, "duration") == 0);
    // A command may take seconds to end, and an impatient Ctrl-C must find the recording saved. From a device
    // the pull may take longer still.
    struct held_command *command = &run->following.command;
    bool ends_first = asked && command->remote;
    if (ends_first)
        end_command(command);
    uint64_t size;
    bool saved =
        ended && saving_pull(run->connection, run->following.session->id, run->destination, &size, error);
    // A device that has been given up on is not waited for again.
    if (!asked && (saved || !command->remote || !error_is(error, ERROR_UNREACHABLE)))
        following_await_command(&run->following);
    if (!ends_first)
        end_command(command);
    if (!saved) {
        say_where_it_is(run, error);
        return false;
    }
    print_result(run);
    return true;
}

static bool record_once(struct invocation *invocation, struct destination *destination, bool follows_another,
                        json_t **result, struct error *error)
{
    struct run run = {.invocation = invocation, .destination = destination, .result = result};
    Perfd__Spec *spec = spec_from_flags(invocation, starting_argv(invocation), true, error);
    if (spec)
        spec->keep_compilation = follows_another && spec->compile[0];
    bool begun = spec &&
                 (run.connection = locate_or_provide_daemon(invocation, &run.private_daemon, error)) &&
                 begin(&run, spec, error);
    bool saved = begun && finish(&run, error);

    connection_close(run.connection);
    private_daemon_free(run.private_daemon, begun && !saved);
    message_free(run.following.session);
    message_free(spec);
    return saved;
}

static bool run_record(struct invocation *invocation, struct error *error)
{
    const char *path = flag_output(invocation);
    if (flag_given(invocation, "trigger-on"))
        return FAIL(
            error, ERROR_USAGE,
            "record makes one file, and each trigger a session; use 'perfctl start' for --trigger-on");
    if (!repeating_check(invocation, error))
        return false;
    if (flag_given(invocation, "repeat"))
        return repeating_run(invocation, record_once, error);

    bool is_named = path && !flag_given(invocation, FLEET_DEFAULT_OUTPUT);
    struct destination destination;
    bool saved = saving_choose(&destination, path ? path : DEFAULT_RECORDING,
                               is_named ? DESTINATION_NAMED : DESTINATION_DEFAULT, invocation->json, error) &&
                 command_files_check(invocation, &destination, error) &&
                 record_once(invocation, &destination, false, NULL, error);
    destination_free(&destination);
    return saved;
}

const struct command record_command = {
    .name = "record",
    .operands = "[-- COMMAND]",
    .summary = "Record a command, a process or the whole system into a file",
    .details = "It stops at the duration, the target's exit or Ctrl-C. With another target, COMMAND only "
               "sets how long\n"
               "to record. Where no perfd is running, it installs one on a device, and starts a private\n"
               "one on this machine. With -s, COMMAND runs on the device.",
    .example = "perfctl record -F 4000 -o gzip.perfd -- gzip -k big.tar",
    .flags = {record_flags, target_flags, control_flags, recording_flags},
    .takes_program = true,
    .fleet = FLEET_RECORDS,
    .run = run_record,
};
