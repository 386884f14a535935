/* A product's firmware, which knows nothing of the lab. Its calls have the shapes that real ones
 * have: NaCl's signed message with a 64-bit length, a length behind a pointer, initialised data,
 * a key in a second bank of RAM, and a function that must be called first. */
#include <edlab/ed25519.h>
#include <string.h>

static edlab_keypair key __attribute__((section(".second_bank")));
static volatile int calibration = 42, is_ready;
static volatile float gain = 1.5f;

int app_start(void) {
    is_ready = calibration == 42 && gain * 2 > 2;
    return 0;
}

void app_load(uint8_t public_key[32], const uint8_t seed[32]) {
    edlab_keypair_from_seed(&key, seed);
    edlab_keypair_public(public_key, &key);
}

int app_sign(uint8_t *signed_message, uint64_t *room, const uint8_t *message, uint64_t length) {
    if (!is_ready || *room < length + 64) {
        return -1;
    }
    /* With an FPU it waits in one of that unit's registers while the lab's engines change over. */
    const float before = gain;
    edlab_sign(signed_message, &key, message, (size_t)length);
    memcpy(signed_message + 64, message, (size_t)length);
    return before == gain ? 0 : -1;
}

void app_feed_watchdog(void) {
    *(volatile uint32_t *)0x40003000 = 0xaaaa;
}

/* The real start-up code would wait for hardware, and must not run. */
void reset(void) {
    for (;;) {
        app_feed_watchdog();
    }
}
