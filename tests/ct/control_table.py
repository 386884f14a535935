"""What each control in ct-tests/controls must be found to be."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Expected:
    """Taint and trace must report each of `functions` with one of `kinds`, and nothing graver.

    `site` is what varies there. `compiler` is the only family under which the control leaks.
    """

    kinds: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()
    site: str | None = None
    compiler: str | None = None


def _leak(site, *functions, compiler=None):
    return Expected(("leak",), functions, site, compiler)


LEAKY = {
    "wnaf": _leak(None, "window_recode_vartime", "window_lookup_add_vartime"),
    "indexed-table": _leak("address", "look_up_by_secret_index"),
    "half-table": _leak("address", "scan_half_of_table"),
    "cache-bank": _leak("address", "gather_within_cache_lines"),
    "early-scan": _leak("branch", "scan_until_found"),
    "clang-mask": _leak(None, "scan_with_bare_mask", compiler="clang"),
    "skip-zero": _leak("branch", "add_unless_digit_is_zero"),
    "dummy-write": _leak("address", "store_to_real_or_dummy"),
    "jump-table": _leak("branch", "call_by_secret_bit"),
    "secret-division": _leak("division", "divide_out_digit"),
    "double-and-add": _leak("branch", "double_and_add_if_set"),
    "nonce-length": _leak("branch", "multiply_from_top_set_bit"),
    "ladder-branch": _leak("branch", "ladder_with_branch"),
    "ladder-index": _leak("address", "ladder_with_index"),
    "variable-inversion": _leak("branch", "invert_by_binary_euclid"),
    "projective-sign": _leak("branch", "invert_even_representative"),
    "early-reduction": _leak("branch", "reduce_with_early_exit"),
    "carry-loop": _leak("branch", "add_while_carrying"),
    "shift-and-add": _leak("branch", "multiply_by_set_bits"),
    "trim-zeros": _leak("branch", "strip_leading_zero_bytes"),
    "rare-branch": Expected(("unresolved", "leak"), ("branch_on_rare_nonce",), "branch"),
    "mixed-branch": _leak("branch", "branch_on_nonce_and_commitment"),
    "prefix-checksum": _leak("address", "checksum_prefix_by_table"),
    "hex-seed": _leak("address", "encode_seed_by_table"),
    "seed-weight": _leak("branch", "count_set_bits_of_seed"),
    "first-key": _leak("branch", "test_first_key"),
    "second-signature": _leak("branch", "compare_with_last_nonce"),
    "long-message": _leak("address", "count_long_message"),
    "one-length": _leak("address", "count_full_record"),
    "late-signature": _leak("address", "count_now_and_then"),
    "tagged-message": _leak("address", "count_tagged_message"),
    "distant-refresh": Expected(("unresolved",), ("refresh_after_millions",), "address"),
    "supplied-key": _leak("address", "choose_slot_by_prefix"),
    "slow-path": _leak("branch", "mend_awkward_nonce"),
}

CLEAN = {
    "clean": Expected(),
    "public-branch": Expected(("public",), ("branch_on_public_values",), "branch"),
    "public-gates": Expected(("public",), ("count_public_values",), "address"),
    "public-table": Expected(("public",), ("encode_public_values_by_table",), "address"),
    "public-division": Expected(("public",), ("divide_public_values",), "division"),
    "self-verify": Expected(("public",), ("window_recode_vartime",), "branch"),
    "assertion": Expected(("guard",), ("assert_nonce_is_reduced",), "branch"),
    "either-assertion": Expected(("guard",), ("assert_nonce_is_small",), "branch"),
    "affine-branch": Expected(("public",), ("branch_on_affine_y",), "branch"),
}

# Clean to taint and trace. ct.residue must find these secrets, in this place and no other.
RESIDUE = {
    "stack-residue": ("stack", {"nonce", "scalar", "prefix"}),
    "heap-residue": ("heap", {"nonce"}),
}
