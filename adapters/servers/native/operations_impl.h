/* The operations of the line protocol, as calls of the seam. They keep nothing but the loaded key,
 * so the server can make them in any thread and on any memory. */

typedef struct {
    uint8_t *bytes;
    size_t length;
} field;

/* A signing call is given the seed as its first field, and leaves the loading to its caller. */
typedef struct {
    const field *fields;
    size_t count;
    uint8_t *signature;
    edlab_target_item *items; /* Room for those of a batch. */
} call;

enum { TRIPLES = -1 };

typedef struct {
    const char *name;
    int fields;
    enum { VERDICT, SIGNATURE, KEY_AND_SIGNATURE } result; /* NOLINT(performance-enum-size) */
    bool offered;
    edlab_status (*run)(const call *);
} operation;

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) {
        abort();
    }
    return memory;
}

static uint8_t *map(size_t size, int protection) {
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        perror("the lab's server has no room for this request");
        exit(EXIT_FAILURE);
    }
    return memory;
}

static edlab_target_item item_of(field key, field signature, field message) {
    return (edlab_target_item){key.bytes,  signature.bytes,  message.bytes,
                               key.length, signature.length, message.length};
}

static edlab_status run_verify(const call *c) {
    const field *f = c->fields;
    return edlab_target_verify(f[0].bytes, f[0].length, f[1].bytes, f[1].length, f[2].bytes,
                               f[2].length);
}

static edlab_status run_verify_ctx(const call *c) {
    const edlab_target_item item = item_of(c->fields[0], c->fields[1], c->fields[3]);
    return edlab_target_verify_ctx(&item, c->fields[2].bytes, c->fields[2].length);
}

static edlab_status run_verify_ph(const call *c) {
    const edlab_target_item item = item_of(c->fields[0], c->fields[1], c->fields[3]);
    return edlab_target_verify_ph(&item, c->fields[2].bytes, c->fields[2].length);
}

static edlab_status run_batch(const call *c) {
    for (size_t i = 0; i < c->count / 3; i++) {
        c->items[i] = item_of(c->fields[3 * i], c->fields[3 * i + 1], c->fields[3 * i + 2]);
    }
    return edlab_target_batch(c->items, c->count / 3);
}

static edlab_status run_sign(const call *c) {
    return edlab_target_sign(c->signature, c->fields[1].bytes, c->fields[1].length);
}

static edlab_status run_sign_ctx(const call *c) {
    const field *f = c->fields;
    return edlab_target_sign_ctx(c->signature, f[1].bytes, f[1].length, f[2].bytes, f[2].length);
}

static edlab_status run_sign_ph(const call *c) {
    const field *f = c->fields;
    return edlab_target_sign_ph(c->signature, f[1].bytes, f[1].length, f[2].bytes, f[2].length);
}

static edlab_status run_sign_with_key(const call *c) {
    const field *f = c->fields;
    return f[1].length == 32
               ? edlab_target_sign_with_key(c->signature, f[1].bytes, f[2].bytes, f[2].length)
               : EDLAB_UNSUPPORTED;
}

/* The last two fields are a number of zero bytes, and what follows them in the message. Pages that
 * are only read take no memory. */
static edlab_status run_on_zeros(const call *c, edlab_status run(const call *)) {
    field fields[4];
    memcpy(fields, c->fields, c->count * sizeof *fields);
    const field number = fields[c->count - 2], tail = fields[c->count - 1];
    uint64_t zeros = 0;
    for (size_t i = number.length; i-- > 0;) {
        zeros = zeros << 8 | number.bytes[i];
    }
    if (zeros > SIZE_MAX / 2) {
        return EDLAB_UNSUPPORTED;
    }
    const size_t length = (size_t)zeros + tail.length;
    uint8_t *message = map(length + 1, PROT_READ | PROT_WRITE);
    memcpy(message + zeros, tail.bytes, tail.length);
    fields[c->count - 2] = (field){message, length};
    const edlab_status status = run(&(call){fields, c->count - 1, c->signature, NULL});
    munmap(message, length + 1);
    return status;
}

static edlab_status run_verify_long(const call *c) {
    return run_on_zeros(c, run_verify);
}

static edlab_status run_sign_long(const call *c) {
    return run_on_zeros(c, run_sign);
}

/* The operation at a place in the list, which ends with one that has no name. */
static operation operation_at(size_t index) {
    const operation operations[] = {
        {"verify", 3, VERDICT, true, run_verify},
        {"sign", 2, KEY_AND_SIGNATURE, true, run_sign},
        {"batch", TRIPLES, VERDICT, edlab_target_batch != NULL, run_batch},
        {"verify-ctx", 4, VERDICT, edlab_target_verify_ctx != NULL, run_verify_ctx},
        {"verify-ph", 4, VERDICT, edlab_target_verify_ph != NULL, run_verify_ph},
        {"sign-ctx", 3, KEY_AND_SIGNATURE, edlab_target_sign_ctx != NULL, run_sign_ctx},
        {"sign-ph", 3, KEY_AND_SIGNATURE, edlab_target_sign_ph != NULL, run_sign_ph},
        {"sign-with-key", 3, SIGNATURE, edlab_target_sign_with_key != NULL, run_sign_with_key},
        {"verify-long", 4, VERDICT, true, run_verify_long},
        {"sign-long", 3, KEY_AND_SIGNATURE, true, run_sign_long},
        {0},
    };
    return operations[index];
}

/* A key is loaded once for all the requests that follow with its seed, as a real caller would. */
static struct {
    uint8_t seed[32], public_key[32];
    bool is_current;
} loaded;

static edlab_status load(field seed) {
    if (seed.length != 32) {
        return EDLAB_UNSUPPORTED;
    }
    if (loaded.is_current && memcmp(loaded.seed, seed.bytes, 32) == 0) {
        return EDLAB_OK;
    }
    static uint8_t given[32]; /* Glue may keep this pointer, or wipe what it points to. */
    memcpy(loaded.seed, seed.bytes, 32);
    memcpy(given, seed.bytes, 32);
    memset(loaded.public_key, 0, 32);
    const edlab_status status = edlab_target_load(loaded.public_key, given);
    loaded.is_current = status == EDLAB_OK;
    return status;
}
