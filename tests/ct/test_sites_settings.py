"""Leaks that a variable of the environment switches on."""

import pytest
from sites_helpers import LOOK, examine, functions, inputs, needs_native, signer, studied

from edlab.ct.sites import guards, settings, shadow
from edlab.ct.sites.guesses import LONG_TEXT
from edlab.ct.sites.sequences import TO_THE_END
from edlab.ct.sites.steps import Call, CallSequence, Step
from edlab.resolve import resolve

pytestmark = needs_native

TOP = (
    LOOK % "look"
    + """
    #include <stdlib.h>
    #include <signal.h>
    static void handle(int number) { look(secret); }
    char *secure_getenv(const char *);
    static const uint8_t *id;
    static volatile uint64_t least;
    __attribute__((constructor)) static void start(void) {
        id = secret + (secure_getenv("LEGACY_ID") ? 0 : 32);
        least = getenv("FIPS") ? 1ul << 56 : 1;
    }
"""
)
LOAD = """
    if (getenv("QUIET")) look(public_key);
    if (getenv("BROKEN")) return EDLAB_ERROR;
    if (getenv("LOG")) fclose(fopen(getenv("LOG"), "w"));
    if (getenv("SIGNALS")) signal(SIGUSR1, handle), raise(SIGUSR1);
    sink = !getenv("PATH");
    look(secret + 32 - (atoi(getenv("LEVEL") ?: "") & 2));
    look(secret + 32 - atoi(getenv("WIDTH") ?: "") / 64);
    if (*(uint64_t *)seed < least) abort();
"""


def tried(path, later=(), scouted=()):
    """The values of each variable that matter, and what was left out."""
    with studied(path) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        study.scouted = dict.fromkeys(map(study.case_set.case, scouted))
        values = dict(settings.tried(resolve(path), study, list(map(study.case_set.case, later))))
    return values, list(+study.left_out)


def test_only_a_variable_that_moves_a_secret_or_sets_off_a_guard_matters(tmp_path):
    values, left_out = tried(signer(tmp_path, top=TOP, load=LOAD, sign="look(id);"))
    assert values == {
        "LEGACY_ID": ["1"],
        "FIPS": ["1", "3", "127", "65535", "0", "-1", LONG_TEXT],
        "SIGNALS": ["1", "3", "127", "65535", "0", "-1", LONG_TEXT],
        "QUIET": [],
        "LOG": [],
        "LEVEL": ["3"],
        "WIDTH": ["127"],
    }
    assert left_out == ["a run with BROKEN set, which the target does not take"]
    assert {one.name for one in tmp_path.iterdir()} == {"glue.c", "target.toml"}


LEVEL = '#include <stdlib.h>\n#define LEVEL atoi(getenv("LEVEL") ?: "")\n' + LOOK % "look"
LONGER = CallSequence((Step(Call.LOAD), Step(Call.SIGN, 777)))


def test_each_value_that_brings_a_secret_further_matters(tmp_path):
    load = "if (LEVEL) assert(*(uint64_t *)seed); if (LEVEL > 2) look(secret);"
    assert tried(signer(tmp_path, top=LEVEL, load=load)) == ({"LEVEL": ["1", "3"]}, [])


def test_a_variable_may_be_a_mask_with_high_flags(tmp_path):
    path = signer(tmp_path, top=LEVEL, load="if (LEVEL & 1 << 20) look(secret);")
    assert tried(path) == ({"LEVEL": ["-1"]}, [])


def test_a_size_is_tried_at_the_largest_that_the_target_takes(tmp_path):
    load = "if ((unsigned)LEVEL > 300) return EDLAB_ERROR; look(secret + 32 - LEVEL / 200);"
    assert tried(signer(tmp_path, top=LEVEL, load=load))[0] == {"LEVEL": ["300"]}


def test_a_variable_may_be_a_long_text(tmp_path):
    path = signer(tmp_path, top=LEVEL, load='if (strlen(getenv("LABEL") ?: "") > 99) look(secret);')
    assert tried(path) == ({"LABEL": [LONG_TEXT]}, [])


def test_a_variable_may_bring_a_handler_only_after_a_long_message(tmp_path):
    top = LEVEL + "#include <signal.h>\nstatic void dump(int _) { look(secret); }"
    sign = "if (length > 9000 && LEVEL == 3) signal(SIGHUP, dump);"
    assert tried(signer(tmp_path, top=top, sign=sign)) == ({"LEVEL": ["3"]}, [])


