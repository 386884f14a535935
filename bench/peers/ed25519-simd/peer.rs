#[macro_use]
#[path = "../contender.rs"]
mod contender;

use contender::{each, Case};
use ed25519_simd::{VerifyInput, Zip215Verifier};
use std::cell::RefCell;
use std::slice;

thread_local! {
    static VERIFIER: RefCell<Zip215Verifier> = RefCell::new(Zip215Verifier::new());
}

fn verdicts(cases: &[Case]) -> Vec<bool> {
    let inputs: Vec<_> = cases
        .iter()
        .map(|case| VerifyInput {
            public_key: case.public_key,
            signature: case.signature,
            message: &case.message,
        })
        .collect();
    let mut valid = vec![false; cases.len()];
    VERIFIER.with_borrow_mut(|verifier| verifier.verify_batch(&inputs, &mut valid));
    valid
}

export!(bench_verify, |cases| each(cases, |case| {
    verdicts(slice::from_ref(case))[0].then_some(())
}));

export!(bench_batch, |cases| {
    let all = verdicts(cases).iter().all(|&valid| valid);
    cases.len() * usize::from(all)
});

export!(bench_batch_each, |cases| {
    let valid = verdicts(cases);
    for (case, valid) in cases.iter_mut().zip(valid) {
        case.verdict = valid.into();
    }
    cases.len()
});
