#include "edlab_target.h"

#include <gcrypt.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

#define CURVE "(curve Ed25519) (flags eddsa)"
#define DATA  "(data (flags eddsa) (hash-algo sha512) (value %b))"

static gcry_sexp_t key;

__attribute__((constructor)) static void start(void) {
    gcry_check_version(NULL);
    gcry_control(GCRYCTL_DISABLE_SECMEM, 0);
    gcry_control(GCRYCTL_INITIALIZATION_FINISHED, 0);
}

const char *edlab_target_version(void) {
    return gcry_check_version(NULL);
}

static bool take_half(uint8_t half[32], gcry_sexp_t signature, const char *name) {
    size_t length = 0;
    gcry_sexp_t part = gcry_sexp_find_token(signature, name, 0);
    const char *bytes = gcry_sexp_nth_data(part, 1, &length);
    if (length == 32) {
        memcpy(half, bytes, 32);
    }
    gcry_sexp_release(part);
    return length == 32;
}

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    gcry_sexp_t secret = NULL;
    gcry_ctx_t curve = NULL;
    gcry_mpi_t point = NULL;
    if (!gcry_sexp_build(&secret, NULL, "(private-key (ecc " CURVE " (d %b)))", 32, seed) &&
        !gcry_mpi_ec_new(&curve, secret, NULL)) {
        point = gcry_mpi_ec_get_mpi("q@eddsa", curve, 1);
    }
    gcry_sexp_release(key);
    key = NULL;
    if (point) {
        unsigned bits = 0;
        memcpy(public_key, gcry_mpi_get_opaque(point, &bits), 32);
        gcry_sexp_build(&key, NULL, "(private-key (ecc " CURVE " (q %b) (d %b)))", 32, public_key,
                        32, seed);
    }
    gcry_mpi_release(point);
    gcry_ctx_release(curve);
    gcry_sexp_release(secret);
    return key ? EDLAB_OK : EDLAB_ERROR;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    if (length > INT_MAX) {
        return EDLAB_UNSUPPORTED;
    }
    gcry_sexp_t data = NULL, result = NULL;
    const bool done = !gcry_sexp_build(&data, NULL, DATA, (int)length, message) &&
                      !gcry_pk_sign(&result, data, key) && take_half(signature, result, "r") &&
                      take_half(signature + 32, result, "s");
    gcry_sexp_release(data);
    gcry_sexp_release(result);
    return done ? EDLAB_OK : EDLAB_ERROR;
}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {
    if (signature_length != 64 || length > INT_MAX) { /* The API takes R and S apart. */
        return EDLAB_UNSUPPORTED;
    }
    gcry_sexp_t peer = NULL, data = NULL, halves = NULL;
    const bool failed = gcry_sexp_build(&peer, NULL, "(public-key (ecc " CURVE " (q %b)))",
                                        (int)public_key_length, public_key) ||
                        gcry_sexp_build(&data, NULL, DATA, (int)length, message) ||
                        gcry_sexp_build(&halves, NULL, "(sig-val (eddsa (r %b) (s %b)))", 32,
                                        signature, 32, signature + 32) ||
                        gcry_pk_verify(halves, data, peer);
    gcry_sexp_release(peer);
    gcry_sexp_release(data);
    gcry_sexp_release(halves);
    return failed ? EDLAB_REJECT : EDLAB_OK;
}
