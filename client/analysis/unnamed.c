#include "client/analysis/unnamed.h"

#include "client/model/java.h"
#include "client/text/layout.h"
#include "client/text/names.h"

enum {
    // In percent. The verdict still counts smaller shares, and the JSON has them all.
    LEAST_SELF = 1,
    LEAST_TOTAL = 5,
};

#define GIVE_SYMBOLS "give --symbols a folder with the unstripped build"
#define KEEP_SYMBOLS "record a build that keeps its symbols"

// --symbols finds a file by its build id alone.
static const char *remedy_for_file(const struct profile_library *library)
{
    static const char *const app[] = {"/data/app/", "/mnt/expand/", NULL};
    static const char *const platform[] = {"/system/",  "/system_ext/", "/apex/", "/vendor/",
                                           "/product/", "/odm/",        NULL};
    static const char *const distribution[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", NULL};
    if (library->has_several_builds)
        return "record one build of it at a time, since --symbols cannot tell whose code a sample is in";
    if (!*library->build_id)
        return KEEP_SYMBOLS ", or link it with -Wl,--build-id so that --symbols can find the unstripped one";
    if (name_starts_with_any(library->path, app))
        return GIVE_SYMBOLS ", such as app/build/intermediates/merged_native_libs";
    if (name_starts_with_any(library->path, platform))
        return GIVE_SYMBOLS ", such as out/target/product/NAME/symbols";
    if (name_starts_with_any(library->path, distribution))
        return "install its package's debug symbols and record again, or " GIVE_SYMBOLS;
    return GIVE_SYMBOLS ", or " KEEP_SYMBOLS;
}

static struct unnamed_cause cause_in_file(const struct profile_library *library)
{
    if (*library->problem)
        return (struct unnamed_cause){
            "unreadable", library->problem,
            *library->build_id
                ? GIVE_SYMBOLS
                : "record again with a whole file that may be read; for a perf.data, " GIVE_SYMBOLS
                  " at the same path"};
    if (java_home_of(library) == JAVA_COMPILED)
        return (struct unnamed_cause){
            "no_method_names", "ART compiled it without the names of its methods",
            "run setprop dalvik.vm.dex2oat-minidebuginfo true as root, then cmd package compile -f -m "
            "speed-profile PACKAGE, and record again"};
    if (*library->path == '[')
        return (struct unnamed_cause){"kernel_provided",
                                      "the kernel maps this code, and names only its entry points",
                                      "its callers show which of those was used"};
    if (library->has_symbol_table)
        return (struct unnamed_cause){"stripped", "its symbol table leaves this code out, as after strip -x",
                                      *library->build_id && library->lines != LINES_READ
                                          ? GIVE_SYMBOLS ", if that has more"
                                          : "record a build that keeps the local symbols of all its objects"};
    return (struct unnamed_cause){"stripped", "its symbols were stripped", remedy_for_file(library)};
}

static const char *problem_or(const struct profile_library *library, const char *otherwise)
{
    return *library->problem ? library->problem : otherwise;
}

static struct unnamed_cause cause_in_perf_map(const struct profile_library *library)
{
    if (*library->problem)
        return (struct unnamed_cause){"generated", library->problem,
                                      "remove that file, and start the process again"};
    if (library->has_symbol_table)
        return (struct unnamed_cause){"generated", "the runtime's perf map had no line for this code",
                                      "have the runtime describe all its code, before the recording ends"};
    return (struct unnamed_cause){
        "generated", "no perf map described this generated code",
        "have the runtime write /tmp/perf-PID.map, as node does with --perf-basic-prof, "
        "and OpenJDK with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"};
}

static struct unnamed_cause cause_in_jit(const struct profile *profile, uint32_t id)
{
    bool has_names = false;
    for (uint32_t stack = EMPTY_STACK + 1; stack < profile->stacks.count && !has_names; stack++)
        has_names = profile_library_of(profile, stack) == &profile->libraries.items[id] &&
                    profile->functions.items[profile_function_of(profile, stack)].named;
    const char *why = has_names ? "ART's list did not show which method was there at the time, as when "
                                  "code is freed soon after; stacks are cut there too"
                                : "ART listed none of it, as for a release app on a build that has "
                                  "dalvik.vm.minidebuginfo off; stacks are cut there too";
    return (struct unnamed_cause){"generated", problem_or(&profile->libraries.items[id], why),
                                  "compile the app with cmd package compile -f -m speed PACKAGE"};
}

struct unnamed_cause unnamed_cause_of(const struct profile *profile, uint32_t id)
{
    const struct profile_library *library = &profile->libraries.items[id];
    switch (library->kind) {
    case CODE_KERNEL:
        if (*library->problem)
            return (struct unnamed_cause){
                "kernel", library->problem,
                "record as a user who may read the addresses in /proc/kallsyms, and "
                "read Linux perf's files on the boot that wrote them"};
        return (struct unnamed_cause){"kernel",
                                      "the kernel lists no function there, as in code that it generates",
                                      "its callers show what it was for"};
    case CODE_GENERATED:
        return java_home_of(library) == JAVA_JIT ? cause_in_jit(profile, id) : cause_in_perf_map(library);
    case CODE_DEX:
        return (struct unnamed_cause){"bytecode", problem_or(library, "no method was found at this bytecode"),
                                      "compile the app with cmd package compile -f -m speed PACKAGE"};
    case CODE_UNMAPPED:
        return (struct unnamed_cause){"unmapped", "no mapping was known for those addresses",
                                      "start the recording before the process, so that it sees each mapping"};
    default:
        return cause_in_file(library);
    }
}

static bool matters(const struct row *row, const struct tally *tally)
{
    return row->self.samples * 100 >= tally->all.samples * LEAST_SELF ||
           row->total.samples * 100 >= tally->all.samples * LEAST_TOTAL;
}

static void print_file(FILE *out, const struct profile *profile, const struct row *row, uint64_t samples)
{
    const struct profile_library *library = &profile->libraries.items[row->id];
    char *shares =
        xasprintf("%s: %s self, %s total", library->base_name, format_share(row->self.samples, samples).text,
                  format_share(row->total.samples, samples).text);
    struct unnamed_cause cause = unnamed_cause_of(profile, row->id);
    layout_paragraph(out, "  ", shares);
    layout_paragraph(out, "    Why     ", cause.why);
    layout_paragraph(out, "    Remedy  ", cause.remedy);
    free(shares);
}

void unnamed_print(FILE *out, const struct profile *profile, const struct tally *tally, size_t limit)
{
    size_t files = 0;
    VEC_EACH (row, &tally->unnamed_libraries) {
        if (!matters(row, tally))
            continue;
        if (files++ == 0)
            fprintf(out, "\nUnnamed code: %s of the samples\n",
                    format_share(tally->unnamed, tally->all.samples).text);
        if (!limit || files <= limit)
            print_file(out, profile, row, tally->all.samples);
    }
    layout_left_out(out, files - layout_rows_shown(files, limit));
}
