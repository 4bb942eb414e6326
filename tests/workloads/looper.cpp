// The planted messages on a real android::Looper. planted.h says how to run it.
#include <utils/Looper.h>

#include "planted.h"

namespace
{

class PlantedHandler : public android::MessageHandler
{
    void handleMessage(const android::Message &) override
    {
        handle_post();
        KEEP_FRAME();
    }
};

android::sp<android::Looper> looper;
android::sp<android::MessageHandler> handler;

int on_timer(int, int, void *)
{
    handle_tick();
    return 1;
}

} // namespace

static void loop_open(int timer)
{
    looper = android::Looper::prepare(0);
    handler = new PlantedHandler;
    if (timer >= 0)
        looper->addFd(timer, 0, android::Looper::EVENT_INPUT, on_timer, nullptr);
}

static void loop_post(void)
{
    looper->sendMessage(handler, android::Message());
}

static void loop_poll_once(void)
{
    looper->pollOnce(-1);
}