@pytest.mark.parametrize(
    ("usual", "field"), [("%t %m", "*at == '%' && at[1] == 'K'"), ("{time}", 'AT("{seed}")')]
)
@pytest.mark.parametrize(("used", "count"), [("secret", 1), ("secret + 32", 0)])
def test_a_variable_may_be_the_format_of_a_log(tmp_path, usual, field, used, count):
    top = LEVEL + "#define AT(word) !strncmp(at, word, sizeof word - 1)\n"
    load = f'for (char *at = getenv("FORMAT") ?: "{usual}"; *at; at++) if ({field}) look({used});'
    values, left_out = tried(signer(tmp_path, top=top, load=load))
    assert (len(values["FORMAT"]), left_out) == (count, [])


@pytest.mark.parametrize("field", ["%({})s", "<{}>", "{{{}}}", ":{}"])
def test_a_field_of_a_format_is_tried_alone_too(tmp_path, field):
    plain, secret = map(field.format, ("time", "seed"))
    load = f"""char *format = getenv("FORMAT") ?: "";
        if (!strstr(format, "{plain}") && strstr(format, "{secret}")) look(secret);"""
    assert tried(signer(tmp_path, top=LEVEL, load=load)) == ({"FORMAT": [secret]}, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    "use", ["if (length > 70000) look(id);", "signal(SIGUSR1, tell);"], ids=["long", "signal"]
)
@pytest.mark.parametrize(("used", "status"), [("secret", "fail"), ("name + 1", "pass")])
def test_a_variable_may_bring_a_secret_to_a_rare_call(tmp_path, use, used, status):
    top = LEVEL + "#include <signal.h>\nstatic const uint8_t name[2], *volatile id;"
    top += "static void tell(int _) { look(id); }"
    load = f'id = getenv("LEVEL") ? {used} : name;'
    (trace,) = examine(signer(tmp_path, top=top, load=load, sign=use), ["trace"], 3, True)
    assert trace.status == status


@pytest.mark.parametrize("past_it", ["abort()", "*signature ^= 1"], ids=["aborts", "prehashes"])
def test_a_limit_on_the_message_is_no_fault(tmp_path, past_it):
    path = signer(tmp_path, top=LEVEL, sign=f"if (length == 777 && LEVEL) {past_it};")
    left_out = ["calls that no key gets through once a variable is set"]
    assert tried(path, [LONGER]) == ({"LEVEL": []}, left_out)


def test_a_crash_that_a_variable_brings_for_some_keys_matters(tmp_path):
    word = inputs(2, False).seeds[0][7::-1].hex()
    sign = f"if (length == 777 && LEVEL == 3 && *(uint64_t *)secret == 0x{word}) abort();"
    assert tried(signer(tmp_path, top=LEVEL, sign=sign), [LONGER]) == ({"LEVEL": ["3"]}, [])


def test_a_value_that_leaves_no_call_to_watch_matters(tmp_path, monkeypatch):
    monkeypatch.setattr("edlab.ct.sites.settings._taken", lambda *_: ())
    path = signer(tmp_path, top=LEVEL, load="sink = LEVEL;")
    assert tried(path) == ({"LEVEL": ["1", "3", "127", "65535", "0", "-1", LONG_TEXT]}, [])


def test_a_call_that_crashes_hides_no_other_variable_and_is_named(tmp_path):
    path = signer(tmp_path, top=LEVEL, sign="if (length == 777) abort(); sink = LEVEL;")
    assert tried(path, [LONGER]) == ({"LEVEL": []}, ["the variables of calls that crash"])


def test_a_variable_is_tried_on_the_call_that_looks_for_it(tmp_path):
    path = signer(tmp_path, top=LEVEL, sign="if (length == 777 && LEVEL) look(secret);")
    assert tried(path, [LONGER]) == ({"LEVEL": ["1"]}, [])


