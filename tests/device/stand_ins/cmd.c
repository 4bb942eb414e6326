// The part of `cmd` that a profiler needs, with the output and exit statuses of
// Android 15. Every package has the same components, and is installed for every user.
#include <err.h>
#include <getopt.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "tests/device/stand_ins/cmd.h"

#define ALL_USERS (-1)
#define WITHOUT_LAUNCHER "com.example.nolauncher"
// If it is there, it lists the classes of every package's launcher activities, one a line.
#define LAUNCHERS_FILE "/data/local/tmp/launchers"

struct options {
    int user;
    bool show_uid, show_version, stop_first, wait, clear_task;
    const char *component, *action, *extra;
    const char *operand;
};

static const struct component {
    const char *class;
    const char *process_suffix;
    bool service, isolated;
} components[] = {
    {".MainActivity", "", false, false},           {".SecondActivity", "", false, false},
    {".Outer$InnerActivity", "", false, false},    {".RemoteService", ":remote", true, false},
    {".IsolatedService", ":isolated", true, true},
};

// One line for each call: the arguments in hexadecimal, with commas between them.
static void log_call(char **arguments)
{
    FILE *log = fopen("/dev/stand-ins/cmd.log", "ae");
    if (!log)
        err(1, "cannot open the log");
    for (char **argument = arguments; *argument; argument++) {
        for (const char *c = *argument; *c; c++)
            fprintf(log, "%02x", (unsigned char)*c);
        if (argument[1])
            fputc(',', log);
    }
    fputc('\n', log);
    fclose(log);
}

_Noreturn void throw_illegal_argument(const char *command, const char *message, const char *detail)
{
    fprintf(stderr, "\nException occurred while executing '%s':\njava.lang.IllegalArgumentException: %s%s\n",
            command, message, detail);
    exit(255);
}

static int parse_user(const char *command, const char *text)
{
    uint64_t user = 0;
    if (strcmp(text, "all") == 0)
        return ALL_USERS;
    if (strcmp(text, "current") != 0 && !text_to_number(text, INT32_MAX, &user))
        throw_illegal_argument(command, "Bad user number: ", text);
    return user;
}

// As on Android, options end at the first operand.
static void parse_options(int argc, char **argv, struct options *options)
{
    static const struct option long_options[] = {{"user", required_argument, NULL, 'u'},
                                                 {"brief", no_argument, NULL, 'b'},
                                                 {"show-versioncode", no_argument, NULL, 'v'},
                                                 {"activity-clear-task", no_argument, NULL, 't'},
                                                 {0}};
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "+USWn:a:c:e:", long_options, NULL)) != -1;) {
        if (option == '?')
            throw_illegal_argument(argv[0], "Unknown option: ", argv[optind - 1]);
        if (option == 'u')
            options->user = parse_user(argv[0], optarg);
        if (option == 'n')
            options->component = optarg;
        if (option == 'a')
            options->action = optarg;
        if (option == 'e' && optind < argc)
            options->extra = argv[optind++];
        options->clear_task |= option == 't';
        options->show_uid |= option == 'U';
        options->show_version |= option == 'v';
        options->stop_first |= option == 'S';
        options->wait |= option == 'W';
    }
    options->operand = argv[optind] ? argv[optind] : "";
}

static bool user_exists(int user)
{
    return user == 0 || user == 10;
}

static bool find_installed(const char *name, int user, struct package *package)
{
    return user_exists(user) && package_find(name, package);
}

static int list_packages(const struct options *options)
{
    FILE *list = packages_open();
    for (struct package package; user_exists(options->user) && packages_next(list, &package);) {
        if (!strstr(package.name, options->operand))
            continue;
        printf("package:%s", package.name);
        if (options->show_version)
            printf(" versionCode:%u", package.version);
        if (options->show_uid)
            printf(" uid:%u", options->user * AID_USER_OFFSET + package.app_id);
        putchar('\n');
    }
    fclose(list);
    return 0;
}

static int print_path(const struct options *options)
{
    struct package package;
    if (!find_installed(options->operand, options->user, &package))
        return 1;
    char *path = package_apk_path(&package);
    printf("package:%s\n", path);
    free(path);
    return 0;
}

// As with --brief.
static int query_activities(const struct options *options)
{
    struct package package;
    if (!find_installed(options->operand, options->user, &package) ||
        strcmp(package.name, WITHOUT_LAUNCHER) == 0) {
        puts("No activities found");
        return 0;
    }
    char classes[1024], *next;
    if (!io_read_text(classes, sizeof classes, LAUNCHERS_FILE))
        snprintf(classes, sizeof classes, ".MainActivity");
    int count = 1, number = 0;
    for (const char *c = classes; *c; c++)
        count += *c == '\n';
    printf("%d activities found:\n", count);
    for (char *class = strtok_r(classes, "\n", &next); class; class = strtok_r(NULL, "\n", &next))
        printf("  Activity #%d:\n    priority=0 preferredOrder=0 match=0x108000 specificIndex=-1 "
               "isDefault=false\n    %s/%s\n",
               number++, package.name, class);
    return 0;
}

struct zygote_reply ask_zygote(const struct zygote_request *request)
{
    struct zygote_reply reply;
    int fd = socket_connect(ZYGOTE_SOCKET, SOCK_SEQPACKET);
    if (write(fd, request, sizeof(*request)) < 0 || read(fd, &reply, sizeof(reply)) != sizeof(reply))
        errx(1, "the zygote did not answer");
    close(fd);
    return reply;
}

static void stop_package(const char *name, int user)
{
    struct zygote_request request = {.action = ZYGOTE_STOP, .user = user};
    if (package_find(name, &request.package))
        ask_zygote(&request);
}

static int force_stop(const struct options *options)
{
    stop_package(options->operand, options->user);
    return 0;
}

