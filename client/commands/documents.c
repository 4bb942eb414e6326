// perfctl manual and perfctl completion: what is made from the command table.
#include <string.h>

#include "client/analysis/diff/conditions.h"
#include "client/commands/commands.h"
#include "client/os/output_file.h"
#include "client/report/exports/export_format.h"
#include "client/text/completion.h"
#include "client/text/manual.h"
#include "client/text/print.h"
#include "common/recording/sources.h"

// What is written to `stream` is printed, as it is or as JSON, when the document is closed.
struct document {
    FILE *stream;
    char *text;
    size_t size;
};

static FILE *document_open(struct document *document)
{
    return document->stream = must_allocate(open_memstream(&document->text, &document->size));
}

static void document_close(struct document *document, bool json)
{
    fclose(document->stream);
    if (json)
        print_json(json_pack("{s:o}", "text", json_text(document->text)));
    else
        fputs(document->text, stdout);
    free(document->text);
}

// With no command, the overview.
static void write_page(FILE *out, const struct command *command)
{
    if (command)
        manual_write_command(out, command);
    else
        manual_write_overview(out, command_table);
}

static bool save_page(const char *folder, const struct command *command, json_t *files, struct error *error)
{
    char *path = xasprintf("%s/perfctl%s%s.1", folder, command ? "-" : "", command ? command->name : "");
    struct output_file *file = output_file_open_public(path, error);
    if (file)
        write_page(output_file_stream(file), command);
    json_array_append_new(files, json_text(path));
    free(path);
    return file && output_file_commit(file, error);
}

static bool save_pages(const struct invocation *invocation, const char *folder, struct error *error)
{
    if (invocation->operands.count || !*folder)
        return FAIL(error, ERROR_USAGE, "-o names a folder for every page, and takes no command");
    json_t *files = json_array();
    bool saved = save_page(folder, NULL, files, error);
    for (const struct command *const *command = command_table; saved && *command; command++)
        saved = (*command)->internal || save_page(folder, *command, files, error);
    if (saved && invocation->json)
        print_json(json_pack("{s:O}", "files", files));
    json_decref(files);
    return saved;
}

static bool run_manual(struct invocation *invocation, struct error *error)
{
    const char *name = invocation->operands.items[0], *folder = flag_value(invocation, "output");
    if (folder)
        return save_pages(invocation, folder, error);
    const struct command *command = NULL;
    if (name && !(command = command_find(command_table, name, error)))
        return false;
    struct document document;
    write_page(document_open(&document), command);
    document_close(&document, invocation->json);
    return true;
}

static const char *words_for(const char *value, size_t place)
{
    if (strcmp(value, "FORMAT") == 0)
        return export_format_name(place);
    if (strcmp(value, "SOURCE") == 0) {
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            if (sources_askable() & SOURCE_BIT(source) && place-- == 0)
                return source_name(source);
        return place == 0 ? "all" : NULL;
    }
    return strcmp(value, "PROBLEM") == 0 && place < WAIVABLE_OBSTACLES ? obstacle_name(place) : NULL;
}

static bool run_completion(struct invocation *invocation, struct error *error)
{
    const char *shell = invocation->operands.items[0];
    bool bash = strcmp(shell, "bash") == 0;
    if (!bash && strcmp(shell, "zsh") != 0)
        return FAIL(error, ERROR_USAGE, "there is completion for bash and zsh, not for '%s'", shell);
    struct document document;
    (bash ? completion_write_bash : completion_write_zsh)(document_open(&document),
                                                          (struct completion){command_table, words_for});
    document_close(&document, invocation->json);
    return true;
}

static const struct flag manual_flags[] = {
    {"output", 'o', "DIR", "write every page into this folder"},
    {0},
};

const struct command manual_command = {
    .name = "manual",
    .operands = "[NAME]",
    .summary = "Print the manual page of perfctl, or of one command",
    .details = "It is in roff. 'make install' installs them all.",
    .example = "perfctl manual record | man -l -",
    .flags = {manual_flags},
    .max_operands = 1,
    .run = run_manual,
};

const struct command completion_command = {
    .name = "completion",
    .operands = "bash|zsh",
    .summary = "Print a script that completes perfctl's commands and options",
    .details = "'make install' installs both.",
    .example = "source <(perfctl completion bash)",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_completion,
};
