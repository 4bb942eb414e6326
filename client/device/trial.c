#include "client/device/trial.h"

#include "client/device/transport/requests.h"
#include "client/formats/perfd/perfd_file.h"
#include "client/load/selection.h"
#include "common/base/clock.h"
#include "common/base/message.h"

#define TRIAL_NS (400 * NS_PER_MS)
// In case perfctl is killed before it can stop the session.
#define DEADLINE_NS (30 * NS_PER_SECOND)

static void count(const struct profile *profile, struct trial *trial)
{
    trial->samples = profile->samples.count;
    trial->kernel_sampled = profile->events.count && profile->events.items[0].kernel;
    for (size_t i = 0; i < profile->samples.count; i++)
        trial->whole_stacks += !ending_is_cut(profile->samples.ending[i]);
    VEC_EACH (function, &profile->functions)
        trial->kernel_named |=
            function->named && profile->libraries.items[function->library].kind == CODE_KERNEL;
    VEC_EACH (library, &profile->libraries)
        if (library->kind == CODE_KERNEL)
            snprintf(trial->kernel_problem, sizeof trial->kernel_problem, "%s", library->problem);
}

static bool read_back(struct connection *connection, const char *id, struct trial *trial, struct error *error)
{
    FILE *scratch = tmpfile();
    if (!scratch)
        return FAIL_ERRNO(error, "cannot create a temporary file");
    uint64_t size;
    struct profile *profile =
        request_pull(connection, id, scratch, "a temporary file", &size, error)
            ? selection_of_all(perfd_file_load(fileno(scratch), id, &(struct load_options){0}, error))
            : NULL;
    bool loaded = profile;
    if (loaded)
        count(profile, trial);
    profile_free(profile);
    fclose(scratch);
    return loaded;
}

static void note_sources(const Perfd__Session *session, struct trial *trial)
{
    for (size_t i = 0; i < session->n_sources; i++)
        trial->sources |= source_called(session->sources[i]);
    for (size_t i = 0; i < session->n_left_out; i++) {
        const Perfd__LeftOutSource *entry = session->left_out[i];
        source_set source = source_called(entry->source);
        if (!source)
            continue;
        struct error *why = &trial->left_out[__builtin_ctz(source)];
        error_set(why, entry->code, "%s", entry->message);
        error_set_remedy(why, entry->remedy);
    }
}

bool trial_run(struct connection *connection, Perfd__Spec *spec, struct trial *trial, struct error *error)
{
    spec->duration_ns = DEADLINE_NS;
    Perfd__Session *started = request_start(connection, spec, NULL, error);
    if (!started)
        return false;
    *trial = (struct trial){.waited = started->state == PERFD__STATE__STATE_WAITING};
    note_sources(started, trial);
    for (uint64_t end = monotonic_ns() + TRIAL_NS; monotonic_ns() < end;)
        message_free(request_status(connection, error));

    Perfd__Session *ended = request_session(connection, PERFD__REQUEST__BODY_STOP, started->id, NULL, error);
    bool worked =
        ended &&
        (ended->state == PERFD__STATE__STATE_DONE || FAIL(error, ended->reason, "%s", ended->message)) &&
        read_back(connection, started->id, trial, error);
    request_discard(connection, started->id);
    message_free(ended);
    message_free(started);
    return worked;
}
