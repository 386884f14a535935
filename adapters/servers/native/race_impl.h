/* Make one operation's calls from several threads at once, and compare with their results alone.
 *
 * A window may be a few instructions wide, and a busy machine may never run two threads together.
 * So a timer keeps stopping whichever thread is running, wherever it is, for the others to pass. */

enum { RACERS = 4, PAUSE_NANOSECONDS = 20000, RACE_SECONDS = 1 };

typedef struct {
    const operation *op;
    call own;
    edlab_target_item items[2];
    edlab_status expected;
    uint8_t alone[64], signature[64];
    uint8_t (*others)[64]; /* The signatures that differed from `alone`. */
    long rounds, made, differed, wrong;
    double seconds, deadline; /* How long a call takes alone, and when to stop. */
} racer;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void give_way(int signal) {
    (void)signal;
    const int saved = errno;
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    errno = saved;
}

static void allow_ticks(int how) {
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(how, &alarm, NULL);
}

/* One tick for each call, so that the threads get on however long a signal takes. */
static void set_tick(long microseconds) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
}

static void *race(void *argument) {
    racer *r = argument;
    allow_ticks(SIG_UNBLOCK);
    for (; r->made < r->rounds && now() < r->deadline; r->made++) {
        /* Multiples of the golden ratio spread the ticks evenly over the length of two calls. */
        set_tick(1 + (long)(2e6 * r->seconds * (uint16_t)(r->made * 40503) / 65536) % 999999);
        if (r->op->run(&r->own) != r->expected) {
            r->wrong++;
        } else if (memcmp(r->signature, r->alone, 64) != 0) {
            memcpy(r->others[r->differed++], r->signature, 64);
        }
    }
    return NULL;
}

/* A hedged signer's results all differ, so the target's own verifier judges them. */
static void judge_signatures(racer *r) {
    const field *given = r->own.fields, key = {loaded.public_key, 32};
    const bool is_plain = r->op->run == run_sign, is_ph = r->op->run == run_sign_ph;
    const bool can_verify = is_plain || (is_ph ? edlab_target_verify_ph : edlab_target_verify_ctx);
    r->op->run(&r->own);
    if (memcmp(r->signature, r->alone, 64) == 0) {
        r->wrong += r->differed;
        return;
    }
    for (long i = 0; can_verify && i < r->differed; i++) {
        const field f[4] = {key, {r->others[i], 64}, given[1], given[is_plain ? 1 : 2]};
        const call check = {f, 4, NULL, NULL};
        const edlab_status status = (is_plain ? run_verify
                                     : is_ph  ? run_verify_ph
                                              : run_verify_ctx)(&check);
        r->wrong += status == EDLAB_REJECT || status == EDLAB_ERROR;
    }
}

/* The fields are those of one call for each thread; a batch has two items. Signers share the first
 * seed. Replies with the number of calls, and how many went wrong in each thread. */
static void serve_race(FILE *replies, const operation *op, const call *c, long rounds) {
    const size_t each = op->fields == TRIPLES ? 6 : (size_t)op->fields;
    if (c->count != RACERS * each || (op->result != VERDICT && load(c->fields[0]) != EDLAB_OK)) {
        fputs("unsupported", replies);
        return;
    }
    racer racers[RACERS];
    pthread_t threads[RACERS];
    for (size_t i = 0; i < RACERS; i++) {
        racer *r = &racers[i];
        memset(r, 0, sizeof *r);
        r->op = op;
        r->own = (call){c->fields + i * each, each, r->signature, r->items};
        r->expected = op->run(&r->own);
        const double start = now(); /* The first call may have had more to set up. */
        op->run(&r->own);
        r->seconds = now() - start;
        memcpy(r->alone, r->signature, 64);
        r->others = allocate((size_t)rounds, 64);
        r->rounds = rounds;
    }
    const struct sigaction action = {.sa_handler = give_way, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigaction(SIGALRM, &action, NULL);
    allow_ticks(SIG_BLOCK);
    for (size_t i = 0; i < RACERS; i++) {
        racers[i].deadline = now() + RACE_SECONDS;
        if (pthread_create(&threads[i], NULL, race, &racers[i]) != 0) {
            abort();
        }
    }
    long made = 0;
    for (size_t i = 0; i < RACERS; i++) {
        pthread_join(threads[i], NULL);
        made += racers[i].made;
    }
    set_tick(0);
    allow_ticks(SIG_UNBLOCK);
    const bool declined = racers[0].expected == EDLAB_UNSUPPORTED;
    fprintf(replies, declined ? "unsupported" : "ok %ld", made);
    for (size_t i = 0; i < RACERS; i++) {
        if (!declined) {
            judge_signatures(&racers[i]);
            fprintf(replies, " %ld", racers[i].wrong);
        }
        free(racers[i].others);
    }
}
