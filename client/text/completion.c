#include "client/text/completion.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"

// What can stand in some place.
struct offer {
    bool files, folders, programs;
    string_list words;
};

// `text` is a flag's value or a command's operands, as the help has them. Words in lower case stand for
// themselves.
static struct offer find_offer(struct completion completion, const char *text)
{
    struct offer offer = {0};
    char *copy = xstrdup(text ? text : ""), *rest = copy;
    for (const char *word; (word = strsep(&rest, " |[],."));) {
        offer.files |= strcmp(word, "FILE") == 0 || strcmp(word, "BEFORE") == 0 || strcmp(word, "ADDR") == 0;
        offer.folders |= strcmp(word, "DIR") == 0;
        offer.programs |= strcmp(word, "COMMAND") == 0;
        bool literal = islower((unsigned char)*word) && strcmp(word, "or") != 0;
        VEC_EACH (earlier, &offer.words)
            literal &= strcmp(*earlier, word) != 0;
        if (literal)
            VEC_PUSH(&offer.words, xstrdup(word));
        const char *known;
        for (size_t place = 0; (known = completion.words_for(word, place)); place++)
            VEC_PUSH(&offer.words, xstrdup(known));
    }
    free(copy);
    return offer;
}

// Frees the offer's words.
static void write_words(FILE *out, struct offer *offer)
{
    VEC_EACH (word, &offer->words)
        fprintf(out, "%s%s", word == offer->words.items ? "" : " ", *word);
    string_list_free(&offer->words);
}

typedef void flag_writer(FILE *out, struct completion completion, const struct flag *flag);

// With no command, the global flags.
static void write_flags(FILE *out, struct completion completion, const struct command *command,
                        flag_writer *write)
{
    for (size_t i = 0; i < (command ? COUNT_OF(command->flags) : 1); i++)
        for (const struct flag *flag = command ? command->flags[i] : global_flags; flag && flag->name; flag++)
            write(out, completion, flag);
}

// As compgen's action, a colon, and the words.
static void write_bash_offer(FILE *out, struct offer offer)
{
    fprintf(out, "'%s:",
            offer.programs  ? "command"
            : offer.files   ? "file"
            : offer.folders ? "directory"
                            : "");
    write_words(out, &offer);
    fputc('\'', out);
}

static void write_bash_flag(FILE *out, struct completion completion, const struct flag *flag)
{
    char letter[] = {flag->letter, '\0'};
    const char *spellings[][2] = {{"--", flag->name}, {"-", letter}};
    for (size_t i = 0; i < (flag->letter ? 2 : 1); i++) {
        fprintf(out, "\n            [%s%s]=", spellings[i][0], spellings[i][1]);
        if (flag->value)
            write_bash_offer(out, find_offer(completion, flag->value));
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

void completion_write_bash(FILE *out, struct completion completion)
{
    fputs("# shellcheck shell=bash\n\n"
          "# Adds a command's flags. A flag that takes a value, and the operands, have \"ACTION:WORDS\".\n"
          "_perfctl_learn() {\n    case $1 in\n    '')\n        operands=':",
          out);
    for (const struct command *const *command = completion.commands; *command; command++)
        if (!(*command)->internal)
            fprintf(out, " %s", (*command)->name);
    fputs("'\n        flags+=(", out);
    write_flags(out, completion, NULL, write_bash_flag);
    for (const struct command *const *command = completion.commands; *command; command++) {
        if ((*command)->internal)
            continue;
        fprintf(out, ") ;;\n    %s)\n        operands=", (*command)->name);
        write_bash_offer(out, find_offer(completion, (*command)->operands));
        fputs("\n        flags+=(", out);
        write_flags(out, completion, *command, write_bash_flag);
    }
    fprintf(out, ") ;;\n    *) operands=: ;;\n    esac\n}\n\n%s", bash_logic);
}

// Inside single quotes, and inside a specification for _arguments.
static void write_zsh_text(FILE *out, const char *text)
{
    for (; *text; text++)
        fprintf(out, *text == '\'' ? "'\\%c'" : strchr("[]:\\", *text) ? "\\%c" : "%c", *text);
}

static void write_zsh_offer(FILE *out, struct completion completion, const char *text)
{
    struct offer offer = find_offer(completion, text);
    const char *paths = offer.files ? "_files" : offer.folders ? "_files -/" : "";
    fputc(':', out);
    write_zsh_text(out, text);
    if (offer.words.count) {
        bool is_list = text_ends_with(text, ",...");
        fputs(*paths ? ":_alternative \"words:word:(" : is_list ? ":_sequence compadd - " : ":(", out);
        write_words(out, &offer);
        if (*paths)
            fprintf(out, ")\" \"files:file:%s\"", paths);
        else if (!is_list)
            fputc(')', out);
    } else {
        fprintf(out, ":%s", *paths ? paths : text_starts_with(text, "PID") ? "_pids" : " ");
    }
}

static void write_zsh_flag(FILE *out, struct completion completion, const struct flag *flag)
{
    if (flag->letter)
        fprintf(out, " \\\n            '*'{-%c%s,--%s%s}'[", flag->letter, flag->value ? "+" : "", flag->name,
                flag->value ? "=" : "");
    else
        fprintf(out, " \\\n            '*--%s%s[", flag->name, flag->value ? "=" : "");
    write_zsh_text(out, flag->help);
    fputc(']', out);
    if (flag->value)
        write_zsh_offer(out, completion, flag->value);
    fputc('\'', out);
}

static void write_zsh_command(FILE *out, struct completion completion, const struct command *command)
{
    fprintf(out, "    %s)\n        _arguments -S $global", command->name);
    write_flags(out, completion, command, write_zsh_flag);
    if (command->takes_program) {
        fputs(" \\\n            '*:::command:_normal'", out);
    } else if (command->operands) {
        fputs(" \\\n            '*", out);
        write_zsh_offer(out, completion, command->operands);
        fputc('\'', out);
    }
    fputs(" && result=0 ;;\n", out);
}

void completion_write_zsh(FILE *out, struct completion completion)
{
    fputs("#compdef perfctl\n\n_perfctl() {\n    local curcontext=$curcontext state line result=1\n"
          "    local -A opt_args\n    local -a global=(",
          out);
    write_flags(out, completion, NULL, write_zsh_flag);
    fputs(")\n    local -a subcommands=(", out);
    for (const struct command *const *command = completion.commands; *command; command++) {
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
    for (const struct command *const *command = completion.commands; *command; command++)
        if (!(*command)->internal)
            write_zsh_command(out, completion, *command);
    fputs("    esac\n    return result\n}\n\n"
          "# It is either loaded from fpath, or sourced.\n"
          "if [[ $funcstack[1] == _perfctl ]]; then\n    _perfctl \"$@\"\nelse\n    compdef _perfctl "
          "perfctl\nfi\n",
          out);
}