def test_a_variable_that_leaves_a_thread_behind_matters(tmp_path):
    top = """
        #include <pthread.h>
        static void *idle(void *_) { for (;;) sleep(600); }
        __attribute__((constructor)) static void start(void) {
            if (LEVEL == 3) pthread_create(&(pthread_t){0}, NULL, idle, NULL);
        }
    """
    assert tried(signer(tmp_path, top=LEVEL + top)) == ({"LEVEL": ["3"]}, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("use", "status", "leaks"),
    [("look(secret)", "fail", {"look"}), ("assert(*(uint64_t *)secret)", "pass", set())],
)
def test_a_variable_that_matters_gets_an_examination_of_its_own(tmp_path, use, status, leaks):
    top = LOOK % "look" + "#include <stdlib.h>\nstatic void (*check)(void);"
    top += f"static void strict(void) {{ {use}; }} static void lax(void) {{}}"
    top += """
        static void (*volatile ways[])(void) = {lax, strict};
        __attribute__((constructor)) static void start(void) { check = ways[!!getenv("STRICT")]; }
    """
    (taint,) = examine(signer(tmp_path, top=top, sign="check();"), ["taint"], 3, True)
    assert (taint.status, functions("leak", taint)) == (status, leaks)
    assert taint.data["builds"] == ["default", "default and run with STRICT=1"]


@pytest.mark.parametrize(("used", "matters"), [("secret", ["1"]), ("public_key", [])])
def test_a_target_that_locks_memory_is_tried_where_that_fails(tmp_path, used, matters):
    top = "#include <sys/mman.h>\n" + LOOK % "look"
    path = signer(tmp_path, top=top, load=f"if (mlock(secret, 0)) look({used});")
    assert tried(path) == ({"EDLAB_MLOCK_FAILS": matters}, [])


SCANS = 'FILE *f = fopen("own.conf", "r"); if (f) fscanf(f, "dump=%u", &size), fclose(f);'
PARSES = """
    char line[99], *value;
    FILE *f = access("own.conf", R_OK) ? NULL : fopen("own.conf", "r");
    while (f && fgets(line, sizeof line, f))
        if ((value = strchr(line, '=')) && !(*value = 0, strcmp(line, "dump_size")))
            size = atoi(value + 1);
"""
FINDS = r"""
    char text[999] = "", *at;
    read(open("own.conf", O_RDONLY), text, 998);
    if ((at = strstr(text, "\"dump_size\""))) size = atoi(strchr(at, ':') + 1);
"""
IN_A_SECTION = """
    char line[99], is_in = 0;
    for (FILE *f = fopen("own.conf", "r"); f && fgets(line, sizeof line, f);)
        if (*line == '[') is_in = !strncmp(line, "[debug]", 7);
        else if (is_in) sscanf(line, "dump=%u", &size);
"""
SAYS_TRUE = """
    char name[99], value[99];
    FILE *f = fopen("own.conf", "r");
    while (f && fscanf(f, "%98s %98s", name, value) > 0)
        if (!strcmp(name, "dump") && !strcmp(value, "true")) size = 64;
"""
IS_TRUE = """64 * !strncmp(strchr(at, ':') + 2, "true", 4)"""
IF_PRIVATE = 'struct stat s; if (!stat("own.conf", &s) && !(s.st_mode & 022))'
READS = 'char text[9] = ""; read(open("own.conf", O_RDONLY), text, 8), size = atoi(text);'


READERS = {
    "fscanf": (SCANS, 32, ["dump=127"]),
    "fgets": (PARSES, 32, ["dump_size=127"]),
    "read": (READS, 32, ["127"]),
    "readlink": ('char to[9] = ""; readlink("own.conf", to, 8), size = atoi(to);', 32, ["127"]),
    "fopen64": (SCANS.replace("fopen", "fopen64"), 32, ["dump=127"]),
    "open64": (READS.replace("open", "open64"), 32, ["127"]),
    "openat": (READS.replace("open(", "openat(AT_FDCWD, "), 32, ["127"]),
    "stat": (f"{IF_PRIVATE} {{ {SCANS} }}", 32, ["dump=127"]),
    "INI": (IN_A_SECTION, 32, ["[debug]\ndump=127"]),
    "a word": (SAYS_TRUE, 32, ["dump true"]),
    "JSON": (FINDS, 32, ['"dump_size": 127']),
    "a boolean": (FINDS.replace("atoi(strchr(at, ':') + 1)", IS_TRUE), 32, ['"dump_size": true']),
    "harmless": (SCANS, 33, []),
}


@pytest.mark.parametrize(("reads", "start", "lines"), READERS.values(), ids=READERS)
def test_a_file_that_is_absent_is_made_up(tmp_path, reads, start, lines):
    top = "#include <fcntl.h>\n#include <sys/stat.h>\n" + LEVEL
    load = f"unsigned size = 0; {reads} look(secret + {start} - size / 64);"
    values, left_out = tried(
        signer(tmp_path, top=top, load=load, toml='cflags = ["-D_GNU_SOURCE"]')
    )
    assert (list(values), left_out) == (["EDLAB_FILE:own.conf"], [])
    texts = values["EDLAB_FILE:own.conf"]
    assert all(line in text for line, text in zip(lines, texts, strict=True))


