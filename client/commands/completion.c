// perfctl completion: scripts for bash, zsh and PowerShell, made from the command table.
#include <ctype.h>
#include <string.h>

#include "client/analysis/diff/conditions.h"
#include "client/commands/commands.h"
#include "client/report/exports/export_format.h"
#include "client/text/print.h"
#include "common/base/text.h"
#include "common/recording/sources.h"

// What can stand in some place.
struct candidates {
    bool files, folders, programs;
    string_list words;
};

// The words that a value such as FORMAT can be, in turn, and then NULL.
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

// `text` is a flag's value or a command's operands, as the help has them. Words in lower case stand for
// themselves.
static struct candidates find_candidates(const char *text)
{
    struct candidates candidates = {0};
    char *copy = xstrdup(text ? text : ""), *rest = copy;
    for (const char *word; (word = strsep(&rest, " |[],."));) {
        candidates.files |=
            strcmp(word, "FILE") == 0 || strcmp(word, "BEFORE") == 0 || strcmp(word, "ADDR") == 0;
        candidates.folders |= strcmp(word, "DIR") == 0;
        candidates.programs |= strcmp(word, "COMMAND") == 0;
        bool literal = islower((unsigned char)*word) && strcmp(word, "or") != 0;
        VEC_EACH (earlier, &candidates.words)
            literal &= strcmp(*earlier, word) != 0;
        if (literal)
            VEC_PUSH(&candidates.words, xstrdup(word));
        const char *known;
        for (size_t place = 0; (known = words_for(word, place)); place++)
            VEC_PUSH(&candidates.words, xstrdup(known));
    }
    free(copy);
    return candidates;
}

// Frees the candidates' words.
static void write_words(FILE *out, struct candidates *candidates)
{
    VEC_EACH (word, &candidates->words)
        fprintf(out, "%s%s", word == candidates->words.items ? "" : " ", *word);
    string_list_free(&candidates->words);
}

static void write_command_names(FILE *out, const struct command *const *commands)
{
    for (; *commands; commands++)
        if (!(*commands)->internal)
            fprintf(out, " %s", (*commands)->name);
}

typedef void flag_writer(FILE *out, const struct flag *flag);

// With no command, the global flags.
static void write_flags(FILE *out, const struct command *command, flag_writer *write)
{
    for (size_t i = 0; i < (command ? COUNT_OF(command->flags) : 1); i++)
        for (const struct flag *flag = command ? command->flags[i] : global_flags; flag && flag->name; flag++)
            write(out, flag);
}

// As compgen's action, a colon, and the words.
static void write_bash_candidates(FILE *out, struct candidates candidates)
{
    fprintf(out, "'%s:",
            candidates.programs  ? "command"
            : candidates.files   ? "file"
            : candidates.folders ? "directory"
                                 : "");
    write_words(out, &candidates);
    fputc('\'', out);
}

static void write_bash_flag(FILE *out, const struct flag *flag)
{
    char letter[] = {flag->letter, '\0'};
    const char *spellings[][2] = {{"--", flag->name}, {"-", letter}};
    for (size_t i = 0; i < (flag->letter ? 2 : 1); i++) {
        fprintf(out, "\n            [%s%s]=", spellings[i][0], spellings[i][1]);
        if (flag->value)
            write_bash_candidates(out, find_candidates(flag->value));
        else
            fputs("''", out);
    }
}

static const char bash_logic[] =
    "_perfctl() {\n"
    "    local -A flags\n"
    "    local operands command='' offer='' plain='' word=$2 index this\n"
    "    _perfctl_learn ''\n"
    "    for ((index = 1; index < COMP_CWORD; index++)); do\n"
    "        this=${COMP_WORDS[index]}\n"
    "        if [[ $this == = ]]; then\n"
    "            continue\n"
    "        elif [[ $offer ]]; then\n"
    "            offer=\n"
    "        elif [[ $this == -- ]]; then\n"
    "            plain=yes\n"
    "        elif [[ $this == -* && ! $plain ]]; then\n"
    "            offer=${flags[$this]-}\n"
    "        elif [[ ! $command ]]; then\n"
    "            command=${this:-none}\n"
    "            _perfctl_learn \"$command\"\n"
    "        elif [[ $operands == command:* ]]; then\n"
    "            operands=file: plain=yes\n"
    "        fi\n"
    "    done\n"
    "    if [[ ! $offer && ! $plain && $word == -* ]]; then\n"
    "        offer=\":${!flags[*]}\"\n"
    "    fi\n"
    "    offer=${offer:-$operands}\n"
    "    local action=${offer%%:*} earlier=${word%\"${word##*,}\"}\n"
    "    mapfile -t COMPREPLY < <(compgen -P \"$earlier\" -W \"${offer#*:}\" -- \"${word##*,}\"\n"
    "        [[ $action ]] && compgen -A \"$action\" -- \"$word\")\n"
    "    if [[ $action ]]; then\n"
    "        compopt -o filenames 2>/dev/null\n"
    "    fi\n"
    "}\n\n"
    "complete -F _perfctl perfctl\n";

