#include "preload/sampling.h"

#include <errno.h>
#include <sys/mman.h>
#include <time.h>

#include "common/recording/heap_signals.h"

enum {
    BUCKET_SIZE = 8,
    SITE_BITS = 10,
    // A sample and its free cost the program some 20 microseconds. The first are taken faster, so that a
    // short program has enough, but never faster than a recorder reads them.
    EARLY_SAMPLES = 4096,
    EARLY_INTERVAL_NS = 250000,
    INTERVAL_NS = 1250000,
    BURST = 24,
    EASING_INTERVALS = 64,
    CANDIDATES_FOR_A_LOOK = 256,
    // With each this many live samples the chance is halved, so that the buckets do not fill.
    LIVE_FOR_A_HALVING = 16384,
};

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
    uint8_t site_halvings[1 << SITE_BITS], common_halvings;
    uint64_t due_ns; // when the samples so far would have been taken, at the allowed pace
    uint64_t eased_ns, taken, live;
} pace;

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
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
    void *page = mmap(wanted, sizeof(uint64_t[HEAP_WORD_COUNT]), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    errno = saved;
    __atomic_store_n(&page_state, page == wanted ? MAPPED : UNUSABLE, __ATOMIC_RELEASE);
    return page == wanted;
}

void sampling_begin(bool is_called)
{
    if (has_page())
        send_signal(HEAP_WORD_OTHER, NULL, 0, is_called ? HEAP_WATCHING : HEAP_OWN_ALLOCATOR);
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

static void ease(uint64_t now, uint64_t interval_ns)
{
    if (now < RELAXED(pace.due_ns) || now - RELAXED(pace.eased_ns) < EASING_INTERVALS * interval_ns)
        return;
    SET(pace.eased_ns, now);
    unsigned common = RELAXED(pace.common_halvings);
    SET(pace.common_halvings, common - (common > 0));
    for (size_t site = 0; site < 1 << SITE_BITS; site++) {
        unsigned own = RELAXED(pace.site_halvings[site]);
        SET(pace.site_halvings[site], own - (own > 0 && own >= common));
    }
}

static uint64_t interval_ns(void)
{
    return RELAXED(pace.taken) < EARLY_SAMPLES ? EARLY_INTERVAL_NS : INTERVAL_NS;
}

static void pay_for_sample(uint8_t *site_halvings, unsigned halvings)
{
    uint64_t now = now_ns(), interval = interval_ns(), due_ns = RELAXED(pace.due_ns);
    ease(now, interval);
    due_ns = (due_ns > now ? due_ns : now) + interval;
    if (due_ns > now + BURST / 2 * interval && halvings < HEAP_MOST_HALVINGS)
        SET(*site_halvings, halvings + 1);
    unsigned common = RELAXED(pace.common_halvings);
    if (due_ns > now + BURST * interval) {
        SET(pace.common_halvings, common + (common < HEAP_MOST_HALVINGS));
        due_ns -= BURST / 6 * interval;
    }
    SET(pace.due_ns, due_ns);
    SET(pace.taken, RELAXED(pace.taken) + 1);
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

static unsigned halvings_at(const uint8_t *site_halvings)
{
    unsigned own = RELAXED(*site_halvings), common = RELAXED(pace.common_halvings);
    uint64_t crowded = RELAXED(pace.live) / LIVE_FOR_A_HALVING;
    own = own > common ? own : common;
    return crowded > HEAP_MOST_HALVINGS ? HEAP_MOST_HALVINGS : own > crowded ? own : crowded;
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
        ease(now_ns(), interval_ns());

    unsigned size_bits = 63 - __builtin_clzll(size | 1);
    uint8_t *site_halvings =
        &pace.site_halvings[(site + size_bits) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SITE_BITS)];
    // An allocation that is many distances long needs that many fewer.
    unsigned halvings = halvings_at(site_halvings), distance_bits = __builtin_ctz(HEAP_MEAN_DISTANCE);
    unsigned spared = size_bits > distance_bits ? size_bits - distance_bits : 0;
    unsigned own = halvings > spared ? halvings - spared : 0;
    if ((own && next_random() >> (64 - own)) || !has_page())
        return;
    pay_for_sample(site_halvings, halvings > spared ? halvings : spared);
    if (remember(block))
        send_signal(HEAP_WORD_ALLOCATED, block, size, own);
    else
        send_signal(HEAP_WORD_OTHER, NULL, 0, HEAP_TABLE_FULL);
}
