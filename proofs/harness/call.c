/* Calls one function of a program's image, for the prover's concrete runs.
 *
 * Standard input has a struct request, the image, and then arenas. Each argument points into the
 * arena, and each arena is written to standard output as the call left it. */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

#define ARENA_BYTES (1 << 15)

struct request {
    uint64_t address; /* Where the image must lie, or 0 for anywhere. */
    uint64_t span;    /* The image, and after it the writable data, which must fault. */
    uint64_t image_bytes, entry, arena_bytes, offsets[4];
};

typedef void function(void *, void *, void *, void *);

int main(void) {
    static _Alignas(64) uint8_t arena[ARENA_BYTES];
    struct request request;
    if (fread(&request, sizeof request, 1, stdin) != 1 || request.arena_bytes > ARENA_BYTES) {
        return 1;
    }
    void *wanted = (void *)(uintptr_t)request.address; /* NOLINT(performance-no-int-to-ptr) */
    uint8_t *image = mmap(wanted, request.span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED || (wanted && image != wanted) ||
        mprotect(image, request.image_bytes, PROT_READ | PROT_WRITE) != 0 ||
        fread(image, request.image_bytes, 1, stdin) != 1 ||
        mprotect(image, request.image_bytes, PROT_READ | PROT_EXEC) != 0) {
        return 1;
    }
    __builtin___clear_cache((char *)image, (char *)image + request.image_bytes);
    function *call = (function *)(image + request.entry);
    const uint64_t *at = request.offsets;
    while (fread(arena, request.arena_bytes, 1, stdin) == 1) {
        call(arena + at[0], arena + at[1], arena + at[2], arena + at[3]);
        if (fwrite(arena, request.arena_bytes, 1, stdout) != 1) {
            return 1;
        }
    }
    return 0;
}