static void write_bash(FILE *out, const void *commands)
{
    fputs("# shellcheck shell=bash\n\n"
          "# Adds a command's flags. A flag that takes a value, and the operands, have \"ACTION:WORDS\".\n"
          "_perfctl_learn() {\n    case $1 in\n    '')\n        operands=':",
          out);
    write_command_names(out, commands);
    fputs("'\n        flags+=(", out);
    write_flags(out, NULL, write_bash_flag);
    for (const struct command *const *command = commands; *command; command++) {
        if ((*command)->internal)
            continue;
        fprintf(out, ") ;;\n    %s)\n        operands=", (*command)->name);
        write_bash_candidates(out, find_candidates((*command)->operands));
        fputs("\n        flags+=(", out);
        write_flags(out, *command, write_bash_flag);
    }
    fprintf(out, ") ;;\n    *) operands=: ;;\n    esac\n}\n\n%s", bash_logic);
}

// Inside single quotes, and inside a specification for _arguments.
static void write_zsh_text(FILE *out, const char *text)
{
    for (; *text; text++)
        fprintf(out, *text == '\'' ? "'\\%c'" : strchr("[]:\\", *text) ? "\\%c" : "%c", *text);
}

static void write_zsh_candidates(FILE *out, const char *text)
{
    struct candidates candidates = find_candidates(text);
    const char *paths = candidates.files ? "_files" : candidates.folders ? "_files -/" : "";
    fputc(':', out);
    write_zsh_text(out, text);
    if (candidates.words.count) {
        bool is_list = text_ends_with(text, ",...");
        fputs(*paths ? ":_alternative \"words:word:(" : is_list ? ":_sequence compadd - " : ":(", out);
        write_words(out, &candidates);
        if (*paths)
            fprintf(out, ")\" \"files:file:%s\"", paths);
        else if (!is_list)
            fputc(')', out);
    } else {
        fprintf(out, ":%s", *paths ? paths : text_starts_with(text, "PID") ? "_pids" : " ");
    }
}

static void write_zsh_flag(FILE *out, const struct flag *flag)
{
    if (flag->letter)
        fprintf(out, " \\\n            '*'{-%c%s,--%s%s}'[", flag->letter, flag->value ? "+" : "", flag->name,
                flag->value ? "=" : "");
    else
        fprintf(out, " \\\n            '*--%s%s[", flag->name, flag->value ? "=" : "");
    write_zsh_text(out, flag->help);
    fputc(']', out);
    if (flag->value)
        write_zsh_candidates(out, flag->value);
    fputc('\'', out);
}

static void write_zsh_command(FILE *out, const struct command *command)
{
    fprintf(out, "    %s)\n        _arguments -S $global", command->name);
    write_flags(out, command, write_zsh_flag);
    if (command->takes_program) {
        fputs(" \\\n            '*:::command:_normal'", out);
    } else if (command->operands) {
        fputs(" \\\n            '*", out);
        write_zsh_candidates(out, command->operands);
        fputc('\'', out);
    }
    fputs(" && result=0 ;;\n", out);
}

