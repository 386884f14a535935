//! edlab's seam on a Cortex-M. Put your crate's calls in place of these; add no check that it lacks.
#![no_std]
use core::slice::from_raw_parts;
use ed25519_compact::{KeyPair, PublicKey, Seed, Signature};

const OK: u32 = 0x4f;
const REJECT: u32 = 0x52;
static mut KEYS: Option<KeyPair> = None; // The firmware has one thread, and no interrupts.

#[no_mangle]
unsafe extern "C" fn edlab_target_load(public_key: &mut [u8; 32], seed: &[u8; 32]) -> u32 {
    *public_key = *(*&raw mut KEYS).insert(KeyPair::from_seed(Seed::new(*seed))).pk;
    OK
}

#[no_mangle]
unsafe extern "C" fn edlab_target_sign(out: &mut [u8; 64], message: *const u8, len: usize) -> u32 {
    *out = *(*&raw const KEYS).as_ref().unwrap().sk.sign(from_raw_parts(message, len), None);
    OK
}

#[no_mangle]
#[rustfmt::skip]
unsafe extern "C" fn edlab_target_verify(
    key: *const u8, key_len: usize, sig: *const u8, sig_len: usize, message: *const u8, len: usize,
) -> u32 {
    // These calls take slices. Where yours take arrays, answer 0x55 (unsupported) to other lengths.
    let verdict = PublicKey::from_slice(from_raw_parts(key, key_len)).and_then(|key| {
        let signature = Signature::from_slice(from_raw_parts(sig, sig_len))?;
        key.verify(from_raw_parts(message, len), &signature)
    });
    if verdict.is_ok() { OK } else { REJECT }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { core::arch::asm!("udf #0", options(noreturn)) } // The lab reports a crash.
}
