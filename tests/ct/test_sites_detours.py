"""Decisions that no input changes."""

import pytest
from sites_helpers import APART, HEDGED, LOOK, needs_native, shared_library, signer, studied

from edlab.ct.sites import code, coverage, guards, shadow
from edlab.ct.sites.detours import Detours
from edlab.ct.sites.examination import Examination

pytestmark = [needs_native, pytest.mark.slow]

# Each has %s for the bytes that it would look up.
DECISIONS = {
    "odd_length": "if (length == 9001) odd_length(%s);",
    "no_memory": "void *volatile p = malloc(9); if (!p) no_memory(%s); free(p);",
    "first_process": "if (getpid() == 0) first_process(%s);",
    "two_deep": "if (table[1]) if (table[2]) two_deep(%s);",
    "by_move": """
        const uint8_t *from = message;
        __asm__("cmp $9001, %%2; cmove %%1, %%0" : "+r"(from) : "r"(%s), "r"(length) : "cc");
        by_move(from);
    """,
    "by_index": "const uint8_t *volatile two[] = {message, %s}; by_index(two[length == 9002]);",
    "by_carry": """
        uintptr_t mask;
        __asm__("cmp %%1, %%2; sbb %%0, %%0" : "=r"(mask) : "r"(length), "r"(1ul << 40) : "cc");
        by_carry(message + (mask & (uintptr_t)(%s - message)));
    """,
    "by_sign": """
        intptr_t sign = table[11];
        __asm__("sar $63, %%0" : "+r"(sign) : : "cc");
        by_sign(message + (sign & (%s - message)));
    """,
    "by_switch": """
        switch (table[3]) {
        case 0: sink++; break;
        case 1: sink += 3; break;
        case 2: sink *= 5; break;
        case 3: sink ^= 7; break;
        case 4: by_switch(%s); break;
        case 5: sink |= 9; break;
        }
    """,
    "one_caller": "when(1, message), when(table[4], %s);",
    "after_a_gibibyte": "if (table[5]) spin(), after_a_gibibyte(%s);",
    "past_the_end": "if (length > 1 << 30) far(message), past_the_end(%s);",
    "optional_object": "static unsigned *volatile uses; if (uses) ++*uses, optional_object(%s);",
    "before_an_assertion": "if (table[7]) before_an_assertion(%s), seal();",
    "in_the_next_load": "if (table[8]) *(volatile uint8_t *)kept = *%s;",
    "two_apart": """
        static volatile uint8_t spare[1];
        if (table[9]) *spare = *%s;
        sink++;
        if (table[10]) two_apart((uint8_t *)spare);
    """,
    "on_error": "if (table[6]) return on_error(%s), EDLAB_REJECT;",
}
HELPERS = f"""
    {APART} void when(int is_wanted, const uint8_t *s) {{ if (is_wanted) one_caller(s); }}
    {APART} void far(const uint8_t *s) {{ sink = s[1l << 50]; }}
    static uint8_t kept[1];
    {APART} void require(void) {{ assert(table[7]); }}
    {APART} void seal(void) {{ require(), sink++; }}
    {APART} void spin(void) {{ for (long i = 0; i < 1 << 30; i++) sink++; }}
"""


def taken(folder, **snippets):
    with studied(signer(folder, **snippets)) as study:
        (detours := Detours(study)).take()
    return detours


@pytest.mark.parametrize(("value", "doubted"), [("secret", set(DECISIONS)), ("signature", set())])
def test_only_a_secret_behind_an_inverted_decision_is_a_doubt(tmp_path, value, doubted):
    top = "".join(LOOK % name for name in DECISIONS) + HELPERS
    sign = "".join(one % value for one in DECISIONS.values())
    detours = taken(tmp_path, top=top, load="in_the_next_load(kept);", sign=sign)
    assert set(map(code.function_name, detours.doubts)) == doubted


@pytest.mark.parametrize(("value", "doubted"), [("secret", ["look"]), ("message", [])])
def test_a_refill_is_inverted_though_a_new_process_takes_it(tmp_path, value, doubted):
    top = LOOK % "look" + "static uint8_t page[1 << 20], *next, *end;"
    sign = f"if (next == end) look(page), next = page, end = page + (1 << 20); *next++ = *{value};"
    assert list(map(code.function_name, taken(tmp_path, top=top, sign=sign).doubts)) == doubted


