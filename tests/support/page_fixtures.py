"""The browsers, and the recording whose page most tests open."""
import pytest

from support.chromium import Chromium
from support.firefox import Firefox
from support.page import visualize
from support.schedules import Schedule


@pytest.fixture(scope="module", params=[Chromium, Firefox])
def running_browser(request):
    with request.param() as running:
        yield running


@pytest.fixture
def browser(running_browser):
    """Whatever a test does, the page must log nothing and fetch nothing."""
    yield running_browser
    assert (running_browser.complaints, running_browser.requests) == ([], [])


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """400 ms of an app: a message that computes, one that calls a server, and four frames of 5 ms."""
    schedule = Schedule()
    main = schedule.thread("app", 100)
    worker = schedule.thread("worker", 100, 101, "app")
    server = schedule.thread("binder:1", 200, 201, "system_server", target=False)
    schedule.run(worker, 0, 30, cpu=1, stack="start_thread compress")
    schedule.turn(main, 40, 161)
    schedule.run(main, 40, 161)
    schedule.sample(main, 40, 130, "main loop load_feed parse_json")
    schedule.sample(main, 130, 160, "main loop load_feed")

    schedule.turn(main, 200, 262)
    schedule.run(main, 200, 201.5, stack="main loop ask_server")
    schedule.call(main, server, 201.2, 260, taken=202)
    schedule.run(server, 202, 260.1, cpu=2)
    schedule.slice(server, "scanPackages", 203, 259)
    schedule.wait(main, 201.5, 260, "main loop ask_server ioctl", waker=server, cpu=2)
    schedule.run(main, 260, 262)
    for start in range(300, 380, 20):
        schedule.run(main, start, start + 5.5)
        schedule.sample(main, start, start + 5, "main loop draw")
        schedule.slice(main, "Choreographer#doFrame", start, start + 5.2)
    return schedule.write(tmp_path_factory.mktemp("page") / "app.perfd", end=399)


@pytest.fixture(scope="module")
def page(scene):
    return visualize(scene, scene.with_suffix(".html"))
