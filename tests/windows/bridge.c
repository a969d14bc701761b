// Under Wine, stands in for the Linux tool whose name it has. Wine can start such a tool, but has no pipe to it and does
// not learn of its end. So everything goes through a folder of files, and bridge.sh is the other side.

#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <windows.h>

static wchar_t folder[MAX_PATH];

static const wchar_t *path_of(const wchar_t *name) {
    static wchar_t path[2 * MAX_PATH];
    swprintf(path, 2 * MAX_PATH, L"%ls\\%ls", folder, name);
    return path;
}

static void copy(FILE *from, FILE *to) {
    for (int byte; (byte = getc(from)) != EOF;) putc(byte, to);
}

static void put_word(const wchar_t *word, FILE *file) {
    static char text[32 << 10];
    fwrite(text, 1, WideCharToMultiByte(CP_UTF8, 0, word, -1, text, sizeof text, NULL, NULL), file);
}

// Gives out a file that the other side wrote, and removes it.
static void hand_over(const wchar_t *name, FILE *to) {
    FILE *file = _wfopen(path_of(name), L"rb");
    copy(file, to);
    fclose(file);
    _wremove(path_of(name));
}

int wmain(int count, wchar_t **arguments) {
    for (int stream = 0; stream < 3; stream++) _setmode(stream, _O_BINARY);
    wchar_t own[MAX_PATH], command[3 * MAX_PATH];
    GetModuleFileNameW(NULL, own, MAX_PATH);
    *wcsrchr(own, L'.') = 0;
    swprintf(folder, MAX_PATH, L"C:\\windows\\temp\\bridge-%lu", GetCurrentProcessId());
    CreateDirectoryW(folder, NULL);

    FILE *words = _wfopen(path_of(L"words"), L"wb"), *input = _wfopen(path_of(L"input"), L"wb");
    put_word(wcsrchr(own, L'\\') + 1, words);
    for (int at = 1; at < count; at++) {
        put_word(arguments[at], words);
        if (!wcscmp(arguments[at], L"-")) copy(stdin, input);
    }
    fclose(words), fclose(input);

    swprintf(command, 3 * MAX_PATH, L"bash \"%ls\" %lu", _wgetenv(L"OPENCL_TEST_BRIDGE"), GetCurrentProcessId());
    STARTUPINFOW startup = {sizeof startup};
    if (!CreateProcessW(L"Z:\\bin\\bash", command, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &(PROCESS_INFORMATION){0})) return 127;
    FILE *ended;
    while (!(ended = _wfopen(path_of(L"status"), L"rb"))) Sleep(5);
    int status = 1;
    fscanf(ended, "%d", &status);
    fclose(ended);
    _wremove(path_of(L"status"));
    hand_over(L"output", stdout), hand_over(L"errors", stderr);
    RemoveDirectoryW(folder);
    return status;
}
