/* Note which variables the target looks for in its environment, and does not find. A file that is
 * absent counts as a variable too. See edlab/ct/sites/settings.py. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#define _GNU_SOURCE
#include "settings.h"

#include "failures.h"
#include "operation.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool edlab_ct_has_every_setting;
static setting_name own[MAX_SETTINGS], *unset = own;

setting_name *edlab_ct_unset(void) {
    if (unset == own) {
        unset = mmap(NULL, sizeof own, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (unset == MAP_FAILED) {
            abort();
        }
        memcpy(unset, own, sizeof own);
    }
    return unset;
}

AS_RUNTIME static void note_unset(const char *name, size_t length) {
    for (int i = 0; i < MAX_SETTINGS && length < LONGEST_SETTING; i++) {
        if (!*unset[i] || !strcmp(unset[i], name)) {
            memcpy(unset[i], name, length + 1);
            return;
        }
    }
}

SUPPLIED char *getenv(const char *name) {
    const size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++) {
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=') {
            return *entry + length + 1;
        }
    }
    if (!edlab_ct_tracer) { /* It would take the list for memory of the target's. */
        note_unset(name, length);
    }
    return edlab_ct_has_every_setting ? "1" : NULL;
}

SUPPLIED char *secure_getenv(const char *name) {
    return getenv(name);
}

/* Many containers let no memory be locked. The lab tries that as it does any other variable. */
AS_RUNTIME static int lock(long call, uintptr_t first, size_t second) {
    if (getenv("EDLAB_MLOCK_FAILS")) {
        errno = ENOMEM;
        return -1;
    }
    return (int)syscall(call, first, second);
}

SUPPLIED int mlock(const void *addr, size_t len) {
    return lock(SYS_mlock, (uintptr_t)addr, len);
}

SUPPLIED int mlockall(int flags) {
    return lock(SYS_mlockall, (uintptr_t)flags, 0);
}

typedef void handler(void);

/* Each run is a fork, and a target's handlers may change its ways there. With this variable it has
 * none, as in a program that never forks. The GNU C library's `pthread_atfork` comes here. */
SUPPLIED int __register_atfork(handler *prepare, handler *parent, handler *child, void *module) {
    int (*real)(handler *, handler *, handler *, void *) = dlsym(RTLD_NEXT, "__register_atfork");
    return getenv("EDLAB_NO_FORK_HANDLERS") ? 0 : real(prepare, parent, child, module);
}

/* Elsewhere the twins of these, for large files, are other functions or none. */
#if defined(__LP64__) && defined(__GLIBC__)

/* What the variable for a file holds, once a call has failed to find the file itself. */
AS_RUNTIME static const char *text_for(const char *path) {
    char name[LONGEST_SETTING] = "EDLAB_FILE:";
    return errno == ENOENT ? getenv(strncat(name, path, sizeof name - strlen(name) - 1)) : NULL;
}

AS_RUNTIME static int open_text_for(const char *path) {
    const char *text = text_for(path);
    const int file = text ? (int)syscall(SYS_memfd_create, "settings", 0) : -1;
    if (file >= 0) {
        fchmod(file, S_IRUSR | S_IWUSR); /* A target may distrust what others can write. */
    }
    return file >= 0 && pwrite(file, text, strlen(text), 0) >= 0 ? file : -1;
}

SUPPLIED int access(const char *name, int type) {
    return syscall(SYS_faccessat, AT_FDCWD, name, type) && !text_for(name) ? -1 : 0;
}

SUPPLIED int stat(const char *file, struct stat *buf) {
    const int failed = fstatat(AT_FDCWD, file, buf, 0), text = failed ? open_text_for(file) : -1;
    return text < 0 ? failed : fstat(text, buf) | close(text);
}

/* A link's text may be a setting, as that of BSD's malloc.conf is. */
SUPPLIED ssize_t readlink(const char *path, char *buf, size_t len) {
    const ssize_t found = syscall(SYS_readlinkat, AT_FDCWD, path, buf, len);
    const char *text = found < 0 ? text_for(path) : NULL;
    if (!text) {
        return found;
    }
    const size_t line = strcspn(text, "\n"), size = line < len ? line : len;
    memcpy(buf, text, size);
    return (ssize_t)size;
}

SUPPLIED int stat64(const char *file, struct stat64 *buf) {
    return stat(file, (struct stat *)buf);
}

AS_RUNTIME static int open_in(int folder, const char *file, int oflag, va_list rest) {
    const int mode = oflag & O_CREAT || (oflag & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;
    if (edlab_ct_fails(open_in, EMFILE, NULL)) {
        return -1;
    }
    const long found = syscall(SYS_openat, folder, file, oflag, mode);
    return found < 0 && !(oflag & (O_ACCMODE | O_DIRECTORY)) ? open_text_for(file) : (int)found;
}

SUPPLIED int open(const char *file, int oflag, ...) {
    va_list rest;
    va_start(rest, oflag);
    const int found = open_in(AT_FDCWD, file, oflag, rest);
    va_end(rest);
    return found;
}

SUPPLIED int openat(int fd, const char *file, int oflag, ...) {
    va_list rest;
    va_start(rest, oflag);
    const int found = open_in(fd, file, oflag, rest);
    va_end(rest);
    return found;
}

SUPPLIED FILE *fopen(const char *filename, const char *modes) {
    static FILE *(*real)(const char *, const char *);
    if (!real) {
        real = dlsym(RTLD_NEXT, "fopen");
    }
    FILE *found = edlab_ct_fails(real, EMFILE, NULL) ? NULL : real(filename, modes);
    const int text = !found && *modes == 'r' ? open_text_for(filename) : -1;
    return text < 0 ? found : fdopen(text, modes);
}

/* A build with _FORTIFY_SOURCE calls this. */
SUPPLIED int __open_2(const char *file, int oflag) {
    return open(file, oflag, 0);
}

#pragma weak open64 = open
#pragma weak __open64_2 = __open_2
#pragma weak openat64 = openat
#pragma weak fopen64 = fopen

#endif
