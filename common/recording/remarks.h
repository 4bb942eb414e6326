// Sentences that both a recorder and an importer have reason to put in a verdict.
#pragma once

#define DEBUGGABLE_APP_NOTE                                                                             \
    "the app is debuggable, so ART runs it several times slower than a release build, and its time is " \
    "spread differently; for true figures, measure a profileable release build"
