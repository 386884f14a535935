/* Run an operation with each input and output between guard pages, and the inputs read-only.
 *
 * An access that faults is noted and then allowed, so the call goes on to its result. The page is
 * first made readable: if the access faults again, it is a write. A write that stays within the
 * page shows in the filler around an output. */

enum { FILLER = 0xa5, MOST_TRESPASSES = 6 };

typedef struct {
    uint8_t *pages, *bytes; /* `pages` has a guard page at each end. */
    size_t size, length;
    const char *name; /* That of an output. An input goes by its number. */
    /* How far outside the bytes the first access was, plus one; indexed by [after][written]. */
    volatile size_t beyond[2][2];
    volatile bool opened[2], overwritten;
} plot;

static struct {
    plot *plots;
    size_t count, page;
    struct sigaction previous;
    char trespasses[200];
} fence;

static void note_access(plot *p, const uint8_t *address, bool written) {
    const bool after = address >= p->bytes + p->length;
    if (!after && address >= p->bytes) {
        p->overwritten = true;
    } else if (!p->beyond[after][written]) {
        p->beyond[after][written] =
            (size_t)(after ? address - (p->bytes + p->length) + 1 : p->bytes - address);
    }
}

static void on_fault(int signal, siginfo_t *info, void *context) {
    (void)context;
    const uint8_t *address = info->si_addr;
    for (plot *p = fence.plots; p < fence.plots + fence.count; p++) {
        if (address < p->pages || address >= p->pages + p->size) {
            continue;
        }
        const size_t offset = (size_t)(address - p->pages) / fence.page * fence.page;
        const bool is_guard = offset == 0 || offset == p->size - fence.page;
        const bool written = !is_guard || p->opened[offset > 0];
        p->opened[offset > 0] |= is_guard;
        note_access(p, address, written);
        mprotect(p->pages + offset, fence.page, written ? PROT_READ | PROT_WRITE : PROT_READ);
        return;
    }
    /* Any other fault happens again, as it would have without the fence. */
    sigaction(signal, &fence.previous, NULL);
}

/* With a gap of n >= 0 the bytes end n before the upper guard; with -1 - n they start n after the
 * lower one. `content` is null for an output. */
static uint8_t *place(const char *name, const uint8_t *content, size_t length, long gap) {
    const size_t margin = (size_t)(gap < 0 ? -1 - gap : gap);
    const size_t room = ((length + margin) / fence.page + 1) * fence.page;
    uint8_t *pages = map(room + 2 * fence.page, PROT_NONE), *inside = pages + fence.page;
    uint8_t *bytes = gap < 0 ? inside + margin : inside + room - margin - length;
    mprotect(inside, room, PROT_READ | PROT_WRITE);
    memset(inside, FILLER, room);
    if (content) {
        memcpy(bytes, content, length);
        mprotect(inside, room, PROT_READ);
    }
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it lets a count of fields wrap round. */
    fence.plots[fence.count++] = (plot){.pages = pages,
                                        .bytes = bytes,
                                        .size = room + 2 * fence.page,
                                        .length = length,
                                        .name = name};
    return bytes;
}

static void note_filler(plot *p) {
    for (const uint8_t *at = p->pages + fence.page; at < p->pages + p->size - fence.page; at++) {
        if ((at < p->bytes || at >= p->bytes + p->length) && *at != FILLER) {
            note_access(p, at, true);
        }
    }
}

/* Each trespass is a word: BUFFER:ACT:DISTANCE. */
static void report(const plot *p, size_t number, int *room) {
    static const char *const acts[] = {"read-before", "wrote-before", "read-after", "wrote-after",
                                       "wrote-into"};
    for (int act = 0; act < 5 && *room > 0; act++) {
        const size_t distance = act < 4 ? p->beyond[act / 2][act % 2] : p->overwritten;
        const bool was_a_write = act < 4 && act % 2 == 0 && p->beyond[act / 2][1];
        if (distance && !was_a_write) {
            char name[24];
            const size_t used = strlen(fence.trespasses);
            snprintf(name, sizeof name, "%zu", number);
            snprintf(fence.trespasses + used, sizeof fence.trespasses - used, " %s:%s:%zu",
                     p->name ? p->name : name, acts[act], distance);
            --*room;
        }
    }
}

static edlab_status run_fenced(const operation *op, const call *c, long gap) {
    fence.page = (size_t)sysconf(_SC_PAGESIZE);
    field *f = allocate(c->count, sizeof *f);
    fence.plots = allocate(c->count + 3, sizeof *fence.plots);
    for (size_t i = 0; i < c->count; i++) {
        f[i] =
            (field){place(NULL, c->fields[i].bytes, c->fields[i].length, gap), c->fields[i].length};
    }
    uint8_t *key = place("key", NULL, 32, gap), *signature = place("signature", NULL, 64, gap);
    void *items = place("items", NULL, c->count / 3 * sizeof *c->items, gap < 0 ? -1 : 0);

    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, &fence.previous);
    edlab_status status = EDLAB_OK;
    if (op->result != VERDICT) {
        status = f[0].length == 32 ? edlab_target_load(key, f[0].bytes) : EDLAB_UNSUPPORTED;
        memcpy(loaded.public_key, key, 32);
        loaded.is_current = false;
    }
    if (status == EDLAB_OK) {
        status = op->run(&(call){f, c->count, signature, items});
    }
    sigaction(SIGSEGV, &fence.previous, NULL);

    memcpy(c->signature, signature, 64);
    fence.trespasses[0] = '\0';
    int room = MOST_TRESPASSES;
    for (size_t i = 0; i < fence.count; i++) {
        if (fence.plots[i].name) {
            note_filler(&fence.plots[i]);
        }
        report(&fence.plots[i], i, &room);
        munmap(fence.plots[i].pages, fence.plots[i].size);
    }
    fence.count = 0;
    free(fence.plots);
    free(f);
    return status;
}

/* Sign with the signature's buffer at `offset` from the start of the message, the last field. */
static edlab_status run_overlapped(const operation *op, const call *c, long offset) {
    field f[4];
    if (op->result == VERDICT || labs(offset) > 64) {
        return EDLAB_UNSUPPORTED;
    }
    memcpy(f, c->fields, c->count * sizeof *f);
    field *message = &f[c->count - 1];
    uint8_t *shared = allocate(message->length + 192, 1);
    message->bytes = memcpy(shared + 64, message->bytes, message->length);
    edlab_status status = load(f[0]);
    if (status == EDLAB_OK) {
        status = op->run(&(call){f, c->count, message->bytes + offset, NULL});
    }
    memcpy(c->signature, message->bytes + offset, 64);
    free(shared);
    return status;
}
