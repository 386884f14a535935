//! The native seam (edlab_target.h) over a crate's `Key`, `load`, `sign`, `verify` and `batch`.
//! The lab's pointers are never null and its lengths are right, which is all that these rely on.
#![allow(clippy::missing_safety_doc)]

use std::{ffi::c_char, slice::from_raw_parts, sync::RwLock};

const OK: u32 = 0x4f;
const REJECT: u32 = 0x52;
const UNSUPPORTED: u32 = 0x55;

static KEY: RwLock<Option<crate::Key>> = RwLock::new(None);

/// A public key, a signature and a message. Both crates take fixed sizes.
pub type Signed<'a> = (&'a [u8; 32], &'a [u8; 64], &'a [u8]);

#[repr(C)]
pub struct Item {
    public_key: *const u8,
    signature: *const u8,
    message: *const u8,
    public_key_length: usize,
    signature_length: usize,
    length: usize,
}

impl Item {
    unsafe fn sized(&self) -> Option<Signed<'_>> {
        Some((
            from_raw_parts(self.public_key, self.public_key_length).try_into().ok()?,
            from_raw_parts(self.signature, self.signature_length).try_into().ok()?,
            from_raw_parts(self.message, self.length),
        ))
    }
}

fn status(valid: Option<bool>) -> u32 {
    valid.map_or(UNSUPPORTED, |valid| if valid { OK } else { REJECT })
}

#[no_mangle]
pub extern "C" fn edlab_target_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[no_mangle]
pub extern "C" fn edlab_target_load(public_key: &mut [u8; 32], seed: &[u8; 32]) -> u32 {
    *KEY.write().unwrap() = Some(crate::load(public_key, seed));
    OK
}

#[no_mangle]
pub unsafe extern "C" fn edlab_target_sign(
    signature: &mut [u8; 64],
    message: *const u8,
    length: usize,
) -> u32 {
    let key = KEY.read().unwrap();
    *signature = crate::sign(key.as_ref().unwrap(), from_raw_parts(message, length));
    OK
}

#[no_mangle]
pub unsafe extern "C" fn edlab_target_verify(
    public_key: *const u8,
    public_key_length: usize,
    signature: *const u8,
    signature_length: usize,
    message: *const u8,
    length: usize,
) -> u32 {
    let item = Item { public_key, signature, message, public_key_length, signature_length, length };
    status(item.sized().map(crate::verify))
}

#[no_mangle]
pub unsafe extern "C" fn edlab_target_batch(items: *const Item, count: usize) -> u32 {
    let items: Option<Vec<_>> = from_raw_parts(items, count).iter().map(|i| i.sized()).collect();
    status(items.map(|items| crate::batch(&items)))
}
