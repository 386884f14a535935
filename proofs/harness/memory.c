/* What compilers call on their own. These stand in for the C library's, whose choice of code
 * depends on the processor. The volatile bytes keep a compiler from making them call themselves. */
#include <stddef.h>
#include <stdint.h>

#define WEAK __attribute__((weak))

WEAK void *memcpy(void *to, const void *from, size_t length) {
    /* Where the two overlap in part, the result is the C library's to choose. */
    const uintptr_t ahead = (uintptr_t)to - (uintptr_t)from;
    if (ahead != 0 && (ahead < length || 0 - ahead < length)) {
        __builtin_trap();
    }
    for (size_t i = 0; i < length; i++) {
        ((volatile char *)to)[i] = ((const char *)from)[i];
    }
    return to;
}

WEAK void *memset(void *to, int byte, size_t length) {
    for (size_t i = 0; i < length; i++) {
        ((volatile char *)to)[i] = (char)byte;
    }
    return to;
}

#ifdef __arm__
#define EABI(alignment)                                                                            \
    WEAK void __aeabi_memcpy##alignment(void *to, const void *from, size_t length) {               \
        memcpy(to, from, length);                                                                  \
    }                                                                                              \
    WEAK void __aeabi_memclr##alignment(void *to, size_t length) {                                 \
        memset(to, 0, length);                                                                     \
    }
EABI()
EABI(4)
EABI(8)
#endif
