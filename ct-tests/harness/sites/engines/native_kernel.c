/* The taint of what passes through the kernel.
 *
 * A secret that is stored in shared memory, or written to a file, may come back through another
 * mapping or a read. The engine cannot tell which, so from then on it takes each as secret. */
#define _GNU_SOURCE
#include "native.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { REMEMBERED_PAGES = 1021, IS_SHARED = 1, DEV_RANDOM = 0x108, DEV_URANDOM = 0x109 };

bool has_shared_secret;

static uint64_t known_pages[REMEMBERED_PAGES];

/* The kernel makes a second mapping of a page only if it is shared. */
bool is_shared(uint64_t address) {
    const uint64_t page = address & -(uint64_t)PAGE;
    uint64_t *known = &known_pages[page / PAGE % REMEMBERED_PAGES];
    if ((*known & -(uint64_t)PAGE) != page) {
        const long copy = system_call(SYS_mremap, (long)page, 0, PAGE, MREMAP_MAYMOVE, 0);
        if (copy > 0) {
            system_call(SYS_munmap, copy, PAGE, 0, 0, 0);
        }
        *known = page | (copy > 0 ? IS_SHARED : 0);
    }
    return *known & IS_SHARED;
}

static bool is_random_device(uint64_t descriptor) {
    struct stat file = {0};
    system_call(SYS_fstat, (long)descriptor, (long)&file, 0, 0, 0);
    return S_ISCHR(file.st_mode) && (file.st_rdev == DEV_RANDOM || file.st_rdev == DEV_URANDOM);
}

/* A private view shows what its file holds. The loader's views, which deny writing, hold no key. */
static void follow_mapping(uint64_t call, uint64_t start) {
    const uint64_t old_start = target_registers[DI], size = target_registers[SI];
    const uint64_t flags = target_registers[R10];
    if (call == SYS_mremap && start != old_start) {
        copy_marks(start, old_start, size < target_registers[DX] ? size : target_registers[DX]);
    } else if (call == SYS_mmap && has_shared_secret &&
               !(flags & (MAP_SHARED | MAP_ANONYMOUS | MAP_DENYWRITE))) {
        store_taint(start, size, UINT64_MAX);
    }
}

void follow_system_call(uint64_t call) {
    const uint64_t first = target_registers[DI], buffer = target_registers[SI];
    const uint64_t size = target_registers[AX];
    const bool has_moved = self.buffer->mode == MODE_SHADOW && (int64_t)size > 0;
    const bool taints_draws = self.buffer->extras & TAINTS_DRAWS;
    if (call == SYS_mmap || call == SYS_mremap || call == SYS_shmat) {
        memset(known_pages, 0, sizeof known_pages);
        if (has_moved) {
            follow_mapping(call, target_registers[AX]);
        }
    } else if (has_moved && call == SYS_getrandom) {
        store_taint(first, size, -(uint64_t)taints_draws);
    } else if (has_moved && (call == SYS_write || call == SYS_pwrite64)) {
        has_shared_secret |= follows_secrets() && load_taint(buffer, size);
    } else if (has_moved && (call == SYS_read || call == SYS_pread64)) {
        const bool is_tainted = has_shared_secret || self.buffer->source == SOURCE_VARIABLES ||
                                (taints_draws && is_random_device(first));
        store_taint(buffer, size, -(uint64_t)is_tainted);
    }
}