@pytest.mark.parametrize(("value", "doubted"), [("secret", ["look"]), ("secret + 33", [])])
def test_a_detour_that_changes_a_hedged_nonce_is_judged_by_its_own_results(
    tmp_path, value, doubted
):
    draw = f"""
        const uint8_t *volatile salt = secret + 32;
        if (getrandom(noise, 32, 0) != 32 + table[0]) salt = {value};
        look(salt), memcpy(noise, salt, 8);
    """
    detours = taken(tmp_path, top=LOOK % "look", signer=HEDGED % draw, sign="look(signature);")
    assert list(map(code.function_name, detours.doubts)) == doubted


START = "__attribute__((constructor)) static void start(void) { %s; }"
CHOICES = {
    "a pointer": "static void (*pick)(const uint8_t *);"
    + START % "pick = table[0] ? other : usual",
    "a default": "static void (*pick)(const uint8_t *) = other;"
    + START % "if (!table[0]) pick = usual",
    "an override": "static void (*pick)(const uint8_t *) = usual;"
    + START % "if (table[0]) pick = other",
    "an ifunc": """
        static void *choose(void) { return table[0] ? other : usual; }
        void pick(const uint8_t *) __attribute__((ifunc("choose")));
    """,
    "a table": """
        typedef const struct { long id; void (*use)(const uint8_t *); } methods;
        static methods one = {1, usual}, two = {2, other}, *volatile backend;
        #define pick backend->use
    """
    + START % "backend = table[0] ? &two : &one",
}


@pytest.mark.parametrize("choice", CHOICES)
@pytest.mark.parametrize(
    ("other", "doubted"),
    [("sink = table[*s];", ["other"]), ("sink = *s;", []), ("sink = table[*s], abort();", [])],
    ids=["leaks", "is clean", "does not sign"],
)
def test_a_function_that_the_start_did_not_choose_is_tried_too(tmp_path, choice, other, doubted):
    top = f"{APART} void usual(const uint8_t *s) {{ sink++; }}"
    top += f"{APART} void other(const uint8_t *s) {{ {other} }}"
    detours = taken(tmp_path, top=top + CHOICES[choice], sign="pick(secret);")
    assert list(map(code.function_name, detours.doubts)) == doubted


def test_functions_that_go_to_different_pointers_are_no_rivals(tmp_path):
    top = LOOK % "other" + f"{APART} void usual(const uint8_t *s) {{ sink++; }}"
    top += "static void (*volatile pick)(const uint8_t *), (*volatile spare)(const uint8_t *);"
    top += START % "pick = usual, spare = other"
    assert not taken(tmp_path, top=top, sign="pick(secret);").doubts


def test_a_decision_in_a_shared_library_is_inverted(tmp_path):
    source = "volatile int cells[256], mode; void look(char *s) { if (mode) cells[*s & 255]; }"
    libs = shared_library(tmp_path, source)
    detours = taken(tmp_path, top="void look(void *);", sign="look(secret);", libs=libs)
    assert [place.module.name for place in detours.doubts] == ["libown.so"]


def test_the_users_own_code_goes_before_a_library_that_is_linked_in(tmp_path, monkeypatch):
    monkeypatch.setattr("edlab.ct.sites.detours._MOST_WORK", 1)
    top = LOOK % "look" + APART + " void third(void) { if (table[0]) look(secret); sink++; }"
    top += f"{APART} void second(void) {{ third(), sink++; }}"
    top += f"{APART} void first(void) {{ second(), sink++; }}"
    detours = taken(tmp_path, top=top, sign="first();", libs='"-l:libsodium.a"')
    assert detours.left
    assert list(map(code.function_name, detours.doubts)) == ["look"]


def test_one_turn_that_opens_many_decisions_leaves_work_for_others(tmp_path, monkeypatch):
    monkeypatch.setattr("edlab.ct.sites.detours._MOST_WORK", 1)
    monkeypatch.setattr("edlab.ct.sites.detours._FEWEST", 60)
    source = "volatile int cells[256], mode; void look(char *s) { if (mode) cells[*s & 255]; "
    libs = shared_library(tmp_path, source + "if (cells[1]) mode++;" * 8 + "}")
    sign = "look(secret); if (table[0]) {" + "if (table[1]) sink++;" * 100 + "}"
    detours = taken(tmp_path, top="void look(void *);", sign=sign, libs=libs)
    assert [place.module.name for place in detours.doubts] == ["libown.so"]


def test_inversions_that_cannot_be_taken_together_count_as_left_out(tmp_path):
    sign = "volatile int n = 1; if (table[0]) n += 1; if (table[1]) n += 1; *signature ^= n / 3;"
    assert any("together" in cause for cause in taken(tmp_path, sign=sign).study.left_out)


