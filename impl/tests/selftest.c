/* A test of the public API that needs no Python, and so runs on every architecture.
 *
 * Usage: selftest [ROUNDS]. It checks an RFC 8032 vector, then signs and verifies pseudo-random
 * inputs in every way that the library offers. It prints the backend and a digest of all keys and
 * signatures, which must be the same for every build. */
#include <edlab/ed25519.h>
#include <edlab/masked.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BATCH       96
#define MAX_MESSAGE 300

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static void expect(bool holds, const char *text, int line) {
    if (!holds) {
        fprintf(stderr, "selftest.c:%d: failed: %s\n", line, text);
        exit(1);
    }
}

static uint32_t draw(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33);
}

static void fill(uint8_t *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        bytes[i] = (uint8_t)draw();
    }
}

static void from_hex(uint8_t *bytes, const char *hex) {
    for (; *hex; hex += 2) {
        const char pair[3] = {hex[0], hex[1], 0};
        *bytes++ = (uint8_t)strtoul(pair, NULL, 16);
    }
}

/* RFC 8032, section 7.1, test 2. */
static void check_known_answer(void) {
    const uint8_t message[1] = {0x72};
    uint8_t seed[32], key[32], signature[64], expected[64];
    edlab_keypair keypair;
    from_hex(seed, "4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb");
    from_hex(expected, "92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da"
                       "085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00");
    edlab_keypair_from_seed(&keypair, seed);
    edlab_keypair_public(key, &keypair);
    edlab_sign(signature, &keypair, message, 1);
    EXPECT(memcmp(signature, expected, 64) == 0);
    EXPECT(edlab_verify(key, signature, message, 1));
    EXPECT(!edlab_verify(key, signature, NULL, 0));
}

typedef struct {
    edlab_keypair keypair;
    uint8_t key[32], signature[64], message[MAX_MESSAGE];
    size_t length;
} sample;

static void make_sample(sample *s, edlab_prehash *transcript) {
    uint8_t seed[32];
    fill(seed, 32);
    s->length = draw() % MAX_MESSAGE;
    fill(s->message, s->length);
    edlab_keypair_from_seed(&s->keypair, seed);
    edlab_keypair_public(s->key, &s->keypair);
    edlab_sign(s->signature, &s->keypair, s->message, s->length);
#ifdef EDLAB_MASKED
    edlab_masked_keypair shares;
    uint8_t again[64];
    edlab_masked_keypair_from_seed(&shares, seed, s->signature);
    EXPECT(edlab_sign_masked(again, &shares, s->message, s->length, s->signature + 32));
    EXPECT(memcmp(again, s->signature, 64) == 0);
#endif
    edlab_prehash_update(transcript, s->key, 32);
    edlab_prehash_update(transcript, s->signature, 64);
}

/* Verifies the sample, and a copy with one bit changed, whose reason joins the transcript. */
static void check_single(const sample *s, edlab_prehash *transcript) {
    edlab_policy policy = draw() % 2 ? EDLAB_POLICY_STRICT : EDLAB_POLICY_OPENSSL;
    EXPECT(edlab_verify_with(s->key, s->signature, s->message, s->length, policy));
    sample bad = *s;
    uint32_t bit = draw() % 768;
    *(bit < 256 ? &bad.key[bit / 8] : &bad.signature[bit / 8 - 32]) ^= (uint8_t)(1 << bit % 8);
    uint8_t reason =
        (uint8_t)edlab_refusal_reason(bad.key, bad.signature, bad.message, bad.length, policy);
    EXPECT(reason != EDLAB_REASON_NONE);
    edlab_prehash_update(transcript, &reason, 1);
}

static void check_other_modes(const sample *s, edlab_prehash *transcript) {
    static edlab_prepared_key prepared;
    uint8_t signature[64], random[32];
    fill(random, 32);
    EXPECT(edlab_prepare_key(&prepared, s->key, EDLAB_POLICY_STRICT));
    EXPECT(edlab_verify_prepared(&prepared, s->signature, s->message, s->length));
    EXPECT(!edlab_verify_prepared(&prepared, s->signature, s->message, s->length + 1));

    EXPECT(edlab_sign_hardened(signature, &s->keypair, s->message, s->length, random));
    EXPECT(edlab_verify_prepared(&prepared, signature, s->message, s->length));
    EXPECT(edlab_verify_hardened(s->key, signature, s->message, s->length, 0) ==
           EDLAB_HARDENED_VALID);
    EXPECT(edlab_verify_hardened(s->key, signature, s->message, s->length + 1, 0) ==
           EDLAB_HARDENED_INVALID);
    edlab_prehash_update(transcript, signature, 64);

    EXPECT(edlab_sign_ctx(signature, &s->keypair, s->message, s->length, random, 7));
    EXPECT(edlab_verify_ctx(s->key, signature, s->message, s->length, random, 7, 0));
    EXPECT(!edlab_verify(s->key, signature, s->message, s->length));
    edlab_prehash_update(transcript, signature, 64);
}

static void check_batch(sample *samples, size_t count) {
    edlab_batch_item items[BATCH];
    bool valid[BATCH];
    for (size_t i = 0; i < count; i++) {
        const sample *s = &samples[i];
        items[i] = (edlab_batch_item){s->key, s->signature, s->message, s->length};
    }
    size_t size = edlab_batch_scratch_size(count);
    uint8_t *memory = malloc(size + 1);
    EXPECT(memory != NULL);
    EXPECT(edlab_verify_batch(NULL, items, count, EDLAB_POLICY_STRICT, NULL, memory + 1, size));
    const size_t stride = 1 + draw() % count, first_bad = draw() % stride;
    for (size_t i = first_bad; i < count; i += stride) {
        items[i].length++;
    }
    edlab_policy policy = draw() % 2 ? EDLAB_POLICY_STRICT : EDLAB_POLICY_OPENSSL;
    EXPECT(!edlab_verify_batch(valid, items, count, policy, NULL, memory + 1, size));
    for (size_t i = 0; i < count; i++) {
        EXPECT(valid[i] == (i % stride != first_bad));
    }
    free(memory);
}

/* Only the public API is at hand, so the digest is an Ed25519ph signature of the transcript. */
static void print_digest(const edlab_prehash *transcript) {
    uint8_t seed[32] = {0}, key[32], signature[64];
    edlab_keypair keypair;
    edlab_keypair_from_seed(&keypair, seed);
    edlab_keypair_public(key, &keypair);
    EXPECT(edlab_sign_ph(signature, &keypair, transcript, NULL, 0));
    EXPECT(edlab_verify_ph(key, signature, transcript, NULL, 0, EDLAB_POLICY_STRICT));
    printf("%s ", edlab_backend());
    for (int i = 0; i < 32; i++) {
        printf("%02x", signature[i]);
    }
    printf("\n");
}

int main(int argc, char **argv) {
    static sample samples[BATCH];
    edlab_prehash transcript;
    check_known_answer();
    edlab_prehash_init(&transcript);
    for (size_t left = argc > 1 ? strtoul(argv[1], NULL, 10) : 200; left > 0;) {
        size_t count = 1 + draw() % BATCH;
        count = count < left ? count : left;
        for (size_t i = 0; i < count; i++) {
            make_sample(&samples[i], &transcript);
            check_single(&samples[i], &transcript);
        }
        check_other_modes(&samples[0], &transcript);
        check_batch(samples, count);
        left -= count;
    }
    print_digest(&transcript);
    return 0;
}
