from support.daemon import Daemon
from support.soak import growth, soak


def test_memory_and_descriptors_stay_flat_for_half_an_hour(folder, build, spawn, with_tracefs):
    # Threads and processes come and go in them all the time.
    targets = [spawn(build("churn.c"), 1, ready=True).pid,
               spawn("sh", "-c", "while sleep 0.1; do :; done").pid]
    with Daemon(folder, command=with_tracefs) as daemon:
        usages = soak(daemon, targets, sessions=10_000, clients=200, seconds=1800)
    print("\nLeast private KiB in each tenth/descriptors after it:")
    for name, usage in usages.items():
        print(f"{name:24}", *(f"{kilobytes}/{descriptors}" for kilobytes, descriptors in usage))
    for name, usage in usages.items():
        assert growth(usage).kilobytes < 256 and growth(usage).descriptors <= 0, name
