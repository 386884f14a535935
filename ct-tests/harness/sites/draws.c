/* Most hedged signers draw from one of these functions, or read a random device. What they get
 * follows from the input's entropy, so a run can be repeated. It is no use as randomness anywhere
 * else.
 *
 * The lab says which draws are secrets. See edlab/ct/sites/draws.py. */
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include "draws.h"

#include "failures.h"
#include "operation.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t edlab_ct_draws;

AS_RUNTIME static void draw(void *buffer, size_t length) {
    uint64_t key = 0;
    /* A batch's weights hide no key. The usual batches still show a pool that signing shares. */
    const uint32_t which = edlab_ct_state.has_size ? NO_DRAWS : edlab_ct_input.secret_draws;
    if (which == ALL_DRAWS || (which == LATER_DRAWS && edlab_ct_state.has_loaded)) {
        memcpy(&key, edlab_ct_input.secrets.entropy, sizeof key);
    }
    for (size_t i = 0; i < length; i++) {
        uint64_t word = (key + ++edlab_ct_draws) * 0x9e3779b97f4a7c15u;
        word = (word ^ word >> 32) * 0xd6e8feb86659fd93u;
        ((uint8_t *)buffer)[i] = (uint8_t)(word >> 56);
    }
    if (!edlab_ct_input.step_count) { /* A constructor draws before there is any input. */
        ct_poison(buffer, length);
    }
}

SUPPLIED ssize_t getrandom(void *buffer, size_t length, unsigned flags) {
    (void)flags;
    if (edlab_ct_fails(getrandom, ENOSYS, NULL)) {
        return -1;
    }
    draw(buffer, length);
    return (ssize_t)length;
}

SUPPLIED int getentropy(void *buffer, size_t length) {
    return getrandom(buffer, length, 0) < 0 ? -1 : 0;
}

SUPPLIED void arc4random_buf(void *buffer, size_t length) {
    draw(buffer, length);
}

SUPPLIED uint32_t arc4random(void) {
    uint32_t word;
    draw(&word, sizeof word);
    return word;
}

/* It rejects nothing, which would be a branch on the draw. The C library's time follows the bound,
 * and so does this one's. */
SUPPLIED uint32_t arc4random_uniform(uint32_t upper_bound) {
    for (volatile uint32_t left = upper_bound; left; left &= left - 1) {
    }
    uint32_t words[2];
    draw(words, sizeof words);
    const uint64_t low = (uint64_t)words[0] * upper_bound >> 32;
    return (uint32_t)(((uint64_t)words[1] * upper_bound + low) >> 32);
}

AS_RUNTIME static bool is_random_device(int descriptor) {
    struct stat file;
    return !fstat(descriptor, &file) && IS_RANDOM_DEVICE(file);
}

SUPPLIED ssize_t read(int fd, void *buf, size_t nbytes) {
    if (edlab_ct_fails(read, EIO, &nbytes)) {
        return -1;
    }
    if (!is_random_device(fd)) {
        return syscall(SYS_read, fd, buf, nbytes);
    }
    draw(buf, nbytes);
    return (ssize_t)nbytes;
}

SUPPLIED size_t fread(void *ptr, size_t size, size_t n, FILE *stream) {
    if (edlab_ct_fails(fread, EIO, &n)) {
        return 0;
    }
    flockfile(stream);
    if (is_random_device(fileno(stream))) {
        draw(ptr, size * n);
    } else {
        n = fread_unlocked(ptr, size, n, stream);
    }
    funlockfile(stream);
    return n;
}

/* A build with _FORTIFY_SOURCE calls these two. */
SUPPLIED ssize_t __read_chk(int descriptor, void *buffer, size_t length, size_t room) {
    if (length > room) {
        abort();
    }
    return read(descriptor, buffer, length);
}

SUPPLIED size_t __fread_chk(void *buffer, size_t room, size_t size, size_t count, FILE *stream) {
    if (size && count > room / size) {
        abort();
    }
    return fread(buffer, size, count, stream);
}
