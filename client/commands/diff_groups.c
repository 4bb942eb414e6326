#include "client/commands/diff_groups.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/system.h"

#define SEPARATOR "vs"

// A folder of perfd's recordings may hold other things, such as a log or the page of an earlier comparison.
static bool add_folder(string_list *group, const char *folder, struct error *error)
{
    static const char *const patterns[] = {"*.perfd", "*.data", "*.txt.gz", "*.trace", "*.txt"};
    if (access(folder, R_OK | X_OK) < 0)
        return FAIL_ERRNO(error, "cannot read the folder %s", folder);
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        string_list paths = system_list(folder, patterns[i]);
        size_t found = paths.count;
        VEC_EACH (path, &paths)
            VEC_PUSH(group, *path);
        VEC_FREE(&paths);
        if (found)
            return true;
    }
    return FAIL(error, ERROR_NOT_FOUND,
                "the folder %s has no recordings; 'perfctl record --repeat 8 -o %s' would make some", folder,
                folder);
}

static bool add_name(string_list *group, const char *name, size_t length, struct error *error)
{
    while (length > 1 && name[length - 1] == '/')
        length--;
    if (!length)
        return FAIL(error, ERROR_USAGE, "a recording's name is empty");
    char *path = xstrndup(name, length);
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode)) {
        VEC_PUSH(group, path);
        return true;
    }
    bool added = add_folder(group, path, error);
    free(path);
    return added;
}

static bool add_operand(string_list *group, const char *operand, struct error *error)
{
    const char *separators = access(operand, F_OK) == 0 ? "" : ",";
    do {
        size_t length = strcspn(operand, separators);
        if (!add_name(group, operand, length, error))
            return false;
        operand += length;
    } while (*operand++);
    return true;
}

// A run that counted twice would make the runs seem to agree better than they do.
static bool check_distinct(const string_list *group, struct error *error)
{
    struct key_table seen = {0};
    bool distinct = true;
    for (size_t i = 0; distinct && i < group->count; i++) {
        char *real = realpath(group->items[i], NULL);
        distinct = key_table_intern_text(&seen, real ? real : group->items[i]) == i ||
                   FAIL(error, ERROR_USAGE, "%s is named twice in one group", group->items[i]);
        free(real);
    }
    key_table_free(&seen);
    return distinct;
}

bool diff_groups_read(const struct invocation *invocation, string_list groups[SIDES], struct error *error)
{
    char *const *operands = invocation->operands.items;
    size_t count = invocation->operands.count, split = 0;
    while (split < count && strcmp(operands[split], SEPARATOR) != 0)
        split++;
    bool separated = split < count;
    if (separated ? split == 0 || split == count - 1 : count != SIDES)
        return FAIL(error, ERROR_USAGE,
                    "diff compares two groups: name two recordings or folders, or put '" SEPARATOR
                    "' between two lists");
    for (size_t i = 0; i < count; i++)
        if (i != split && !add_operand(&groups[separated ? i > split : i], operands[i], error))
            return false;
    return check_distinct(&groups[BEFORE], error) && check_distinct(&groups[AFTER], error);
}
