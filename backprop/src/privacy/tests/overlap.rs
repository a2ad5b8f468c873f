//! A member chooses its own IDs, so nothing that it can see may turn on whether another owner holds one of them.

use super::{program, pseudonym, seed, upload};
use crate::privacy::TRAINING_EPSILON;
use crate::privacy::plan::Disclosure;
use crate::{Column, Layout, Program, Settings};

/// A member's two uploads of `rows` rows, and another owner's one row, which is of their first person or not.
fn job(rows: u16, is_shared: bool, margin_seed: u64) -> Program {
    let layout = Layout::new(vec![Column::Number], Column::Category { count: 2 });
    let settings = Settings { holdout: 0.0, batch: Some(256), ..Settings::with_noise(TRAINING_EPSILON) };
    let own = upload((0..rows).map(|row| vec![1 + row, 1]));
    let other = vec![(pseudonym(if is_shared { 0 } else { 9999 }, 0), vec![1, 1])];
    let join = program(&layout, &settings, &[own.clone(), own, other]).join.with_margin(&settings, &seed(margin_seed));
    Program::new(layout, settings, join).unwrap()
}

#[test]
fn the_noise_of_the_false_join_does_not_count_the_pairs_that_share_a_row() {
    let [apart, shared] = [false, true].map(|is_shared| job(100, is_shared, 0));
    assert_eq!((apart.rivals.len(), shared.rivals.len()), (1, 3));
    let sigma = |job: Program| job.noise.unwrap().sigmas(Disclosure::FalseJoin)[0];
    assert_eq!(sigma(apart), sigma(shared));
}

#[test]
fn no_padding_makes_the_number_of_batches_show_one_id() {
    let mut seen = [false; 2];
    for rows in (200..=260).step_by(2) {
        let two_batches = |is_shared| (0..100).filter(|&seed| job(rows, is_shared, seed).split.batches == 2).count();
        assert!(two_batches(false).abs_diff(two_batches(true)) <= 20, "{rows} rows");
        seen[usize::from(two_batches(true) > 50)] = true;
    }
    assert_eq!(seen, [true; 2]);
}
