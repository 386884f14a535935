/* The C library's string functions read whole vectors, past the end of their data, where a secret
 * may lie. Under the taint these run in their place, as the target's own code does. */
#include "native.h"

typedef const unsigned char *text;

static int compare_bytes(text a, text b, size_t most) {
    for (; most; most--, a++, b++) {
        if (*a != *b) {
            return *a - *b;
        }
    }
    return 0;
}

static int folded(int letter, bool folds) {
    return folds && letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static int compare(text a, text b, size_t most, bool folds) {
    for (; most; most--, a++, b++) {
        if (folded(*a, folds) != folded(*b, folds) || !*a) {
            return folded(*a, folds) - folded(*b, folds);
        }
    }
    return 0;
}

static int compare_texts(text a, text b) {
    return compare(a, b, SIZE_MAX, false);
}

static int compare_starts(text a, text b, size_t most) {
    return compare(a, b, most, false);
}

static int compare_folded(text a, text b) {
    return compare(a, b, SIZE_MAX, true);
}

static int compare_folded_starts(text a, text b, size_t most) {
    return compare(a, b, most, true);
}

static text find_byte(text at, int byte, size_t most) {
    for (; most; most--, at++) {
        if (*at == (unsigned char)byte) {
            return at;
        }
    }
    return NULL;
}

static size_t length_up_to(text start, size_t most) {
    text end = find_byte(start, 0, most);
    return end ? (size_t)(end - start) : most;
}

static size_t length(text start) {
    return length_up_to(start, SIZE_MAX);
}

static text find_or_end(text at, int letter) {
    while (*at && *at != (unsigned char)letter) {
        at++;
    }
    return at;
}

static text find_first(text start, int letter) {
    return find_byte(start, letter, length(start) + 1);
}

static text find_last_byte(text start, int byte, size_t count) {
    while (count--) {
        if (start[count] == (unsigned char)byte) {
            return start + count;
        }
    }
    return NULL;
}

static text find_last(text start, int letter) {
    return find_last_byte(start, letter, length(start) + 1);
}

static text find_text(text at, text wanted) {
    for (; compare_starts(at, wanted, length(wanted)); at++) {
        if (!*at) {
            return NULL;
        }
    }
    return at;
}

static size_t span(text start, text letters, bool is_among_them) {
    size_t count = 0;
    while (start[count] && (*find_or_end(letters, start[count]) != 0) == is_among_them) {
        count++;
    }
    return count;
}

static size_t span_of(text start, text letters) {
    return span(start, letters, true);
}

static size_t span_without(text start, text letters) {
    return span(start, letters, false);
}

static text find_any(text start, text letters) {
    text at = start + span_without(start, letters);
    return *at ? at : NULL;
}

static char *copy_to_end(char *to, text from) {
    return (char *)memcpy(to, from, length(from) + 1) + length(from);
}

static char *copy(char *to, text from) {
    return copy_to_end(to, from), to;
}

static char *copy_padded(char *to, text from, size_t size) {
    return memcpy(memset(to, 0, size), from, length_up_to(from, size));
}

static char *copy_padded_to_end(char *to, text from, size_t size) {
    return copy_padded(to, from, size) + length_up_to(from, size);
}

static char *append_start(char *to, text from, size_t most) {
    *copy_padded_to_end(to + length((text)to), from, length_up_to(from, most)) = 0;
    return to;
}

static char *append(char *to, text from) {
    return copy_to_end(to + length((text)to), from), to;
}

static struct {
    const char *name;
    const void *function, *original;
} stand_ins[] = {
    {.name = "memcmp", compare_bytes},
    {.name = "__memcmpeq", compare_bytes},
    {.name = "strcmp", compare_texts},
    {.name = "strncmp", compare_starts},
    {.name = "strcasecmp", compare_folded},
    {.name = "strncasecmp", compare_folded_starts},
    {.name = "memchr", find_byte},
    {.name = "memrchr", find_last_byte},
    {.name = "strnlen", length_up_to},
    {.name = "strlen", length},
    {.name = "strchrnul", find_or_end},
    {.name = "strchr", find_first},
    {.name = "strrchr", find_last},
    {.name = "strstr", find_text},
    {.name = "strspn", span_of},
    {.name = "strcspn", span_without},
    {.name = "strpbrk", find_any},
    {.name = "stpcpy", copy_to_end},
    {.name = "strcpy", copy},
    {.name = "strncpy", copy_padded},
    {.name = "stpncpy", copy_padded_to_end},
    {.name = "strcat", append},
    {.name = "strncat", append_start},
};
enum { STAND_INS = sizeof stand_ins / sizeof *stand_ins };

/* `look_up` is dlsym. Any library but the GNU one is null, and runs as it is. */
EXPORTED void find_stand_ins(void *(*look_up)(void *, const char *), void *library) {
    for (int i = 0; library && i < STAND_INS; i++) {
        stand_ins[i].original = look_up(library, stand_ins[i].name);
    }
}

uint64_t stand_in_for(uint64_t address) {
    const bool is_wanted =
        self.buffer->mode == MODE_SHADOW && !(self.buffer->extras & KEEPS_LIBRARY);
    for (int i = 0; is_wanted && i < STAND_INS; i++) {
        if (address == (uint64_t)stand_ins[i].original) {
            return (uint64_t)stand_ins[i].function;
        }
    }
    return 0;
}