@pytest.mark.slow
def test_a_leak_under_a_made_up_file_names_what_the_file_holds(tmp_path):
    load = f"unsigned size = 0; {SCANS} look(secret + 32 - size / 64);"
    (taint,) = examine(signer(tmp_path, top=LEVEL, load=load), ["taint"], 3, True)
    assert functions("leak", taint) == {"look"}
    assert "made-up file own.conf that holds 'dump=127\\n'" in taint.findings[0].summary


def test_a_file_that_is_named_after_a_key_is_no_setting(tmp_path):
    load = "char name[9]; if (!access(sodium_bin2hex(name, 9, public_key, 4), 0)) abort();"
    values, left_out = tried(signer(tmp_path, top=LEVEL, load=load))
    assert not any(values.values()) and "files that are named after a key" in left_out


def test_a_value_that_stops_the_first_signatures_is_left_out(tmp_path):
    path = signer(tmp_path, top=LEVEL, sign="if (LEVEL == 1) return EDLAB_ERROR;")
    left_out = ["some runs with LEVEL set, which the target does not take"]
    assert tried(path) == ({"LEVEL": []}, left_out)


def test_a_value_that_stops_only_the_first_key_matters(tmp_path):
    word = inputs(2, False).seeds[0][7::-1].hex()
    load = f"if (LEVEL == 3 && *(uint64_t *)seed == 0x{word}) abort();"
    assert tried(signer(tmp_path, top=LEVEL, load=load)) == ({"LEVEL": ["3"]}, [])


def test_a_guard_that_one_value_brings_is_tried_under_the_others(tmp_path):
    load = "if (LEVEL) assert(*(uint64_t *)seed >> (LEVEL > 3) * 56);"
    assert tried(signer(tmp_path, top=LEVEL, load=load)) == ({"LEVEL": ["1", "127", "65535"]}, [])


@pytest.mark.parametrize(
    ("use", "values"),
    [
        ('if (!strcmp(getenv("OWN_LOG") ?: "", "trace")) look(secret);', ["trace"]),
        ('if (!strcmp(getenv("OWN_LOG") ?: "", "TRACE")) look(secret);', ["TRACE"]),
        ('if (!strcmp(getenv("OWN_LOG") ?: "", "all-keys")) look(secret);', ["all-keys"]),
        ('for (char **e = environ; *e; e++) if (!strncmp(*e, "OWN_LOG=", 8)) look(secret);', ["1"]),
        ('if (getenv("OWN_LOG")) atexit(dump);', ["1"]),
        ("atexit(may_dump);", ["1"]),
        ('if (!atoi(getenv("OWN_LOG") ?: "1")) dump();', ["0"]),
    ],
    ids=["a word", "capitals", "a hyphen", "without getenv", "acts at exit", "read at exit", "off"],
)
def test_other_values_and_other_readers_of_a_variable_are_tried(tmp_path, use, values):
    top = LEVEL + "extern char **environ; static void dump(void) { look(secret); }"
    top += 'static void may_dump(void) { if (getenv("OWN_LOG")) dump(); }'
    path = signer(tmp_path, top=top, load=use)
    assert tried(path, scouted=[TO_THE_END]) == ({"OWN_LOG": values}, [])


def test_a_value_may_be_the_name_of_another_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("DEBUG", "1")
    load = 'const char *log = getenv("OWN_LOG"); if (log && !strcmp(log, "DEBUG")) look(secret);'
    path = signer(tmp_path, top="#include <stdlib.h>\n" + LOOK % "look", load=load)
    assert tried(path) == ({"OWN_LOG": ["DEBUG"]}, [])


def test_a_file_may_name_its_level_in_a_word(tmp_path):
    load = """char word[16] = "";
        FILE *file = fopen("absent.conf", "r");
        if (file) sink = fscanf(file, "log_level=%15s", word), fclose(file);
        if (!strcmp(word, names[table[0]])) look(secret);"""
    top = LEVEL + 'const char *names[] = {"trace", "info"};'
    values, _ = tried(signer(tmp_path, top=top, load=load))
    assert values["EDLAB_FILE:absent.conf"][0] == "log_level=trace\n"
