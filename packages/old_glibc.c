// What the system's LLVM and C++ libraries, and Weft itself, call in a newer glibc than 2.17, as plain system calls.
// The structures are the kernel's own on x86-64 and aarch64.
#define _GNU_SOURCE
#include <stddef.h>
#include <sys/syscall.h>

long syscall(long number, ...);

#pragma GCC visibility push(hidden)

enum { AT_FDCWD = -100, AT_SYMLINK_NOFOLLOW = 0x100 };

// Zero is always a safe answer.
char __libc_single_threaded;

int stat(const char *path, void *to) { return syscall(SYS_newfstatat, AT_FDCWD, path, to, 0); }
int lstat(const char *path, void *to) { return syscall(SYS_newfstatat, AT_FDCWD, path, to, AT_SYMLINK_NOFOLLOW); }
int fstat(int file, void *to) { return syscall(SYS_fstat, file, to); }
int memfd_create(const char *name, unsigned flags) { return syscall(SYS_memfd_create, name, flags); }
int getentropy(void *to, size_t size) { return syscall(SYS_getrandom, to, size, 0) == (long)size ? 0 : -1; }

unsigned arc4random(void) {
    unsigned value;
    if (getentropy(&value, sizeof value)) __builtin_trap();
    return value;
}

// LLVM reads it only for the memory column of its timers.
struct usage { size_t fields[10]; } mallinfo2(void) { return (struct usage){0}; }
