#include "preload/sampling.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/recording/heap_signals.h"

enum {
    BUCKET_SIZE = 8,
    SITE_BITS = 10,
    // A sample and its free cost the program some 20 microseconds. The first are taken faster, so that a
    // short program has enough, but never faster than a recorder reads them. That goes on longer where sites
    // are few, and each can have enough for an exact figure.
    EARLY_SAMPLES = 2048,
    EARLY_SAMPLES_OF_FEW_SITES = 32768,
    FEW_SITES = 64,
    EARLY_INTERVAL_NS = 250000,
    INTERVAL_NS = 1250000,
    // Past this many ahead of that pace, each few more halve the chance of the next.
    BURST = 32,
    SAMPLES_FOR_A_HALVING = 4,
    EPOCH_INTERVALS = 256,
    CANDIDATES_FOR_A_LOOK = 256,
    // A site may have about 2 to this power of an epoch's samples.
    FIRST_SHARE_BITS = 6,
    MOST_SHARE_BITS = 8,
    // No site's chance is less than a quarter of what all would have if they had the same.
    EVEN_SHARE_BITS = 5,
    // With each this many live samples the chance is halved, so that the buckets do not fill.
    LIVE_FOR_A_HALVING = 16384,
};

#ifdef SYS_mmap2
#define MMAP_CALL SYS_mmap2
#else
#define MMAP_CALL SYS_mmap
#endif

#define RELAXED(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define SET(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

__thread int64_t bytes_left;
static __thread uint64_t random_state;
static __thread unsigned candidates;

uint8_t bucket_counts[1 << BUCKET_BITS];
static _Alignas(64) void *buckets[1 << BUCKET_BITS][BUCKET_SIZE];

static enum {
    UNMAPPED,
    MAPPING,
    MAPPED,
    UNUSABLE
} page_state;

// A site that allocates much has its own chance halved, so that a slow leak beside it keeps its samples. Any
// choice that depends only on the past leaves the estimates unbiased, so races here do no harm.
static struct {
    uint64_t site_demands[1 << SITE_BITS], demand; // candidates of late; each epoch halves them
    int share_bits;
    uint64_t due_ns; // when the samples so far would have been taken, at the allowed pace
    bool is_ahead;
    uint64_t epoch_ns, taken_before_epoch, taken, live;
    unsigned sites; // the most that had a demand in one epoch
} pace = {.share_bits = FIRST_SHARE_BITS};

// A sanitizer replaces libc's functions, and allocates before its replacements work.
static bool has_begun;

