//! The functions of `contender.h`, for a peer in Rust.

#![allow(dead_code)] // A peer that only verifies reads only some fields.

#[repr(C)]
pub struct Case {
    pub seed: [u8; 32],
    pub public_key: [u8; 32],
    pub signature: [u8; 64],
    pub message: [u8; 59],
    pub verdict: u8,
}

/// How many cases pass before the first that does not.
pub fn each(cases: &mut [Case], mut operation: impl FnMut(&mut Case) -> Option<()>) -> usize {
    cases.iter_mut().map_while(|case| operation(case)).count()
}

/// Export `$name` as a `bench_function`, with its cases as a slice.
macro_rules! export {
    ($name:ident, $body:expr) => {
        #[no_mangle]
        unsafe extern "C" fn $name(cases: *mut contender::Case, count: usize) -> usize {
            let body: fn(&mut [contender::Case]) -> usize = $body;
            body(std::slice::from_raw_parts_mut(cases, count))
        }
    };
}
