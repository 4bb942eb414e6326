#include <stdio.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/message.h"
#include "daemon/schedules/timing.h"
#include "tests/unit/unit.h"

#define MINUTE ((int64_t)(60 * NS_PER_SECOND))
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define MIDNIGHT (20000 * DAY)

// A device whose daemon looks at its schedule whenever time has passed.
struct device {
    Perfd__Schedule schedule;
    Perfd__ScheduleProgress *progress;
    char boot_id[16];
    struct moment now;
    int64_t true_ns, last_start_ns, shortest_gap_ns;
    uint64_t started, missed, boots;
};

static void look(struct device *device)
{
    timing_adjust(&device->schedule, device->progress, &device->now);
    uint64_t missed = timing_missed(&device->schedule, device->progress, &device->now);
    if (missed)
        timing_advance(&device->schedule, device->progress, missed);
    device->missed += missed;
    while (timing_next_start(&device->schedule, device->progress) <= device->now.boot_ns) {
        timing_advance(&device->schedule, device->progress, 1);
        if (device->started++ && device->true_ns - device->last_start_ns < device->shortest_gap_ns)
            device->shortest_gap_ns = device->true_ns - device->last_start_ns;
        device->last_start_ns = device->true_ns;
    }
}

static void sleep_for(struct device *device, int64_t ns)
{
    device->true_ns += ns;
    device->now.boot_ns += ns;
    device->now.unix_ns += ns;
}

static void run_for(struct device *device, int64_t ns)
{
    for (; ns > 0; ns -= MINUTE) {
        sleep_for(device, MINUTE);
        look(device);
    }
}

static void reboot_after(struct device *device, int64_t ns)
{
    sleep_for(device, ns);
    device->now.boot_ns = 0;
    snprintf(device->boot_id, sizeof device->boot_id, "%u", (unsigned)++device->boots);
}

static void begin(struct device *device, int64_t at, int64_t every, int64_t jitter)
{
    *device = (struct device){PERFD__SCHEDULE__INIT, .boot_id = "first",
                              .now = {device->boot_id, HOUR, MIDNIGHT}, .shortest_gap_ns = INT64_MAX};
    device->schedule.at_unix_ns = at;
    device->schedule.every_ns = every;
    device->schedule.jitter_ns = jitter;
    Perfd__ScheduleProgress empty = PERFD__SCHEDULE_PROGRESS__INIT;
    device->progress = message_copy(&empty.base);
    timing_begin(&device->schedule, device->progress, &device->now);
    look(device);
}

UNIT_TEST(setting_the_clock_at_random_neither_loses_nor_repeats_a_run)
{
    for (uint64_t seed = 1, round = 0; round < 20; round++) {
        struct device device;
        begin(&device, 0, HOUR, round % 2 ? 10 * MINUTE : 0);
        for (int step = 0; step < 100; step++) {
            device.now.unix_ns += (int64_t)(unit_random(&seed) % (200 * DAY)) - 100 * DAY;
            run_for(&device, 30 * MINUTE);
        }
        run_for(&device, 11 * MINUTE);
        assert_int_equal(device.started, 51);
        assert_int_equal(device.missed, 0);
        assert_true(device.shortest_gap_ns >= 49 * MINUTE);
        message_free(device.progress);
    }
}

UNIT_TEST(random_sleeps_and_reboots_account_for_every_run_and_cause_no_burst)
{
    for (uint64_t seed = 2, round = 0; round < 50; round++) {
        struct device device;
        begin(&device, round % 2 ? MIDNIGHT : 0, HOUR, round % 3 ? 0 : 20 * MINUTE);
        for (int step = 0; step < 30; step++) {
            (unit_random(&seed) % 2 ? sleep_for : reboot_after)(&device,
                                                                (int64_t)(unit_random(&seed) % 300) * MINUTE);
            run_for(&device, (int64_t)(unit_random(&seed) % 200) * MINUTE);
        }
        run_for(&device, 2 * HOUR + 30 * MINUTE - device.true_ns % HOUR);
        assert_int_equal(device.started + device.missed, device.true_ns / HOUR + 1);
        assert_true(device.missed > 0 && device.shortest_gap_ns >= 30 * MINUTE);
        message_free(device.progress);
    }
}

UNIT_TEST(a_nightly_run_follows_the_wall_clock_and_is_not_repeated)
{
    struct device device;
    begin(&device, MIDNIGHT - 22 * HOUR, DAY, 0);
    run_for(&device, 2 * HOUR + MINUTE);
    assert_int_equal(device.started, 1);
    device.now.unix_ns -= HOUR;
    run_for(&device, DAY + 30 * MINUTE);
    assert_int_equal(device.started, 1);
    run_for(&device, HOUR);
    assert_int_equal(device.started, 2);
    assert_int_equal(device.last_start_ns, DAY + 3 * HOUR);

    // A boot with the clock in 1970, which the network then sets.
    int64_t true_time = device.now.unix_ns;
    reboot_after(&device, 0);
    device.now.unix_ns = true_time % DAY;
    run_for(&device, MINUTE);
    device.now.unix_ns = true_time + MINUTE;
    run_for(&device, DAY);
    assert_int_equal(device.started, 3);
    assert_int_equal(device.missed, 0);
    message_free(device.progress);
}

UNIT_TEST(a_boot_with_an_early_clock_costs_no_run_once_that_is_put_right)
{
    for (int round = 0; round < 2 * 23; round++) {
        struct device device;
        begin(&device, round % 2 ? MIDNIGHT : 0, DAY, 0);
        run_for(&device, (round / 2 + 1) * HOUR);
        reboot_after(&device, MINUTE);
        device.now.unix_ns = 0;
        run_for(&device, 5 * MINUTE);
        device.now.unix_ns = MIDNIGHT + device.true_ns;
        run_for(&device, DAY + HOUR - device.true_ns);
        assert_int_equal(device.started, 2);
        assert_int_equal(device.last_start_ns, DAY);
        message_free(device.progress);
    }
}

UNIT_MAIN(cmocka_unit_test(setting_the_clock_at_random_neither_loses_nor_repeats_a_run),
          cmocka_unit_test(random_sleeps_and_reboots_account_for_every_run_and_cause_no_burst),
          cmocka_unit_test(a_nightly_run_follows_the_wall_clock_and_is_not_repeated),
          cmocka_unit_test(a_boot_with_an_early_clock_costs_no_run_once_that_is_put_right))
