#include "client/formats/perfd/perfd_origin.h"

#include "client/text/spec_text.h"

// Recordings of 0.2.2 and before, and those that have lost their opening, have only notes such as "binder and
// markers were left out: ...". This is the one place that reads them.
static void migrate_left_out(struct builder *builder, const char *note)
{
    const char *end = strstr(note, " left out: "), **left_out = builder_profile(builder)->origin.left_out;
    for (enum source source = 0; end && source < SOURCE_COUNT; source++)
        if (!left_out[source] && memmem(note, end - note, source_name(source), strlen(source_name(source))))
            left_out[source] = builder_text(builder, note);
}

static void read_session(struct builder *builder, const Perfd__Session *session)
{
    struct profile_origin *origin = &builder_profile(builder)->origin;
    origin->session = builder_text(builder, session->id);
    // A ring's recording begins later than its session, and its first segment says when.
    origin->started_unix_ns = session->spec && session->spec->ring_ns ? 0 : session->started_unix_ns;
    if (session->spec) {
        char *target = spec_describe_target(session->spec);
        origin->target = builder_text(builder, target);
        free(target);
        origin->app = builder_text(builder, session->spec->app);
        origin->control = (struct run_control){
            builder_text(builder, session->spec->start), builder_text(builder, session->spec->compile),
            builder_text(builder, session->spec->drive), builder_text(builder, session->compilation),
            session->spec->warm_up};
        origin->is_system_wide = session->spec->system_wide;
        origin->has_command = *session->spec->command;
        origin->stack_bytes = session->spec->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_DWARF
                                  ? session->spec->stack_bytes
                                  : NO_STACK_COPY;
        origin->duration_ns = session->spec->duration_ns;
        if (session->spec->system_wide)
            builder_trace_event(builder, &(struct trace_event){.kind = TRACE_KIND(THREAD),
                                                               .thread.scope = TARGET_SCOPE(PROCESS)});
    }
    for (size_t i = 0; i < session->n_labels; i++)
        VEC_PUSH(&origin->labels, (struct profile_label){builder_text(builder, session->labels[i]->key),
                                                         builder_text(builder, session->labels[i]->value)});
    for (size_t i = 0; i < session->n_notes; i++)
        builder_note(builder, NOTE_PLAIN, "%s", session->notes[i]);
    for (size_t i = 0; i < session->n_left_out; i++) {
        source_set source = source_called(session->left_out[i]->source);
        if (source)
            origin->left_out[__builtin_ctz(source)] = builder_text(builder, session->left_out[i]->note);
    }
    for (size_t i = 0; !session->n_left_out && i < session->n_notes; i++)
        migrate_left_out(builder, session->notes[i]);
}

void perfd_origin_read_opening(struct builder *builder, const Perfd__Opening *opening)
{
    struct profile_origin *origin = &builder_profile(builder)->origin;
    origin->version = builder_text(builder, opening->version);
    if (opening->session)
        read_session(builder, opening->session);
    if (opening->device) {
        origin->host = builder_text(builder, opening->device->name);
        origin->architecture = builder_text(builder, opening->device->architecture);
        origin->kernel = builder_text(builder, opening->device->kernel);
        origin->model = builder_text(builder, opening->device->model);
        origin->build_fingerprint = builder_text(builder, opening->device->build_fingerprint);
        origin->boot_id = builder_text(builder, opening->device->boot_id);
        origin->cpus = opening->device->cpus;
    }
}

void perfd_origin_read_notes(struct builder *builder, const Perfd__Chunk *payload)
{
    for (size_t i = 0; i < payload->n_notes; i++) {
        builder_note(builder, payload->notes[i]->problem ? NOTE_PROBLEM : NOTE_PLAIN, "%s",
                     payload->notes[i]->text);
        if (!payload->notes[i]->problem && !*builder_profile(builder)->origin.session)
            migrate_left_out(builder, payload->notes[i]->text);
    }
}
