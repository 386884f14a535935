"""What a target says of itself: that it only verifies, only signs, or holds its own key."""

from dataclasses import replace

from edlab.report.model import Role
from edlab.target.protocol import SIGN_OWN, Outcome
from edlab.target.session import Session, honest_signature

_SEEDS = (bytes(range(32)), bytes(range(32, 64)))
# What takes only digests, or only whole blocks, has the role all the same.
_MESSAGES = (b"edlab", *map(bytes, (0, 20, 32, 48, 64, 1024)))
_PLAIN = {Role.VERIFIER: "verify", Role.SIGNER: "sign", Role.KEY_HOLDER: SIGN_OWN}
_OPERATIONS = {
    Role.VERIFIER: {"verify", "verify-ctx", "verify-ph", "batch"},
    Role.SIGNER: {"sign", "sign-ctx", "sign-ph", "sign-with-key"},
    Role.KEY_HOLDER: {SIGN_OWN},
}


def declared(session: Session) -> list[Role] | None:
    """Its roles, if it declares that it lacks one of the usual two and has another.

    A protocol target declares by its `hello`, and native glue by answering `unsupported` to plain
    requests. Glue that the lab chose for a library declares nothing: the lab may have failed to
    bind a call that the library has.
    """
    target = session.target
    if target.has_guessed_glue:
        return None
    has = {role: not names.isdisjoint(session.operations) for role, names in _OPERATIONS.items()}
    if target.is_native:
        honest = honest_signature()
        verdicts = (session.verify(replace(honest, message=message)) for message in _MESSAGES)
        signatures = (session.sign(seed, message) for seed in _SEEDS for message in _MESSAGES)
        has[Role.VERIFIER] = any(one.outcome is not Outcome.UNSUPPORTED for one in verdicts)
        has[Role.SIGNER] = any(one.outcome is not Outcome.UNSUPPORTED for one in signatures)
    roles = [role for role in Role if has[role]]
    if not target.is_native and not all(_PLAIN[role] in session.operations for role in roles):
        return None  # It has a role only in part, and the checks of that role need the plain call.
    return roles if roles and not (has[Role.VERIFIER] and has[Role.SIGNER]) else None


def operations_without(roles: list[Role]) -> set[str]:
    """The operations that a target with just these roles is not asked for."""
    lacking = {"verify": Role.VERIFIER not in roles, "sign": Role.SIGNER not in roles}
    return {f"{name}{form}" for name in lacking if lacking[name] for form in ("", "-long")}
