#include "daemon/platform/android/launcher.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

static text_patterns libraries = {"leakcanary.*",
                                  "com.squareup.leakcanary.*",
                                  "com.chuckerteam.*",
                                  "com.readystatesoftware.chuck.*",
                                  "androidx.*",
                                  "com.airbnb.android.showkase.*",
                                  "com.pluto.*",
                                  "com.github.moduth.blockcanary.*",
                                  NULL};

// A build variant adds to the package's name and not to its classes', so part of the name may be all that is
// shared. The first part, such as "com", says nothing.
static int shared_parts(const char *package, const char *class)
{
    int parts = 0;
    for (size_t i = 0; class[i]; i++) {
        parts += class[i] == '.' && (package[i] == '.' || !package[i]);
        if (class[i] != package[i])
            break;
    }
    return parts > 1 ? parts : 0;
}

static int rank(const char *package, const char *short_class)
{
    char *class = xasprintf("%s%s", short_class[0] == '.' ? package : "", short_class);
    int parts = shared_parts(package, class);
    int result = !parts && text_matches_any(libraries, class)
                     ? 0
                     : 1 + 2 * parts + text_ends_with(class, ".MainActivity");
    free(class);
    return result;
}

char *launcher_choose(const char *package, char *listing, bool *had_choice, struct error *error)
{
    const char *best = NULL;
    int best_rank = -1;
    size_t count = 0, equals = 0;
    char *names = NULL, *next;
    for (char *word = strtok_r(listing, " \r\n", &next); word; word = strtok_r(NULL, " \r\n", &next)) {
        if (!text_starts_with(word, package) || word[strlen(package)] != '/')
            continue;
        const char *class = word + strlen(package) + 1;
        text_append(&names, "%s%s", count++ ? ", " : "", class);
        int own_rank = rank(package, class);
        equals = own_rank > best_rank ? 1 : equals + (own_rank == best_rank);
        best = own_rank > best_rank ? word : best;
        best_rank = MAX(best_rank, own_rank);
    }
    *had_choice = count > 1;
    if (!best)
        error_set(error, ERROR_NOT_FOUND, "%s has no launcher activity; name one with --activity", package);
    else if (equals > 1)
        error_set(error, ERROR_NOT_FOUND,
                  "%s has more than one launcher activity; name one with --activity: %s", package, names);
    free(names);
    return best && equals == 1 ? xstrdup(best) : NULL;
}
