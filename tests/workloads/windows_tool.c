// Stands in for adb.exe, aapt.exe and a browser. It adds a line to the file that CALLS names, with its own
// path and its arguments, and prints an APK's package as Windows' aapt does.
#include <stdio.h>
#include <windows.h>

static void put(FILE *calls, const wchar_t *word, char after)
{
    char text[4096];
    WideCharToMultiByte(CP_UTF8, 0, word, -1, text, sizeof text, NULL, NULL);
    fprintf(calls, "%s%c", text, after);
}

int wmain(int count, wchar_t **words)
{
    wchar_t own[MAX_PATH];
    GetModuleFileNameW(NULL, own, MAX_PATH);
    FILE *calls = _wfopen(_wgetenv(L"CALLS"), L"ab");
    for (int i = 0; i < count; i++)
        put(calls, i ? words[i] : own, i + 1 < count ? '|' : '\n');
    fclose(calls);
    puts("package: name='com.example' versionCode='1'");
    return 0;
}
