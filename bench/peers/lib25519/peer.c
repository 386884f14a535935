/* The functions of contender.h, for lib25519. Its API takes signed messages, as NaCl's does. */
#include "contender.h"

#if __has_include(<lib25519.h>) /* Without it there is nothing for a linter to read. */
#include <lib25519.h>
#include <string.h>

enum { SIGNED_BYTES = offsetof(bench_case, verdict) - offsetof(bench_case, signature) };

static uint8_t secret_key[64];

ptrdiff_t bench_load(bench_case *cases, size_t count) {
    memcpy(secret_key, cases->seed, 32);
    memcpy(secret_key + 32, cases->public_key, 32);
    return (ptrdiff_t)count;
}

ptrdiff_t bench_sign(bench_case *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint8_t signed_message[SIGNED_BYTES];
        long long length = 0;
        lib25519_sign_ed25519(signed_message, &length, cases[i].message, sizeof cases[i].message,
                              secret_key);
        memcpy(cases[i].signature, signed_message, sizeof cases[i].signature);
    }
    return (ptrdiff_t)count;
}

ptrdiff_t bench_verify(bench_case *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const uint8_t *signed_message = (uint8_t *)&cases[i] + offsetof(bench_case, signature);
        uint8_t message[SIGNED_BYTES];
        long long length = 0;
        if (lib25519_sign_ed25519_open(message, &length, signed_message, SIGNED_BYTES,
                                       cases[i].public_key) != 0) {
            return (ptrdiff_t)i;
        }
    }
    return (ptrdiff_t)count;
}
#endif
