/* Verifies the cases on standard input in every way, for builds that Python cannot load.
 *
 * A case is a key, a signature, a message's length in four bytes, and the message. The arguments
 * are policies. For each, a line has the verdicts of single calls, of prepared keys, of one batch
 * (each, then all), and of a batch of those that were accepted. */
#include <edlab/ed25519.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CASES 8192

static edlab_batch_item items[MAX_CASES], accepted[MAX_CASES];
static uint8_t input[1 << 22], scratch[1 << 16];

static bool verify_prepared(const edlab_batch_item *item, bool is_new, edlab_policy policy) {
    static edlab_prepared_key prepared;
    static bool is_valid;
    if (is_new) {
        is_valid = edlab_prepare_key(&prepared, item->public_key, policy);
    }
    return is_valid &&
           edlab_verify_prepared(&prepared, item->signature, item->message, item->length);
}

static void judge(size_t count, edlab_policy policy) {
    static bool valid[MAX_CASES];
    size_t good = 0;
    for (const edlab_batch_item *item = items; item < items + count; item++) {
        accepted[good] = *item;
        bool holds = edlab_verify_with(item->public_key, item->signature, item->message,
                                       item->length, policy);
        good += holds;
        putchar('0' + holds);
    }
    putchar(' ');
    for (size_t i = 0; i < count; i++) {
        bool is_new = i == 0 || memcmp(items[i].public_key, items[i - 1].public_key, 32) != 0;
        putchar('0' + verify_prepared(&items[i], is_new, policy));
    }
    putchar(' ');
    bool all = edlab_verify_batch(valid, items, count, policy, NULL, scratch, sizeof scratch);
    for (size_t i = 0; i < count; i++) {
        putchar('0' + valid[i]);
    }
    printf(" %d %d\n", all,
           edlab_verify_batch(NULL, accepted, good, policy, NULL, scratch, sizeof scratch));
}

int main(int argc, char **argv) {
    const uint8_t *end = input + fread(input, 1, sizeof input, stdin);
    size_t count = 0;
    for (const uint8_t *at = input; at < end && count < MAX_CASES; count++) {
        uint32_t length;
        memcpy(&length, at + 96, sizeof length);
        items[count] = (edlab_batch_item){at, at + 32, at + 100, length};
        at += 100 + length;
    }
    puts(edlab_backend());
    for (int i = 1; i < argc; i++) {
        judge(count, (edlab_policy)strtoul(argv[i], NULL, 10));
    }
    return EXIT_SUCCESS;
}