def test_a_helper_that_is_turned_into_nonsense_casts_no_doubt_on_its_caller(tmp_path):
    sign = "uint8_t d[32]; crypto_hash_sha256(d, signature, 64); sink = table[*d];"
    assert not taken(tmp_path, sign=sign).doubts


def test_no_work_goes_into_what_can_only_end_the_process(tmp_path):
    top = f"""
        {APART} _Noreturn void panic(void) {{
            for (int i = 0; i < 1 << 30; i++) if (table[i & 31]) sink++;
            abort();
        }}
    """
    assert not taken(tmp_path, top=top, sign="if (table[0]) panic();").doubts


def test_a_detour_leaves_files_alone(tmp_path):
    (kept := tmp_path / "kept").write_text("whole")
    sign = f"""
        if (table[0]) fclose(fopen("{kept}", "w") ?: stdin);
        if (table[1]) unlink("{kept}"), look(secret);
    """
    assert taken(tmp_path, top=LOOK % "look", sign=sign).doubts
    assert kept.read_text() == "whole"


NEEDS = {
    "a descriptor": "int file = dup(2); assert(file >= 0 && !close(file));",
    "a journal": """
        int file = open("journal", O_WRONLY | O_APPEND | O_CREAT, 0600);
        assert(file >= 0 && !flock(file, LOCK_EX) && pwrite(file, "a", 1, 0) == 1);
        assert(writev(file, &(struct iovec){"ab", 2}, 1) == 2 && !fsync(file) && !close(file));
    """,
    "a folder": 'assert(!mkdir("own", 0700) && !rmdir("own"));',
}


@pytest.mark.parametrize("need", NEEDS)
def test_a_detour_goes_on_past_a_system_call_or_says_that_it_cannot(tmp_path, need):
    top = "".join(f"#include <sys/{name}.h>\n" for name in ("file", "stat", "uio")) + LOOK % "look"
    sign = "const uint8_t *volatile shown = message; if (table[0]) sink++, shown = secret;"
    detours = taken(tmp_path, top=top, sign=f"{sign} {NEEDS[need]} look(shown);")
    is_named = any("system call" in one for one in +detours.study.left_out)
    assert (not detours.doubts, is_named) == (need == "a folder",) * 2


def test_the_labs_own_getrandom_leaves_no_doubt(tmp_path):
    assert not taken(tmp_path, sign="uint8_t b; getrandom(&b, 1, 0); sink = b;").doubts


@pytest.mark.parametrize(("flag", "is_doubted"), [("0", False), ('!!getenv("UNSET")', True)])
def test_a_flag_that_the_caller_fixes_is_no_doubt(tmp_path, flag, is_doubted):
    top = "#include <stdlib.h>\n" + LOOK % "one_caller" + HELPERS
    sign = f"when(1, message), when({flag}, secret), sink++;"
    assert bool(taken(tmp_path, top=top, sign=sign).doubts) is is_doubted


def test_a_detour_waits_for_no_reply_to_what_it_could_not_send(tmp_path):
    sign = """
        int ends[2];
        if (table[0] && !pipe(ends) && write(ends[1], "?", 1))
            sink = read(ends[0], ends, 1), look(secret);
    """
    assert taken(tmp_path, top=LOOK % "look", sign=sign).doubts


def test_no_overrun_of_the_targets_can_come_to_the_labs_buffer(tmp_path):
    load = f"""
        char maps[1 << 15] = "";
        FILE *from = fopen("/proc/self/maps", "r"), *to = fopen("{tmp_path}/maps", "w");
        fwrite(maps, 1, fread(maps, 1, sizeof maps, from), to), fclose(from), fclose(to);
    """
    with studied(signer(tmp_path, load=f"static int done; if (!done++) {{ {load} }}")):
        lines = (tmp_path / "maps").read_text().splitlines()
    at = next(at for at, line in enumerate(lines) if "edlab-trace-buffer" in line)
    assert [line.split()[1] for line in lines[at - 1 : at + 2]] == ["---p", "rw-s", "---p"]


@pytest.mark.parametrize("then", ["(sink = 7, 1)", "(abort(), 1)"], ids=["refuses", "aborts"])
@pytest.mark.parametrize(("value", "doubted"), [("secret", ["is_zero"]), ("message", [])])
def test_a_guard_is_none_for_a_new_caller(tmp_path, then, value, doubted):
    top = f"{APART} int is_zero(void *s) {{ return *(uint64_t *)s ? 0 : {then}; }}"
    sign = "if (is_zero(secret)) return EDLAB_ERROR;"
    sign += f"if (table[0]) sink += is_zero((void *){value});"
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        (detours := Detours(study)).take()
    assert list(map(code.function_name, detours.doubts)) == doubted


