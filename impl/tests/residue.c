/* Checks that key generation and signing leave nothing on the dead stack that depends on the key.
 *
 * Each call runs twice from the same frame, under two keys, over a freshly painted stack. Any byte
 * below the frame that differs between the two runs is residue, whatever form it has. The program
 * prints "NAME DEPTH DIFFERING" for each call: the bytes of stack touched, and of residue. */
#include <edlab/ed25519.h>
#include <edlab/masked.h>

#include <stdio.h>

#ifndef AREA
#define AREA 65536
#endif
#define PAINT 0xa5

static edlab_keypair keypair;
static edlab_prehash prehash;
static uint8_t seed[32], signature[64], message[200], after[AREA], first[AREA];
static volatile bool sink;

static void keygen(void) {
    edlab_keypair_from_seed(&keypair, seed);
}

static void sign(void) {
    edlab_sign(signature, &keypair, message, sizeof message);
}

static void sign_ctx(void) {
    sink = edlab_sign_ctx(signature, &keypair, message, sizeof message, message, 9);
}

static void sign_ph(void) {
    sink = edlab_sign_ph(signature, &keypair, &prehash, message, 9);
}

static void sign_hardened(void) {
    sink = edlab_sign_hardened(signature, &keypair, message, sizeof message, seed);
}

#ifdef EDLAB_MASKED
static edlab_masked_keypair shares;

static void split(void) {
    edlab_masked_keypair_from_seed(&shares, seed, seed);
}

static void sign_masked(void) {
    sink = edlab_sign_masked(signature, &shares, message, sizeof message, seed);
}
#endif

/* The control: it leaves a copy of the seed behind. */
static void careless(void) {
    volatile uint8_t copy[256];
    for (size_t i = 0; i < sizeof copy; i++) {
        copy[i] = seed[i % 32];
    }
}

/* Copies out what the last call left below the caller's frame, and paints it over. */
__attribute__((noinline)) static void sweep(void) {
    uint8_t area[AREA];
    volatile uint8_t *bytes = area;
    __asm__ volatile("" : "+r"(bytes) : : "memory");
    for (size_t i = 0; i < AREA; i++) {
        after[i] = bytes[i];
        bytes[i] = PAINT;
    }
}

__attribute__((noinline)) static void next_key(void) {
    for (size_t i = 0; i < 32; i++) {
        seed[i] = (uint8_t)(seed[i] * 5 + i + 1);
    }
    keygen();
#ifdef EDLAB_MASKED
    split();
#endif
}

__attribute__((noinline)) static void keep_first(void) {
    for (size_t i = 0; i < AREA; i++) {
        first[i] = after[i];
    }
}

/* The padding keeps the call's frames clear of the top of sweep's own. */
__attribute__((noinline)) static void call_lower(void (*call)(void)) {
    volatile uint8_t padding[128] = {0};
    call();
    sink = padding[0];
}

/* Its only state is static, so that the registers that callees save are alike in both runs. */
static void (*volatile current)(void);
__attribute__((noinline)) static void observe(void) {
    keep_first();
    next_key();
    sweep();
    call_lower(current);
    sweep();
    sink = false;
}

static void report(const char *name, void (*call)(void)) {
    current = call;
    observe();
    observe();
    unsigned long untouched = 0, differing = 0;
    while (untouched < AREA && after[untouched] == PAINT) {
        untouched++;
    }
    for (size_t i = 0; i < AREA - 128; i++) {
        differing += after[i] != first[i];
    }
    printf("%s %lu %lu\n", name, AREA - untouched, differing);
}

int main(void) {
    edlab_expect_steady_load(true); /* so that every processor takes its deepest path */
    edlab_prehash_init(&prehash);
    report("keygen", keygen);
    report("sign", sign);
    report("ctx", sign_ctx);
    report("ph", sign_ph);
    report("hardened", sign_hardened);
#ifdef EDLAB_MASKED
    report("split", split);
    report("masked", sign_masked);
#endif
    report("careless", careless);
    return 0;
}
