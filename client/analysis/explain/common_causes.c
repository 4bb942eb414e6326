#include "client/analysis/explain/common_causes.h"

#include "client/analysis/explain/steps.h"
#include "client/analysis/explain/words.h"
#include "client/model/lookup.h"
#include "client/model/task_terms.h"
#include "client/text/layout.h"
#include "client/text/print.h"
#include "common/base/text.h"

enum {
    CAUSES_SHOWN = 10,
    // Otherwise a finding is a thread's many small parts of one kind, and is named for none of them.
    PLACE_PERCENT = 50,
};

struct common_cause {
    size_t recordings, last_recording, count;
    uint64_t ns, worst_ns;
    double harm;
    enum finding_type type;
    enum span_kind kind;
    const char *cause, *advice;
    char *process, *text, *function, *evidence, *command, *recording; // of the worst example
};

static const char *role_name(const struct explanation *explanation, uint32_t id)
{
    if (id == NOBODY)
        return "";
    const struct task *task = &explanation->profile->timeline.tasks.items[id];
    return task_is_main(task) ? task->process_name
                              : slice_names_stem(&explanation->splitter->slice_names, task->name);
}

static char *key_of(const struct explanation *explanation, const struct finding *finding, const char *process)
{
    const struct part *largest = finding_largest_part(finding);
    bool is_sum = finding->type != FINDING_SLOW_SPANS;
    const struct cause *cause = is_sum ? &finding->subject : &largest->cause;
    const char *place = cause_place(cause);
    if (!is_sum && !*cause_own_place(cause) && largest->ns < finding->ns / 100 * PLACE_PERCENT)
        place = finding->common_caller ? finding->common_caller : "";
    // One run may have only 'load#1', and another 'load#N'.
    place = cause->activity            ? ""
            : place == cause->function ? place
                                       : slice_names_stem(&explanation->splitter->slice_names, place);
    bool is_lock = cause->kind == PART_LOCK;
    return xasprintf("%s\n%d %d %d\n%s\n%s\n%s\n%s", process, finding->type, finding->kind == SPAN_STARTUP,
                     cause->activity,
                     is_sum && finding->type != FINDING_DELAYED ? "" : explanation_cause_name(finding), place,
                     is_lock ? "" : role_name(explanation, cause->task),
                     cause->kind == PART_BINDER ? cause->detail : "");
}

static void replace(char **text, const char *by)
{
    free(*text);
    *text = xstrdup(by);
}

static void add_finding(struct common_causes *causes, const struct explanation *explanation,
                        const struct finding *finding)
{
    const struct profile *profile = explanation->profile;
    const struct slow_span *example = &explanation->spans.items[finding->shares.items->span];
    const char *process = process_short_name(profile->timeline.tasks.items[example->task].process_name);
    char *key = key_of(explanation, finding, process);
    uint32_t id = key_table_intern_text(&causes->keys, key);
    free(key);
    VEC_EXTEND_TO(&causes->list, id);
    struct common_cause *cause = &causes->list.items[id];
    size_t recording = json_array_size(causes->recordings);
    cause->recordings += cause->last_recording != recording;
    cause->last_recording = recording;
    cause->count += finding->count;
    cause->ns += finding->ns;
    cause->harm += finding->harm;
    // Of a sum, the run that had most of it.
    uint64_t ns = finding->type == FINDING_SLOW_SPANS ? finding->shares.items->ns : finding->ns;
    if (cause->text && ns <= cause->worst_ns)
        return;
    cause->worst_ns = ns;
    cause->type = finding->type;
    cause->kind = finding->kind;
    cause->cause = explanation_cause_name(finding);
    cause->advice = finding->advice;
    replace(&cause->process, process);
    replace(&cause->text, finding->text);
    replace(&cause->function,
            finding_largest_part(finding) ? finding_largest_part(finding)->cause.function : "");
    replace(&cause->evidence, finding->evidence);
    replace(&cause->command, finding->command);
    replace(&cause->recording, profile->name);
}

void common_causes_add(struct common_causes *causes, const struct explanation *explanation)
{
    const struct profile *profile = explanation->profile;
    size_t faults = explanation_fault_count(explanation);
    bool has_losses = profile->timeline.gaps.count;
    VEC_EACH (note, &profile->notes)
        has_losses |= note->problem;
    bool can_tell = explanation_is_news(explanation) || faults;
    causes->recordings = causes->recordings ? causes->recordings : json_array();
    json_t *row = append_object(causes->recordings);
    set_text(row, "recording", profile->name);
    set_number(row, "findings", faults);
    json_object_set_new(row, "headlines", json_texts(&explanation->headlines));
    json_object_set_new(row, "notes", json_texts(&explanation->notes));
    causes->with_faults += faults > 0;
    causes->with_doubts += has_losses || !can_tell;
    for (size_t i = 0; i < faults; i++)
        add_finding(causes, explanation, &explanation->findings.items[i]);
}