static void write_zsh(FILE *out, const void *commands)
{
    fputs("#compdef perfctl\n\n_perfctl() {\n    local curcontext=$curcontext state line result=1\n"
          "    local -A opt_args\n    local -a global=(",
          out);
    write_flags(out, NULL, write_zsh_flag);
    fputs(")\n    local -a subcommands=(", out);
    for (const struct command *const *command = commands; *command; command++) {
        if ((*command)->internal)
            continue;
        fprintf(out, "\n        '%s:", (*command)->name);
        write_zsh_text(out, (*command)->summary);
        fputc('\'', out);
    }
    fputs(")\n    _arguments -C $global '(-): :->command' '(-)*:: :->rest' && result=0\n"
          "    [[ $state == command ]] && _describe command subcommands && result=0\n"
          "    [[ $state == rest ]] && case $words[1] in\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        if (!(*command)->internal)
            write_zsh_command(out, *command);
    fputs("    esac\n    return result\n}\n\n"
          "# It is either loaded from fpath, or sourced.\n"
          "if [[ $funcstack[1] == _perfctl ]]; then\n    _perfctl \"$@\"\nelse\n    compdef _perfctl "
          "perfctl\nfi\n",
          out);
}

static void write_powershell_words(FILE *out, const char *text)
{
    struct candidates candidates = find_candidates(text);
    write_words(out, &candidates);
}

static void write_powershell_flag(FILE *out, const struct flag *flag)
{
    for (int is_letter = 0; is_letter <= !!flag->letter; is_letter++) {
        fprintf(out, ",\n            '-%c%s%s", is_letter ? flag->letter : '-', is_letter ? "" : flag->name,
                flag->value ? "=" : "");
        write_powershell_words(out, flag->value);
        fputc('\'', out);
    }
}

// Where it offers nothing, PowerShell offers files.
static const char powershell_logic[] =
    "    $operands, $flags = $commands['']\n"
    "    $command = $offer = $null\n"
    "    foreach ($element in $line.CommandElements | Select-Object -Skip 1) {\n"
    "        $text = $element.Extent.Text\n"
    "        if ($element.Extent.EndOffset -ge $cursor) {\n"
    "            break\n"
    "        } elseif ($null -ne $offer) {\n"
    "            $offer = $null\n"
    "        } elseif ($text -eq '--') {\n"
    "            return\n"
    "        } elseif ($text.StartsWith('-')) {\n"
    "            $offer = $flags | Where-Object { $_.StartsWith(\"$text=\") } | ForEach-Object { "
    "$_.Split('=')[1] }\n"
    "        } elseif (-not $command) {\n"
    "            $command = $text\n"
    "            $operands, $more = $commands[$command]\n"
    "            $flags += @($more) -ne $null\n"
    "        }\n"
    "    }\n"
    "    if ($null -eq $offer) {\n"
    "        $offer = if ($word.StartsWith('-')) { $flags | ForEach-Object { $_.Split('=')[0] } } else { "
    "$operands }\n"
    "    }\n"
    "    $earlier = $word.Substring(0, $word.LastIndexOf(',') + 1)\n"
    "    -split \"$offer\" | ForEach-Object { $earlier + $_ } | Where-Object { $_.StartsWith($word) }\n"
    "}\n";

static void write_powershell(FILE *out, const void *commands)
{
    fputs("Register-ArgumentCompleter -Native -CommandName perfctl, perfctl.exe -ScriptBlock {\n"
          "    param($word, $line, $cursor)\n"
          "    # A command's operands, and then its flags. One that takes a value has \"=WORDS\".\n"
          "    $commands = @{\n        '' = @('",
          out);
    write_command_names(out, commands);
    fputc('\'', out);
    write_flags(out, NULL, write_powershell_flag);
    for (const struct command *const *command = commands; *command; command++) {
        if ((*command)->internal)
            continue;
        fprintf(out, ")\n        '%s' = @('", (*command)->name);
        write_powershell_words(out, (*command)->operands);
        fputc('\'', out);
        write_flags(out, *command, write_powershell_flag);
    }
    fprintf(out, ")\n    }\n%s", powershell_logic);
}

static bool run_completion(struct invocation *invocation, struct error *error)
{
    static const struct {
        const char *name;
        void (*write)(FILE *out, const void *commands);
    } shells[] = {{"bash", write_bash}, {"zsh", write_zsh}, {"powershell", write_powershell}};
    const char *shell = invocation->operands.items[0];
    for (size_t i = 0; i < COUNT_OF(shells); i++) {
        if (strcmp(shell, shells[i].name) == 0) {
            print_document(shells[i].write, command_table, invocation->json);
            return true;
        }
    }
    return FAIL(error, ERROR_USAGE, "there is completion for bash, zsh and powershell, not for '%s'", shell);
}

const struct command completion_command = {
    .name = "completion",
    .operands = "bash|zsh|powershell",
    .summary = "Print a script that completes perfctl's commands and options",
    .details = "'make install' installs those for bash and zsh. In PowerShell, add this to $PROFILE:\n"
               "perfctl completion powershell | Out-String | Invoke-Expression",
    .example = "source <(perfctl completion bash)",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_completion,
};
