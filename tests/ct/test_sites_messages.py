"""Signers that heed what a message holds, or where it lies."""

import pytest
from sites_helpers import LOOK, examine, functions, needs_native, signer, studied

from edlab.ct.sites import hidden

pytestmark = needs_native


def test_a_signer_may_refuse_a_message_of_zeros(tmp_path):
    sign = "if (length > 31 && sodium_is_zero(message, length)) return EDLAB_ERROR;"
    with studied(signer(tmp_path, sign=sign)) as study:
        swept = hidden.sweep(study, study.tracer.engine)
    assert swept.calls and not (swept.crashes or swept.untraced)


@pytest.mark.slow
def test_an_index_may_follow_the_messages_place_in_a_page(tmp_path):
    top = LOOK % "look" + "static uint8_t page[4096]; static uintptr_t first;"
    load = "memcpy(page + 3000, seed, 32), first = (uintptr_t)seed;"
    sign = "look(page + ((uintptr_t)message - first) % 4096);"
    (taint,) = examine(signer(tmp_path, top=top, load=load, sign=sign), ["taint"], 3, True)
    assert functions("leak", taint) == {"look"}


@pytest.mark.slow
def test_the_length_of_a_copy_may_follow_the_messages_contents(tmp_path):
    top = LOOK % "look" + "static struct { uint8_t blanks[16], key[32]; } kept;"
    sign = """
        char head[41] = "";
        uint8_t line[40] = "";
        memcpy(head, message, length < 40 ? length : 40);
        memcpy(line, &kept, strspn(head, " ")), look(line + 30);
    """
    path = signer(tmp_path, top=top, load="memcpy(kept.key, seed, 32);", sign=sign)
    assert functions("leak", *examine(path, ["taint"], 3, True)) == {"look"}