static int compare_harm(const void *left, const void *right)
{
    const struct common_cause *a = left, *b = right;
    bool a_is_others = a->type == FINDING_DELAYED, b_is_others = b->type == FINDING_DELAYED;
    return a_is_others != b_is_others ? COMPARE(a_is_others, b_is_others)
           : a->harm != b->harm       ? COMPARE(b->harm, a->harm)
                                      : strcmp(a->command, b->command);
}

static void print_cause(FILE *out, const struct common_cause *cause, size_t number, bool names_process)
{
    const char *noun = cause->type == FINDING_THREAD_CHURN ? "thread"
                       : cause->type == FINDING_REPEATED   ? "time"
                                                           : words_span_noun(cause->kind);
    char *prefix = xasprintf("%zu. ", number);
    char *text =
        xasprintf("%s %s%s in %s recording%s", format_count(cause->count).text, noun, plural(cause->count),
                  format_count(cause->recordings).text, plural(cause->recordings));
    if (names_process && *cause->process)
        text_append(&text, " of %s", cause->process);
    if (cause->ns)
        text_append(&text, ", %s", format_duration(cause->ns).text);
    text_append(&text, ": %s", cause->text);
    layout_take_paragraph(out, prefix, text);
    layout_take_paragraph(out, "   ", xasprintf("%s: %s", cause->recording, cause->evidence));
    if (cause->advice)
        layout_paragraph(out, "   Try: ", cause->advice);
    print_line(out, "   $ %s", cause->command);
    free(prefix);
}

static char *describe_doubts(const struct common_causes *causes)
{
    return xasprintf(
        "%s recording%s lost events, or had no frames, messages, slices or calls, so something slow may "
        "be missing; explain of one alone says more",
        format_count(causes->with_doubts).text, plural(causes->with_doubts));
}

void common_causes_print(FILE *out, struct common_causes *causes, size_t limit, const string_list *notes)
{
    VEC_SORT(&causes->list, compare_harm);
    size_t count = json_array_size(causes->recordings), all = causes->list.count;
    fprintf(out, "%s of %s recording%s had something slow", format_count(causes->with_faults).text,
            format_count(count).text, plural(count));
    if (all)
        fprintf(out, ", from %s cause%s\n", format_count(all).text, plural(all));
    fputc('\n', out);
    bool names_process = false;
    VEC_EACH (cause, &causes->list)
        names_process |= strcmp(cause->process, causes->list.items->process) != 0;
    size_t shown = MIN(all, limit ? limit : CAUSES_SHOWN);
    for (size_t i = 0; i < shown; i++)
        print_cause(out, &causes->list.items[i], i + 1, names_process);
    layout_left_out(out, all - shown);
    fputs(notes->count || causes->with_doubts ? "\n" : "", out);
    if (causes->with_doubts)
        layout_take_paragraph(out, "", describe_doubts(causes));
    VEC_EACH (note, notes)
        layout_paragraph(out, "", *note);
}

json_t *common_causes_json(struct common_causes *causes, const string_list *notes)
{
    VEC_SORT(&causes->list, compare_harm);
    json_t *document = json_pack("{s:O}", "recordings", causes->recordings),
           *array = set_array(document, "causes");
    VEC_EACH (cause, &causes->list) {
        json_t *object = append_object(array), *worst = json_object();
        set_text(object, "text", cause->text);
        set_text(object, "cause", cause->cause);
        set_text(object, "kind", explanation_kind_name(cause->kind));
        set_known_text(object, "function", cause->function);
        set_known_text(object, "process", cause->process);
        set_number(object, "recordings", cause->recordings);
        set_number(object, "count", cause->count);
        set_number(object, "ns", cause->ns);
        set_known_text(object, "advice", cause->advice ? cause->advice : "");
        set_text(worst, "recording", cause->recording);
        set_number(worst, "ns", cause->worst_ns);
        set_text(worst, "evidence", cause->evidence);
        set_text(worst, "command", cause->command);
        json_object_set_new(object, "worst", worst);
    }
    json_t *sentences = json_texts(notes);
    if (causes->with_doubts) {
        char *doubts = describe_doubts(causes);
        json_array_insert_new(sentences, 0, json_string(doubts));
        free(doubts);
    }
    json_object_set_new(document, "notes", sentences);
    return document;
}

void common_causes_free(struct common_causes *causes)
{
    VEC_EACH (cause, &causes->list) {
        char *texts[] = {cause->process,  cause->text,    cause->function,
                         cause->evidence, cause->command, cause->recording};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            free(texts[i]);
    }
    VEC_FREE(&causes->list);
    key_table_free(&causes->keys);
    json_decref(causes->recordings);
}
