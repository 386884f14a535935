/* Serves a native target over the line protocol (docs/targets.md).
 *
 * The lab may put a manner and a number before an operation, which are private to the two of them:
 * `fenced:GAP`, `overlapped:OFFSET` or `raced:ROUNDS`. `trespasses` lists what the last fence saw.
 */
#define _GNU_SOURCE
#define EDLAB_TARGET_HARNESS
#include "edlab_target.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* These are included, and all is static, so that no name can meet one of the target's. */
#include "servers/native/operations_impl.h"

#include "servers/native/fence_impl.h"
#include "servers/native/race_impl.h"

static FILE *replies;

static int hex_digit(char c) {
    return isxdigit((unsigned char)c) ? (c & 15) + (c > '9' ? 9 : 0) : -1;
}

/* Each field has an allocation of its own size, so that a sanitizer sees a library overrun it. */
static bool parse_field(field *out, const char *word) {
    const size_t digits = strcmp(word, "-") == 0 ? 0 : strlen(word);
    out->length = digits / 2;
    out->bytes = allocate(out->length, 1);
    for (size_t i = 0; i < out->length; i++) {
        const int high = hex_digit(word[2 * i]), low = hex_digit(word[2 * i + 1]);
        if (high < 0 || low < 0) {
            return false;
        }
        out->bytes[i] = (uint8_t)(16 * high + low);
    }
    return digits % 2 == 0;
}

static void put_hex(const uint8_t *bytes, size_t length) {
    fputc(' ', replies);
    for (size_t i = 0; i < length; i++) {
        fputc("0123456789abcdef"[bytes[i] >> 4], replies);
        fputc("0123456789abcdef"[bytes[i] & 15], replies);
    }
}

static bool put_status(edlab_status status) {
    switch (status) {
    case EDLAB_OK:
        fputs("ok", replies);
        return true;
    case EDLAB_REJECT:
        fputs("reject", replies);
        return false;
    case EDLAB_UNSUPPORTED:
        fputs("unsupported", replies);
        return false;
    case EDLAB_ERROR:
        fputs("error the glue returned EDLAB_ERROR", replies);
        return false;
    }
    /* Not `error`, which would count as a rejection. */
    fprintf(replies, "the glue returned %d, which is no edlab_status", (int)status);
    return false;
}

static bool is_manner(const char *word, const char *name) {
    return strncmp(word, name, strlen(name)) == 0;
}

static edlab_status run(const operation *op, const call *c, const char *manner, long number) {
    if (is_manner(manner, "fenced:")) {
        return run_fenced(op, c, number);
    }
    if (is_manner(manner, "overlapped:")) {
        return run_overlapped(op, c, number);
    }
    const edlab_status status = op->result == VERDICT ? EDLAB_OK : load(c->fields[0]);
    return status == EDLAB_OK ? op->run(c) : status;
}

static void serve_operation(const operation *op, const char *manner, const field *f, size_t count) {
    uint8_t signature[64] = {0};
    const call c = {f, count, signature, allocate(count / 3, sizeof *c.items)};
    const long number = *manner ? strtol(strchr(manner, ':') + 1, NULL, 10) : 0;
    if (is_manner(manner, "raced:")) {
        serve_race(replies, op, &c, number);
    } else if (op->fields == TRIPLES ? count % 3 != 0 : count != (size_t)op->fields) {
        fputs("error wrong number of fields", replies);
    } else if (put_status(run(op, &c, manner, number)) && op->result != VERDICT) {
        if (op->result == KEY_AND_SIGNATURE) {
            put_hex(loaded.public_key, 32);
        }
        put_hex(signature, 64);
    }
    /* Glue may have put the supplied key in place of its own. */
    loaded.is_current &= op->result != SIGNATURE;
    free(c.items);
}

static void serve_hello(void) {
    fputs("ok 1", replies);
    operation op;
    for (size_t i = 0; (op = operation_at(i)).name; i++) {
        if (op.offered) {
            fprintf(replies, " %s", op.name);
        }
    }
    fputs(edlab_target_version ? " trespasses version" : " trespasses", replies);
}

static void dispatch(const char *manner, const char *name, const field *fields, size_t count) {
    operation op;
    for (size_t i = 0; (op = operation_at(i)).name; i++) {
        if (op.offered && strcmp(name, op.name) == 0) {
            serve_operation(&op, manner, fields, count);
            return;
        }
    }
    if (strcmp(name, "hello") == 0) {
        serve_hello();
    } else if (strcmp(name, "trespasses") == 0) {
        fprintf(replies, "ok%s", fence.trespasses);
    } else if (strcmp(name, "version") == 0 && edlab_target_version) {
        const char *version = edlab_target_version();
        fprintf(replies, "ok %.*s", (int)strcspn(version, "\r\n"), version);
    } else {
        fputs("unsupported", replies);
    }
}

static void serve(char *line, size_t length) {
    static const char spaces[] = " \t\r\n";
    size_t most = 0;
    for (size_t i = 0; i < length; i++) {
        most += line[i] <= ' ';
    }
    field *fields = allocate(most, sizeof *fields);
    size_t count = 0;
    char *rest = NULL;
    const char *manner = "", *name = strtok_r(line, spaces, &rest);
    if (name && strchr(name, ':')) {
        manner = name;
        name = strtok_r(NULL, spaces, &rest);
    }
    bool valid = name != NULL;
    for (const char *word;
         valid && count < most && (word = strtok_r(NULL, spaces, &rest)) != NULL;) {
        valid = parse_field(&fields[count++], word);
    }
    if (valid) {
        dispatch(manner, name, fields, count);
    } else {
        fputs("error malformed request", replies);
    }
    fputc('\n', replies);
    fflush(replies);
    while (count > 0) {
        free(fields[--count].bytes);
    }
    free(fields);
}

int main(void) {
    /* Whatever the library prints goes to standard error, where it cannot pass for a reply. */
    const int output = dup(STDOUT_FILENO);
    if (output < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
        return EXIT_FAILURE;
    }
    replies = fdopen(output, "w");
    if (!replies) {
        return EXIT_FAILURE;
    }
    /* Crashes are findings here, and should not litter the target's folder. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

    uint8_t entropy[32];
    if (edlab_target_reseed && getentropy(entropy, sizeof entropy) == 0) {
        edlab_target_reseed(entropy);
    }
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, stdin)) > 0;) {
        serve(line, (size_t)length);
    }
    free(line);
    return EXIT_SUCCESS;
}
