#include "client/device/starting.h"

#include "client/device/heap_library.h"
#include "client/device/spec_flags.h"
#include "client/device/transport/requests.h"
#include "client/text/print.h"
#include "common/base/message.h"
#include "common/base/session_state.h"

char *const *starting_argv(const struct invocation *invocation)
{
    return invocation->operands.count ? invocation->operands.items : NULL;
}

static bool is_new(const Perfd__Session *session, const Perfd__Spec *spec)
{
    return !state_is_final(session->state) &&
           (!spec->command[0] ||
            (session->spec && session->spec->n_pids && session->spec->pids[0] == spec->pids[0]));
}

Perfd__Session *starting_begin(struct connection *connection, const struct invocation *invocation,
                               Perfd__Spec *spec, char *const *argv, enum command_streams streams,
                               struct held_command *command, struct error *error)
{
    char *library = NULL;
    bool is_held = !argv || (heap_library_find(spec, connection, &library, error) &&
                             (command->preload = library,
                              held_command_begin(command, connection, argv, streams, error)));
    command->preload = NULL;
    free(library);
    if (!is_held)
        return NULL;
    if (spec->command[0])
        spec_add_pid(spec, command->pid);

    if (spec->warm_up || (spec->compile[0] && !spec->keep_compilation))
        print_note("preparing %s, which can take minutes", spec->app);
    Perfd__Session *session = request_start(connection, spec, flag_value(invocation, "request-key"), error);
    if (session && !is_new(session, spec)) {
        if (flag_given(invocation, "request-key"))
            print_note("this request key has already started session %s", session->id);
        else if (argv)
            print_note("session %s ended before %s could be run", session->id, argv[0]);
    } else if (session && argv && !held_command_release(command, error)) {
        // A session of a command that could not be run holds nothing.
        request_discard(connection, session->id);
        message_free(session);
        session = NULL;
    }
    if (!command->released) {
        held_command_end(command);
        *command = (struct held_command){0};
    } else if (command->remote && streams == STREAMS_DETACHED) {
        held_command_leave(command);
    }
    for (size_t i = 0; session && i < session->n_notes; i++)
        print_note("%s", session->notes[i]);
    return session;
}
