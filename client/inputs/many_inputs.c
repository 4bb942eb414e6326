#include "client/inputs/many_inputs.h"

#include "client/inputs/macrobenchmark.h"
#include "client/inputs/report_input.h"
#include "client/os/files.h"
#include "client/os/system.h"
#include "client/text/layout.h"
#include "common/base/text.h"

bool many_inputs_are_asked(const struct invocation *invocation)
{
    return invocation->operands.count > 1 || flag_any_given(invocation, choosing_flags) ||
           (invocation->operands.count && (system_is_folder(invocation->operands.items[0]) ||
                                           text_ends_with(invocation->operands.items[0], "/")));
}

struct unmatched {
    size_t count;
    struct error first;
};

// Returns whether the rest can go on.
static bool leave_out(const char *name, const struct error *error, struct many_inputs *inputs,
                      struct unmatched *unmatched)
{
    if (error_is(error, ERROR_BAD_RECORDING)) {
        VEC_PUSH(&inputs->problems, xasprintf("%s; it is left out", error->message));
        return true;
    }
    if (!error_is(error, ERROR_NOT_FOUND) || !(file_exists(name) || name[file_path_length(name)]))
        return false;
    if (!unmatched->count++)
        unmatched->first = *error;
    return true;
}

static bool conclude(struct many_inputs *inputs, const struct recording_group *group,
                     const struct unmatched *unmatched, struct error *error)
{
    if (!inputs->count && unmatched->count)
        return FAIL(error, ERROR_NOT_FOUND, "%s", unmatched->first.message);
    if (!inputs->count)
        return FAIL(error, ERROR_BAD_RECORDING, "%s", inputs->problems.items[0]);
    VEC_EACH (sentence, &group->left_out)
        VEC_PUSH(&inputs->notes, xstrdup(*sentence));
    if (unmatched->count)
        VEC_PUSH(&inputs->notes, xasprintf("%s recording%s had nothing of what was asked for; the first: %s",
                                           format_count(unmatched->count).text, plural(unmatched->count),
                                           unmatched->first.message));
    return true;
}

bool many_inputs_load(const struct invocation *invocation, bool selects_samples,
                      bool (*take)(void *context, const struct profile *profile, uint32_t event,
                                   struct error *error),
                      void *context, struct many_inputs *inputs, struct error *error)
{
    if (!invocation->operands.count || flag_given(invocation, "input"))
        return FAIL(error, ERROR_USAGE, "name the recordings, or the folder to choose them from, without -i");
    struct recording_group group = {0};
    struct naming naming = {0};
    struct discovery *discovery = discovery_new(NULL);
    struct unmatched unmatched = {0};
    bool done = choosing_read_flags(invocation, &group, error);
    VEC_EACH (operand, &invocation->operands)
        done = done && choosing_add(&group, *operand, error);
    macrobenchmark_drop_profiled(&group.names, &group.left_out);
    done = done && choosing_check(&group, "", error) && report_input_read_naming(invocation, &naming, error);
    for (size_t i = 0; done && i < group.names.count; i++) {
        uint32_t event = 0;
        struct profile *profile = report_input_load_one(invocation, naming, discovery, group.names.items[i],
                                                        selects_samples ? &event : NULL, error);
        inputs->count += profile != NULL;
        done = profile ? take(context, profile, event, error)
                       : leave_out(group.names.items[i], error, inputs, &unmatched);
        profile_free(profile);
    }
    done = done && conclude(inputs, &group, &unmatched, error);
    discovery_free(discovery);
    report_input_free_naming(&naming);
    choosing_free(&group);
    return done;
}

void many_inputs_free(struct many_inputs *inputs)
{
    string_list_free(&inputs->problems);
    string_list_free(&inputs->notes);
}
