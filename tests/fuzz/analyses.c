#include "tests/fuzz/analyses.h"

#include <jansson.h>

#include "client/commands/commands.h"
#include "common/base/text.h"
#include "tests/fuzz/harness.h"

enum output {
    TEXT,
    JSON,
    OTHER
};

// Inputs name a row by its place, so add at the end. @ is the file.
static const struct {
    const char *words;
    enum output output;
} analyses[] = {
    {"report @ --by function,library,thread", TEXT},
    {"report @", TEXT},
    {"report @ --json", JSON},
    {"report @ --callers main --callees main --children", TEXT},
    {"report @ --json --time wall --from 5ms --to 90ms", JSON},
    {"report @ --thread app --function main --show-art-frames --frame-slice draw", TEXT},
    {"explain @", TEXT},
    {"explain @ --json", JSON},
    {"explain @ --span", TEXT},
    {"explain @ --finding 1 --slow 1ms", TEXT},
    {"visualize @ -o -", OTHER},
    {"export @", TEXT},
    {"export @ --format perf", OTHER},
    {"export @ --format pprof", OTHER},
    {"export @ --format perfetto", OTHER},
    {"export @ --format art-trace", OTHER},
    {"export @ --format cpufreq", JSON},
    {"export @ --format csv", OTHER},
    {"diff @ @", TEXT},
    {"diff @ @ --json", JSON},
};

static bool run(const char *words, char *path)
{
    char *copy = xstrdup(words), *rest;
    VEC(char *) argv = {0};
    VEC_PUSH(&argv, "perfctl");
    for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        VEC_PUSH(&argv, *word == '@' ? path : word);
    VEC_PUSH(&argv, NULL);

    struct invocation invocation = {0};
    struct error error = {0};
    REQUIRE(invocation_parse(&invocation, command_table, argv.count - 1, argv.items, &error));
    bool succeeded = invocation.command->run(&invocation, &error);
    REQUIRE(succeeded || (*error.code && *error.message));
    invocation_free(&invocation);
    VEC_FREE(&argv);
    free(copy);
    return succeeded;
}

static bool is_json(const char *text, size_t size)
{
    json_t *document = json_loadb(text, size, 0, NULL);
    bool valid = document;
    json_decref(document);
    return valid;
}

void analyse(int fd, uint8_t choice)
{
    choice %= COUNT_OF(analyses);
    char *output;
    size_t size;
    FILE *before = stdout;
    stdout = must_allocate(open_memstream(&output, &size));
    bool succeeded = run(analyses[choice].words, path_of(fd).text);
    fclose(stdout);
    stdout = before;

    if (analyses[choice].output == TEXT)
        REQUIRE(!strpbrk(output, "\a\b\r\033") && text_is_utf8(output));
    if (analyses[choice].output == JSON && succeeded)
        REQUIRE(is_json(output, size));
    free(output);
}
