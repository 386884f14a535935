//! This library puts a namespace, with its length, before each message. The pool's messages begin
//! with a zero byte, which is the empty namespace, so it verifies the same bytes as the others.

#[macro_use]
#[path = "../contender.rs"]
mod contender;

use commonware_codec::{Copying, DecodeExt};
use commonware_cryptography::{BatchEntry, BatchVerifier};
use commonware_cryptography_curve25519::signing::{Signature, VerifyingKey};
use commonware_parallel::Sequential;
use contender::{each, Case};

fn decode(case: &Case) -> Option<(VerifyingKey, Signature, &[u8])> {
    let key = VerifyingKey::decode(Copying(&case.public_key[..])).ok()?;
    let signature = Signature::decode(Copying(&case.signature[..])).ok()?;
    Some((key, signature, case.message.strip_prefix(&[0])?))
}

fn batch(cases: &[Case]) -> Option<usize> {
    let items: Vec<_> = cases.iter().map(decode).collect::<Option<_>>()?;
    VerifyingKey::verify_batch(
        &mut rand::rng(),
        &items,
        |_, (public_key, signature, message)| BatchEntry {
            namespace: b"",
            message,
            public_key,
            signature,
        },
        &Sequential,
    )
    .then_some(cases.len())
}

export!(bench_verify, |cases| each(cases, |case| {
    let (key, signature, message) = decode(case)?;
    key.verify(b"", message, &signature).then_some(())
}));

export!(bench_batch, |cases| batch(cases).unwrap_or(0));
