"""Reads that a length or a later call could bring to a secret, with no decision taken."""

import pytest
from sites_helpers import (
    APART,
    LOOK,
    needs_native,
    signer,
    studied,
)

from edlab.ct.sites import code, roaming
from edlab.ct.sites.buffer import Source
from edlab.ct.sites.gates import Gates

pytestmark = [needs_native, pytest.mark.slow]


ROAMERS = {
    "ring": "ring(state->notes + state->count++ % 100000);",
    "by_length": "by_length(state->notes + length % 100000);",
    "in_a_loop": "for (size_t i = 0; i < length; i += 64) in_a_loop(state->notes + i);",
}


def roamed(folder, **snippets):
    with studied(signer(folder, **snippets)) as study:
        (gates := Gates(study)).find()
        doubts, _ = roaming.find(study, gates.counted)
    return {code.function_name(one.sighting.place if one.sighting else one.gate) for one in doubts}


@pytest.mark.parametrize(("kept", "doubted"), [("seed", set(ROAMERS)), ("table", set())])
def test_a_read_that_roams_is_a_doubt_only_in_a_block_with_a_secret(tmp_path, kept, doubted):
    top = "".join(LOOK % name for name in ROAMERS)
    top += "static struct { uint8_t notes[99999], kept; size_t count; } *state;"
    load = f"state = state ?: calloc(1, sizeof *state); state->kept = *{kept};"
    assert roamed(tmp_path, top=top, load=load, sign="".join(ROAMERS.values())) == doubted


@pytest.mark.parametrize("index", ["length >> 20 & 3", "message[0] == 7"])
@pytest.mark.parametrize(("kept", "doubted"), [("seed", {"look"}), ("table", set())])
def test_a_table_with_a_pointer_to_a_secret_is_a_doubt(tmp_path, index, kept, doubted):
    top = LOOK % "look" + "#include <stdlib.h>\nstatic uint8_t **slots;"
    load = f"""
        if (!slots) slots = calloc(4, 8), slots[1] = calloc(1, 32), slots[0] = calloc(1, 32);
        *slots[1] = *{kept};
    """
    sign = f"if (length) look(slots[({index}) * table[0]]);"
    assert roamed(tmp_path, top=top, load=load, sign=sign) == doubted


@pytest.mark.parametrize("when", ["1", "++calls % 4096 == 0"], ids=["in each call", "seldom"])
@pytest.mark.parametrize("field", ["own", "other"])
@pytest.mark.parametrize(("kept", "doubted"), [("seed", {"look"}), ("table", set())])
def test_a_list_that_leads_to_a_secret_is_a_doubt(tmp_path, when, field, kept, doubted):
    top = LOOK % "look" + "#include <stdlib.h>\nstatic unsigned calls;"
    top += "static struct node { uint8_t *other, own[8]; struct node *next; } *at, *last;"
    load = f"""
        for (int i = last ? 0 : 50000; i > 0; i--) {{
            struct node *new = calloc(1, sizeof *new);
            new->other = calloc(1, 80), new->next = at, at = new, last = last ?: new;
        }}
        *last->{field} = *{kept};
    """
    sign = f"if ({when}) look(at->{field}), at = at->next ?: at;"
    assert roamed(tmp_path, top=top, load=load, sign=sign) == doubted


@pytest.mark.parametrize(("head", "doubted"), [(64, set()), (63, {"look"})], ids=["h", "another"])
def test_a_read_may_roam_into_the_hash_that_the_signature_proves(tmp_path, head, doubted):
    sign = f"""
        volatile uint8_t stage[16];
        uint8_t text[64 + length + 1], digest[64];
        for (int i = 0; i < 8; i++) stage[i] = secret[i], stage[8 + i] = *message;
        memcpy(text, signature, 32), memcpy(text + 32, secret + 32, 32);
        memcpy(text + 64, message, length), text[64] = stage[8 + length % 7];
        crypto_hash_sha512(digest, text, {head} + length), look(digest);
    """
    assert roamed(tmp_path, top=LOOK % "look", sign=sign) == doubted


def test_a_function_that_the_message_picks_from_a_table_is_a_doubt(tmp_path):
    top = LOOK % "rare" + APART + " void usual(const uint8_t *s) {}"
    top += "static void (*const ways[])(const uint8_t *) = {[0 ... 65534] = usual, rare};"
    with studied(signer(tmp_path, top=top, sign="ways[*(uint16_t *)message](secret);")) as study:
        assert Source.MESSAGE in {one.source for one in roaming.find(study)[0]}


@pytest.mark.parametrize(("gap", "doubted"), [(0, {"look"}), (512, set())])
def test_what_a_call_has_staged_itself_roams_only_beside_a_secret(tmp_path, gap, doubted):
    sign = f"""
        volatile struct {{ uint8_t key[32], gap[{gap}], text[1000], end[512]; }} stage = {{0}};
        for (int i = 0; i < 32; i++) stage.key[i] = secret[i];
        look((const uint8_t *)stage.text + length % 977 - 4 * (length > 4));
    """
    assert roamed(tmp_path, top=LOOK % "look", sign=sign) == doubted


def test_a_comparison_with_the_last_signature_does_not_roam(tmp_path):
    sign = "static uint8_t last[32]; sink = memcmp(last, signature, 32 + table[0]);"
    assert not roamed(tmp_path, sign=sign + "memcpy(last, signature, 32);")


def test_a_function_that_the_length_picks_from_a_table_is_a_doubt(tmp_path):
    top = LOOK % "rare" + APART + " void usual(const uint8_t *s) {}"
    top += "static void (*const ways[])(const uint8_t *) = {[0 ... 254] = usual, rare};"
    sign = "ways[length >> 24 & 255](secret);"
    assert roamed(tmp_path, top=top, sign=sign) == {"edlab_target_sign"}


def test_a_function_that_a_parsers_state_picks_is_a_doubt(tmp_path):
    top = LOOK % "rare" + APART + " void usual(const uint8_t *s) {}"
    top += "static void (*const ways[])(const uint8_t *) = {usual, rare};"
    top += "static volatile uint8_t states[256];"
    sign = "ways[states[*message]](secret);"
    assert roamed(tmp_path, top=top, sign=sign) == {"edlab_target_sign"}