static uint64_t now_ns(void)
{
    struct timespec now = {0};
    if (RELAXED(has_begun))
        clock_gettime(CLOCK_MONOTONIC, &now);
    else
        syscall(SYS_clock_gettime, (long)CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline __attribute__((always_inline)) void send_signal(enum heap_word word, const void *block,
                                                              size_t size, unsigned detail)
{
    uint64_t *target = (uint64_t *)HEAP_SIGNAL_PAGE + word, news = HEAP_SIGNAL_MAGIC << 32 | detail;
#if defined(__x86_64__)
    // The trap comes after the write, and should still be within this function.
    __asm__ volatile("movq $0, %0; nop" : "=m"(*target) : "a"(block), "d"(size), "c"(news) : "memory");
#elif defined(__aarch64__)
    register const void *first __asm__("x0") = block;
    register size_t second __asm__("x1") = size;
    register uint64_t third __asm__("x2") = news;
    __asm__ volatile("str xzr, %0" : "=Q"(*target) : "r"(first), "r"(second), "r"(third) : "memory");
#else
    (void)target, (void)news, (void)block, (void)size;
#endif
}

// Another library may allocate before this one's constructor runs.
static bool has_page(void)
{
    __typeof__(page_state) state = __atomic_load_n(&page_state, __ATOMIC_ACQUIRE);
    if (state != UNMAPPED ||
        !__atomic_compare_exchange_n(&page_state, &state, MAPPING, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE))
        return state == MAPPED;
    int saved = errno;
    void *wanted = (void *)HEAP_SIGNAL_PAGE;
    void *page =
        (void *)syscall(MMAP_CALL, wanted, sizeof(uint64_t[HEAP_WORD_COUNT]), (long)(PROT_READ | PROT_WRITE),
                        (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE), -1L, 0L);
    errno = saved;
    __atomic_store_n(&page_state, page == wanted ? MAPPED : UNUSABLE, __ATOMIC_RELEASE);
    return page == wanted;
}

// Or else children that do the same would all be sampled, or all missed, in the same places.
static void forget_distance(void)
{
    random_state = 0;
    bytes_left = 0;
}

// What glibc's pthread_atfork calls, which is itself only in a static library.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern __attribute__((weak)) int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);

void sampling_begin(bool sees_all)
{
    SET(has_begun, true);
    if (__register_atfork)
        __register_atfork(NULL, NULL, forget_distance, NULL);
    if (has_page())
        send_signal(HEAP_WORD_OTHER, NULL, 0, sees_all ? HEAP_WATCHING : HEAP_OWN_ALLOCATOR);
}

// SplitMix64.
static uint64_t next_random(void)
{
    uint64_t value = random_state += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

// Exponential, so that no pattern of sizes can keep step with it. The logarithm is a series in whole numbers,
// which needs no libm and leaves the program's floating-point flags alone.
static int64_t next_distance(void)
{
    const uint64_t one = UINT64_C(1) << 30, ln_2 = 744261118;
    uint64_t random = next_random() | 1;
    unsigned zeros = __builtin_clzll(random);
    uint64_t fraction = random << zeros >> 34; // from a half to one
    uint64_t ratio = ((one - fraction) << 30) / (one + fraction), square = ratio * ratio >> 30;
    uint64_t series = one + (square * (one / 3 + (square * (one / 5 + square / 7) >> 30)) >> 30);
    return (int64_t)((zeros * ln_2 + (ratio * series >> 29)) * HEAP_MEAN_DISTANCE >> 30);
}

static int bits_of(uint64_t number)
{
    return 63 - __builtin_clzll(number | 1);
}

static uint64_t interval_ns(void)
{
    uint64_t early = RELAXED(pace.sites) < FEW_SITES ? EARLY_SAMPLES_OF_FEW_SITES : EARLY_SAMPLES;
    return RELAXED(pace.taken) < early ? EARLY_INTERVAL_NS : INTERVAL_NS;
}

static void end_epoch_if_due(uint64_t now)
{
    uint64_t began_ns = RELAXED(pace.epoch_ns);
    uint64_t epochs = now > began_ns ? (now - began_ns) / (EPOCH_INTERVALS * interval_ns()) : 0;
    if (!epochs || !__atomic_compare_exchange_n(&pace.epoch_ns, &began_ns, now, false, __ATOMIC_RELAXED,
                                                __ATOMIC_RELAXED))
        return;
    unsigned shift = epochs < 63 ? epochs : 63;
    unsigned sites = 0;
    for (size_t site = 0; site < 1 << SITE_BITS; site++) {
        uint64_t demand = RELAXED(pace.site_demands[site]);
        sites += demand > 0;
        SET(pace.site_demands[site], demand >> shift);
    }
    SET(pace.sites, sites > RELAXED(pace.sites) ? sites : RELAXED(pace.sites));
    SET(pace.demand, RELAXED(pace.demand) >> shift);
    uint64_t taken = RELAXED(pace.taken) - RELAXED(pace.taken_before_epoch);
    int bits = RELAXED(pace.share_bits);
    bits += (taken < EPOCH_INTERVALS * 3 / 8 && bits < MOST_SHARE_BITS) -
            (taken > EPOCH_INTERVALS * 7 / 8 && bits > -SITE_BITS);
    SET(pace.share_bits, bits);
    SET(pace.taken_before_epoch, RELAXED(pace.taken));
}

static void pay_for_sample(uint64_t *site_demand, uint64_t candidates_stood_for)
{
    uint64_t now = now_ns(), interval = interval_ns(), due_ns = RELAXED(pace.due_ns);
    end_epoch_if_due(now);
    due_ns = (due_ns > now ? due_ns : now) + interval;
    SET(pace.due_ns, due_ns);
    SET(pace.is_ahead, due_ns > now + BURST * interval);
    SET(pace.taken, RELAXED(pace.taken) + 1);
    SET(*site_demand, RELAXED(*site_demand) + candidates_stood_for);
    SET(pace.demand, RELAXED(pace.demand) + candidates_stood_for);
}

static bool remember(void *block)
{
    size_t bucket = bucket_of(block);
    for (size_t i = 0; i < BUCKET_SIZE; i++) {
        void *none = NULL;
        if (!__atomic_compare_exchange_n(&buckets[bucket][i], &none, block, false, __ATOMIC_RELAXED,
                                         __ATOMIC_RELAXED))
            continue;
        __atomic_fetch_add(&bucket_counts[bucket], 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&pace.live, 1, __ATOMIC_RELAXED);
        return true;
    }
    return false;
}

void sampling_forget(void *block)
{
    size_t bucket = bucket_of(block);
    for (size_t i = 0; block && i < BUCKET_SIZE; i++) {
        if (RELAXED(buckets[bucket][i]) != block)
            continue;
        SET(buckets[bucket][i], NULL);
        __atomic_fetch_sub(&bucket_counts[bucket], 1, __ATOMIC_RELAXED);
        __atomic_fetch_sub(&pace.live, 1, __ATOMIC_RELAXED);
        send_signal(HEAP_WORD_OTHER, block, 0, HEAP_FREED);
        return;
    }
}

static int halvings_for_burst(void)
{
    if (!RELAXED(pace.is_ahead))
        return 0;
    uint64_t now = now_ns(), due_ns = RELAXED(pace.due_ns),
             ahead = due_ns > now ? (due_ns - now) / interval_ns() : 0;
    if (ahead <= BURST)
        SET(pace.is_ahead, false);
    return ahead <= BURST ? 0 : (int)((ahead - BURST) / SAMPLES_FOR_A_HALVING);
}

// An allocation that is many distances long needs that many fewer.
static unsigned halvings_for(const uint64_t *site_demand, int length_bits)
{
    int own = bits_of(RELAXED(*site_demand)) - RELAXED(pace.share_bits);
    int even = bits_of(RELAXED(pace.demand)) - EVEN_SHARE_BITS;
    int halvings = (own < even ? own : even) + halvings_for_burst();
    int crowded = (int)(RELAXED(pace.live) / LIVE_FOR_A_HALVING);
    halvings = (halvings > crowded ? halvings : crowded) - length_bits;
    return halvings < 0 ? 0 : halvings > HEAP_MOST_HALVINGS ? HEAP_MOST_HALVINGS : halvings;
}

void sampling_take_candidate(void *block, size_t size, uintptr_t site)
{
    // A thread's first allocation comes here only because it has no distance yet.
    if (!random_state) {
        random_state = now_ns() ^ (uintptr_t)&random_state << 16;
        if ((bytes_left = next_distance() - (int64_t)size) >= 0)
            return;
    }
    bytes_left = next_distance();
    if (++candidates % CANDIDATES_FOR_A_LOOK == 0)
        end_epoch_if_due(now_ns());

    uint64_t *site_demand =
        &pace.site_demands[(site + bits_of(size) / 4) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SITE_BITS)];
    int length_bits = bits_of(size / HEAP_MEAN_DISTANCE);
    unsigned halvings = halvings_for(site_demand, length_bits);
    if ((halvings && next_random() >> (64 - halvings)) || !has_page())
        return;
    pay_for_sample(site_demand, UINT64_C(1) << length_bits << halvings);
    if (remember(block))
        send_signal(HEAP_WORD_ALLOCATED, block, size, halvings);
    else
        send_signal(HEAP_WORD_OTHER, NULL, 0, HEAP_TABLE_FULL);
}