// PACKAGE/CLASS, where a class in the package's own name space starts with its dot.
struct target {
    char package[256];
    const char *class;
};

static struct target parse_target(const char *command, const struct options *options)
{
    const char *text = options->component ? options->component : options->operand;
    const char *slash = strchr(text, '/');
    if (!slash || !slash[1])
        throw_illegal_argument(command, "Bad component name: ", text);
    struct target target = {.class = slash + 1};
    snprintf(target.package, sizeof(target.package), "%.*s", (int)(slash - text), text);
    if (text_starts_with(target.class, target.package) && target.class[strlen(target.package)] == '.')
        target.class += strlen(target.package);
    return target;
}

static bool prepare_start(const struct target *target, bool service, int user, struct zygote_request *request)
{
    *request = (struct zygote_request){.action = ZYGOTE_START, .user = user};
    if (!find_installed(target->package, user, &request->package))
        return false;
    for (const struct component *known = components; known < components + COUNT_OF(components); known++) {
        if (known->service != service || strcmp(known->class, target->class) != 0)
            continue;
        snprintf(request->process_suffix, sizeof(request->process_suffix), "%s", known->process_suffix);
        request->isolated = known->isolated;
        return true;
    }
    return false;
}

static int start_activity(const struct options *options)
{
    struct target target = parse_target("start", options);
    if (options->stop_first) {
        printf("Stopping: %s\n", target.package);
        stop_package(target.package, options->user);
        usleep(250 * 1000);
    }
    printf("Starting: Intent { cmp=%s/%s }\n", target.package, target.class);
    fflush(stdout);

    struct zygote_request request;
    if (!prepare_start(&target, false, options->user, &request)) {
        fprintf(options->wait ? stdout : stderr,
                "Error type 3\nError: Activity class {%s/%s%s} does not exist.\n", target.package,
                target.class[0] == '.' ? target.package : "", target.class);
        return 1;
    }
    request.wait_for_name = options->wait;
    request.activity = true;
    uint64_t start = monotonic_ns();
    struct zygote_reply reply = ask_zygote(&request);
    bool is_hot = reply.had_activity && !options->clear_task;
    int milliseconds = (monotonic_ns() - start) / 1000000;
    if (is_hot)
        fputs("Warning: Activity not started, its current task has been brought to the front\n",
              options->wait ? stdout : stderr);
    if (options->wait)
        printf("Status: ok\nLaunchState: %s\nActivity: %s/%s\nTotalTime: %d\nWaitTime: %d\nComplete\n",
               is_hot              ? "HOT"
               : reply.was_running ? "WARM"
                                   : "COLD",
               target.package, target.class, milliseconds, milliseconds);
    return 0;
}

static int start_service(const struct options *options)
{
    struct target target = parse_target("start-service", options);
    printf("Starting service: Intent { cmp=%s/%s }\n", target.package, target.class);
    struct zygote_request request;
    if (!prepare_start(&target, true, options->user, &request)) {
        fputs("Error: Not found; no service started.\n", stderr);
        return 255;
    }
    ask_zygote(&request);
    return 0;
}

static int broadcast(const struct options *options)
{
    struct target target = parse_target("broadcast", options);
    struct package package;
    bool is_received = strcmp(target.class, "androidx.profileinstaller.ProfileInstallReceiver") == 0 &&
                       options->action && find_installed(target.package, options->user, &package);
    printf("Broadcasting: Intent { flg=0x400000 cmp=%s/%s }\nBroadcast completed: result=%d\n",
           target.package, target.class,
           is_received ? installer_receive(&package, options->action, options->extra ? options->extra : "")
                       : 0);
    return 0;
}

static int print_current_user(const struct options *options)
{
    printf("%d\n", options->user);
    return 0;
}

static const struct command {
    const char *service, *name, *second_word;
    int (*run)(const struct options *options);
    int default_user;
} commands[] = {
    {"package", "list", "packages", list_packages, 0},
    {"package", "path", NULL, print_path, 0},
    {"package", "query-activities", NULL, query_activities, 0},
    {"activity", "start", NULL, start_activity, 0},
    {"activity", "start-activity", NULL, start_activity, 0},
    {"activity", "start-service", NULL, start_service, 0},
    {"activity", "broadcast", NULL, broadcast, 0},
    {"activity", "get-current-user", NULL, print_current_user, 0},
    {"activity", "force-stop", NULL, force_stop, ALL_USERS},
};

int main(int argc, char **argv)
{
    log_call(argv + 1);
    if (argc < 3)
        errx(20, "No service specified; use -l to list all running services");
    if (!text_matches_any((text_patterns){"package", "activity", "input", "window", NULL}, argv[1]))
        errx(20, "Can't find service: %s", argv[1]);
    if (getuid() != 0 && getuid() != AID_SHELL)
        errx(2, "Failure calling service %s: Failed transaction (2147483646)", argv[1]);

    for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++) {
        if (strcmp(command->service, argv[1]) != 0 || strcmp(command->name, argv[2]) != 0 ||
            (command->second_word && (argc < 4 || strcmp(command->second_word, argv[3]) != 0)))
            continue;
        int skipped = command->second_word ? 3 : 2;
        struct options options = {.user = command->default_user};
        parse_options(argc - skipped, argv + skipped, &options);
        return command->run(&options);
    }
    int status = strcmp(argv[1], "package") == 0  ? art_command(argc - 2, argv + 2)
                 : strcmp(argv[1], "input") == 0  ? input_command(argc - 2, argv + 2)
                 : strcmp(argv[1], "window") == 0 ? window_command(argc - 2, argv + 2)
                                                  : -1;
    if (status >= 0)
        return status;
    printf("Unknown command: %s\n", argv[2]);
    return 255;
}