@pytest.mark.parametrize(("value", "doubted"), [("secret", ["look"]), ("message", [])])
def test_a_librarys_fallback_for_a_failed_call_may_hand_its_caller_a_secret(
    tmp_path, value, doubted
):
    source = """
        #include <unistd.h>
        void fill(char *out, const char *in) { *out = 0; if (!access("/none/x", F_OK)) *out = *in; }
    """
    top, libs = LOOK % "look" + "void fill(void *, const void *);", shared_library(tmp_path, source)
    detours = taken(tmp_path, top=top, sign=f"uint8_t b; fill(&b, {value}), look(&b);", libs=libs)
    assert list(map(code.function_name, detours.doubts)) == doubted


@pytest.mark.parametrize(("flag", "doubted"), [("c & 1", ["look"]), ("1", [])])
def test_a_feature_of_the_processor_is_no_constant(tmp_path, flag, doubted):
    top = "#include <cpuid.h>\n" + LOOK % "look"
    top += f"{APART} void check(const uint8_t *s, int is_fast) {{ if (!is_fast) look(s); sink++; }}"
    sign = f"unsigned a, b, c, d; __cpuid(1, a, b, c, d); check(message, 0), check(secret, {flag});"
    assert list(map(code.function_name, taken(tmp_path, top=top, sign=sign).doubts)) == doubted


def test_a_setting_behind_a_file_that_is_missing_is_reached(tmp_path):
    sign = """
        FILE *file = fopen("/none/x", "r");
        char line[8] = "";
        if (file) sink = !fgets(line, 8, file);
        if (file && *line == 'd') look(secret);
    """
    detours = taken(tmp_path, top=LOOK % "look", sign=sign)
    assert list(map(code.function_name, detours.doubts)) == ["look"]


def test_decisions_that_lie_too_deep_count_as_left_out(tmp_path):
    sign = "".join(f"if (table[{n}]) " for n in range(18)) + "sink++;"
    assert taken(tmp_path, sign=sign).study.left_out["decisions that lie behind 16 others"] == 1


def test_the_coverage_counts_the_decisions_that_were_not_inverted():
    declined = coverage.of("trace", [Examination(inversions=(5, 0, 7))]).declined
    assert [n for cause, n in declined.items() if "invert" in cause] == [7]


FATAL = {
    "a lookup": ("look(s), _exit(1)", "if (table[1]) die(%s)", "look"),
    "a branch": ("if (*s) sink++; _exit(1)", "if (table[1]) die(%s)", "die"),
    "in words": ('printf("%x", *s), _exit(1)', "if (table[1]) die(%s)", "die"),
    "a hook": ("abort()", "if (table[1]) look(%s), hook(0)", "look"),
    "in detail": ("if (table[4] > 2) look(s); _exit(1)", "if (table[1]) die(%s)", "look"),
    "a later test": ("look(s), _exit(1)", "if (table[1]) check(!table[3], %s)", "look"),
    "two rare tests": ("look(s), _exit(1)", "if (table[1]) check(table[3], %s)", "look"),
    "one that is caught": ("look(s), longjmp(trap, 1)", "check(table[1], %s)", "look"),
}


@pytest.mark.parametrize(("report", "call", "function"), FATAL.values(), ids=FATAL)
@pytest.mark.parametrize("value", ["secret", "secret + 32"])
def test_a_fatal_error_may_dump_the_key(tmp_path, report, call, function, value):
    top = f"""{LOOK % "look"}
        #include <setjmp.h>
        static jmp_buf trap;
        {APART} _Noreturn void die(const uint8_t *s) {{ {report}; }}
        void (*volatile hook)(const uint8_t *) = die;
        {APART} void check(int has_failed, const uint8_t *s) {{ if (has_failed) die(s); }}
    """
    sign = f"if (setjmp(trap)) return EDLAB_ERROR; {call % value}; assert(!table[2]);"
    doubted = set(map(code.function_name, taken(tmp_path, top=top, sign=sign).doubts))
    assert doubted == ({function} if value == "secret" else set())


def test_decisions_that_lie_deep_in_a_fatal_error_count_as_left_out(tmp_path):
    tests = "".join(f"if (table[{n}]) " for n in range(1, 8))
    study = taken(tmp_path, sign=f"if (table[0]) {{ {tests} sink++; abort(); }}").study
    assert +study.left_out == {"decisions that lie behind 6 others": 1}


def test_no_decision_of_libsodiums_key_generation_or_signing_is_left_out():
    with studied("libsodium", thorough=True) as study:
        (detours := Detours(study)).take()
    assert (detours.tried > 50, detours.left, +study.left_out) == (True, 0, {})
