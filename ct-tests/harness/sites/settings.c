/* Note which variables the target looks for in its environment, and does not find. See
 * edlab/ct/sites/settings.py. */
#define _GNU_SOURCE
#include "settings.h"

#include "operation.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

char edlab_ct_unset[MAX_SETTINGS][LONGEST_SETTING];

AS_RUNTIME static void note_unset(const char *name, size_t length) {
    for (int i = 0; i < MAX_SETTINGS && length < LONGEST_SETTING; i++) {
        if (!*edlab_ct_unset[i] || !strcmp(edlab_ct_unset[i], name)) {
            memcpy(edlab_ct_unset[i], name, length + 1);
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
    note_unset(name, length);
    return NULL;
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
