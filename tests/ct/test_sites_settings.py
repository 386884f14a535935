"""Leaks that a variable of the environment switches on."""

import pytest
from sites_helpers import LOOK, examine, functions, needs_native, signer, studied

from edlab.ct.sites import guards, harness, settings, shadow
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


def test_only_a_variable_that_moves_a_secret_or_sets_off_a_guard_matters(tmp_path):
    path = signer(tmp_path, top=TOP, load=LOAD, sign="look(id);")
    target = resolve(path)
    with studied(path) as study, harness.HarnessProcess(target, harness.build(target)) as plain:
        plain.run_here(study.case_set.base)
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        tried = dict(settings.tried(target, study, plain.unset_variables()))
    assert tried == {
        **dict.fromkeys(("LEGACY_ID", "FIPS", "SIGNALS"), "1"),
        **dict.fromkeys(("QUIET", "LOG"), ""),
        "LEVEL": "3",
        "WIDTH": "127",
    }
    assert list(+study.left_out) == ["a run with BROKEN set, which the target does not take"]
    assert {one.name for one in tmp_path.iterdir()} == {"glue.c", "target.toml"}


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


@pytest.mark.parametrize(("used", "matters"), [("secret", "1"), ("public_key", "")])
def test_a_target_that_locks_memory_is_tried_where_that_fails(tmp_path, used, matters):
    top = "#include <sys/mman.h>\n" + LOOK % "look"
    path = signer(tmp_path, top=top, load=f"if (mlock(secret, 0)) look({used});")
    target = resolve(path)
    with studied(path) as study, harness.HarnessProcess(target, harness.build(target)) as plain:
        plain.run_here(study.case_set.base)
        tried = dict(settings.tried(target, study, plain.unset_variables()))
    assert tried == {"EDLAB_MLOCK_FAILS": matters}
