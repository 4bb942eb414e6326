#include "client/inputs/diff_groups.h"

#include <string.h>

#include "client/text/moments.h"

#define SEPARATOR "vs"

const struct flag side_flags[] = {
    {"split", 0, "TIME", "compare recordings that started before this time with those since"},
    {"before-label", 0, "KEY=VALUE", "the earlier side has this label; may be repeated"},
    {"after-label", 0, "KEY=VALUE", "the later side has this label; may be repeated"},
    {0},
};

static bool read_choices(const struct invocation *invocation, struct recording_group groups[SIDES],
                         struct error *error)
{
    uint64_t split_ns = 0;
    if (!choosing_read_flags(invocation, &groups[BEFORE], error) ||
        !choosing_read_flags(invocation, &groups[AFTER], error) ||
        !choosing_read_labels(invocation, "before-label", &groups[BEFORE], error) ||
        !choosing_read_labels(invocation, "after-label", &groups[AFTER], error) ||
        !flag_moment(invocation, "split", TIME_PAST, &split_ns, error))
        return false;
    struct session_choice *before = &groups[BEFORE].choice, *after = &groups[AFTER].choice;
    if (!flag_given(invocation, "split"))
        return true;
    before->until_unix_ns = after->since_unix_ns = split_ns;
    return (before->since_unix_ns < split_ns && (!after->until_unix_ns || split_ns < after->until_unix_ns)) ||
           FAIL(error, ERROR_USAGE, "--split must be later than --since, and earlier than --until");
}

// Runs on both sides would hide a change.
static bool check_apart(const struct recording_group groups[SIDES], struct error *error)
{
    struct key_table before = {0};
    VEC_EACH (name, &groups[BEFORE].names)
        key_table_intern_text(&before, *name);
    size_t count = before.keys.count;
    bool apart = true;
    VEC_EACH (name, &groups[AFTER].names)
        apart =
            apart && (key_table_intern_text(&before, *name) >= count ||
                      FAIL(error, ERROR_USAGE,
                           "%s is chosen for both sides; part them with --split, or with --before-label and "
                           "--after-label",
                           *name));
    key_table_free(&before);
    return apart;
}

bool diff_groups_read(const struct invocation *invocation, struct recording_group groups[SIDES],
                      struct error *error)
{
    char *const *operands = invocation->operands.items;
    size_t count = invocation->operands.count, split = 0;
    while (split < count && strcmp(operands[split], SEPARATOR) != 0)
        split++;
    bool separated = split < count, shared = !separated && flag_any_given(invocation, side_flags);
    if (separated ? split == 0 || split == count - 1 : !shared && count != SIDES)
        return FAIL(error, ERROR_USAGE,
                    "diff compares two groups: name two recordings or folders, or put '" SEPARATOR
                    "' between two lists, or part one folder with --split");
    if (!read_choices(invocation, groups, error))
        return false;
    for (enum side side = BEFORE; side < SIDES; side++) {
        for (size_t i = 0; i < count; i++)
            if ((shared || (i != split && side == (separated ? i > split : i))) &&
                !choosing_add(&groups[side], operands[i], error))
                return false;
        if (!choosing_check(&groups[side], side == BEFORE ? " for before" : " for after", error))
            return false;
    }
    return !shared || check_apart(groups, error);
}
