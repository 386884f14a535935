//! edlab's native seam. Put your crate's calls in place of dalek's; add no check that it lacks.
use ed25519_dalek::{Signature, Signer, SigningKey, Verifier, VerifyingKey};
use std::{slice::from_raw_parts, sync::RwLock};

const OK: u32 = 0x4f;
const REJECT: u32 = 0x52;
static KEY: RwLock<Option<SigningKey>> = RwLock::new(None);

#[no_mangle]
extern "C" fn edlab_target_load(public_key: &mut [u8; 32], seed: &[u8; 32]) -> u32 {
    let key = SigningKey::from_bytes(seed);
    *public_key = key.verifying_key().to_bytes();
    *KEY.write().unwrap() = Some(key);
    OK
}

#[no_mangle]
unsafe extern "C" fn edlab_target_sign(out: &mut [u8; 64], message: *const u8, len: usize) -> u32 {
    *out = KEY.read().unwrap().as_ref().unwrap().sign(from_raw_parts(message, len)).to_bytes();
    OK
}

#[no_mangle]
#[rustfmt::skip]
unsafe extern "C" fn edlab_target_verify(
    key: *const u8, key_len: usize, sig: *const u8, sig_len: usize, message: *const u8, len: usize,
) -> u32 {
    // These calls take slices. Where yours take arrays, answer 0x55 (unsupported) to other lengths.
    let verdict = VerifyingKey::try_from(from_raw_parts(key, key_len)).and_then(|key| {
        let signature = Signature::from_slice(from_raw_parts(sig, sig_len))?;
        key.verify(from_raw_parts(message, len), &signature)
    });
    if verdict.is_ok() { OK } else { REJECT }
}
