#include "client/model/platform_slices.h"

#include <string.h>

#include "common/base/text.h"

// clang-format off
static text_patterns platform_slices = {
    // Drawing.
    "Choreographer#*", "input", "animation", "insets_animation", "traversal", "commit", "measure", "layout",
    "draw", "draw-*", "Record View#*", "postAndWait", "syncAndDrawFrame", "DrawFrame*", "Drawing *", "VRI[*",
    "ViewRootImpl#*", "MSG_*", "relayout*", "dispatchApplyInsets", "windowInsets*", "applyTransaction*",
    "getOrCreateSurfaceSync*", "addLocalSync*", "CommonPool", "dequeueBuffer*", "queueBuffer*", "egl*",
    "QueuePresentKHR", "AcquireNextImageKHR",
    "waitForever", "waiting for *", "waitWhileAllocatingLocked", "query", "connect", "disconnect", "free",
    "freeBuffer", "setConsumer*", "setDefaultBuffer*", "setDequeueTimeout", "setMax*", "setTransformHint",
    "~GraphicBuffer", "animator*", "RenderFrame*", "VSYNC*", "vsync*",
    // Input.
    "deliverInputEvent*", "dispatchInputEvent*", "ViewPostImeInputStage", "ViewPreImeInputStage", "ImeInputStage",
    "EarlyPostImeInputStage", "NativePreImeInputStage", "NativePostImeInputStage",
    "SyntheticInputStage", "IMM.*", "IMS.*", "InputConnection#*", "notifyContentCapture*", "dispatchContentCapture*",
    "flushContentCapture*", "aq:*", "sendMessage*", "receiveMessage*",
    // Components.
    "PostFork", "ZygoteInit", "ActivityThreadMain", "bindApplication", "makeApplication", "activity*",
    "clientTransaction*", "performCreate*", "performStart*", "performRestart*", "performResume*", "performPause*",
    "performStop*", "performDestroy*", "onPostCreate", "topResumedActivity*", "broadcastReceive*", "serviceBind*",
    "serviceCreate*", "serviceStart*", "serviceStop*", "serviceUnbind*", "reportFullyDrawn*", "trimMemory*",
    "setCoreSettings", "setLayerPaths", "setupGraphicsSupport", "Setup proxies", "createClassloaderNamespace*",
    "NetworkSecurityConfigProvider*", "initializeJavaContextClassLoader", "preInitBufferAllocator",
    "hintActivityLaunch", "purgePendingResources", "sleep", "wait",
    // Resources.
    "inflate", "AssetManager::*", "ResourcesManager#*", "Theme::*", "LoadApkAssets*", "Loading font *", "Decoding *",
    "ImageDecoder*", "getAndroidPixels", "getGainmap*", "extractGainmap", "FrameLayout", "LinearLayout",
    "RelativeLayout", "TextView", "ImageView", "Toolbar", "ViewStub", "res/*", "/*", "android.*", "com.android.*",
    // The runtime, and binder.
    "Lock contention on *", "monitor contention with *", "VerifyClass *", "OpenDexFiles*", "Open *", "Compiling *",
    "JIT *", "GC: *", "Mutator threads*", "Suspending *", "Resuming *", "Thread::*", "ThreadList::*", "InitStackHwm",
    "InitTlsEntryPoints", "dlopen*", "AIDL::*", "HIDL::*", "binder *", NULL};

static text_patterns platform_threads = {
    "RenderThread", "hwuiTask*", "GPU completion", "HWC release", "Jit thread pool", "HeapTaskDaemon",
    "Profile Saver", "Signal Catcher", "ADB-JDWP Connec", "perfetto_hprof_", "FinalizerWatchd", "SurfaceSyncGrou",
    NULL};
// clang-format on

bool slice_name_is_platforms(const char *name)
{
    // ART names a slice after each class that it loads, or after its own function.
    return text_matches_any(platform_slices, name) || (name[0] == 'L' && text_ends_with(name, ";")) ||
           text_ends_with(name, " GC") || strstr(name, " art::");
}

bool thread_name_is_platforms(const char *name)
{
    return text_matches_any(platform_threads, name);
}
