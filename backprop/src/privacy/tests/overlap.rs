//! A member chooses its own IDs, so nothing that it can see may turn on whether another owner holds one of them.

use proptest::prelude::*;

use super::replay::{assert_paid_for, hostile_model, job as any_job, uploads};
use super::{codes, program, pseudonym, seed, upload};
use crate::privacy::TRAINING_EPSILON;
use crate::privacy::plan::Disclosure;
use crate::survival::{Horizon, Survival};
use crate::{Column, Layout, Program, Settings, run_clear};

fn blurred(program: Program, blur_seed: u64) -> Program {
    let Program { layout, settings, join, .. } = program;
    let join = join.blurred(&layout, &settings, &seed(blur_seed));
    Program::new(layout, settings, join).unwrap()
}

/// A member's two uploads of so many `persons`, and another owner's rows of one, who is their first or a stranger.
fn job((persons, rows_per_person): (usize, u16), batch: usize, is_shared: bool) -> Program {
    let layout = Layout { rows_per_person, ..Layout::new(vec![Column::Number], Column::Category { count: 2 }) };
    let settings = Settings { batch: Some(batch), ..Settings::with_noise(TRAINING_EPSILON) };
    let rows_of = |person| (0..rows_per_person.into()).map(move |row| (pseudonym(person, row), vec![1, 1]));
    let own = Vec::from_iter((1..=persons).flat_map(rows_of));
    program(&layout, &settings, &[own.clone(), own, rows_of(is_shared.into()).collect()])
}

#[test]
fn the_check_for_a_false_join_does_not_count_the_pairs_that_share_a_row() {
    let [apart, shared] = [false, true].map(|is_shared| job((100, 1), 256, is_shared));
    assert_eq!((apart.join.rivals().len(), shared.join.rivals().len()), (1, 3));
    assert_eq!(apart.rivals, shared.rivals);
    let sigmas = |job: Program| job.noise.unwrap().sigmas(Disclosure::FalseJoin).to_vec();
    assert_eq!(sigmas(apart), sigmas(shared));
}

/// How far one shared ID moves what a member might measure, in standard deviations of that.
fn distance(size: (usize, u16), batch: usize, measure: impl Fn(&Program) -> usize) -> f64 {
    const DRAWS: u64 = 400;
    let [(apart, variance), (shared, _)] = [false, true].map(|is_shared| {
        let job = job(size, batch, is_shared);
        let seen = Vec::from_iter((0..DRAWS).map(|seed| measure(&blurred(job.clone(), seed)) as f64));
        let mean = seen.iter().sum::<f64>() / DRAWS as f64;
        (mean, seen.iter().map(|seen| (seen - mean).powi(2)).sum::<f64>() / DRAWS as f64)
    });
    (apart - shared).abs() / variance.sqrt()
}

#[test]
fn the_size_that_the_settings_follow_hides_one_person() {
    for (size, batch) in [((300, 1), 1), ((320, 1), 256), ((100, 8), 32)] {
        let rows = distance(size, batch, |job| job.split.training_rows + job.split.holdout_rows);
        let batches = distance(size, batch, |job| job.split.batches);
        // The noise has a sigma of 5 persons. The number of batches may not vary at all, which gives no quotient.
        assert!((0.15..0.25).contains(&rows) && (batches.is_nan() || batches < 0.3), "{size:?}: {rows} {batches}");
    }
}

fn height(job: &Program) -> usize {
    (0..job.split.blocks()).map(|block| job.rows_in(block)).sum()
}

#[test]
fn the_rows_that_are_computed_on_hide_one_person() {
    for size in [(20, 1), (300, 1), (100, 8)] {
        assert!((0.15..0.25).contains(&distance(size, 256, height)), "{size:?}");
    }
}

#[test]
fn the_members_rows_before_each_edge_hide_one_person() {
    // The member's rows move by one if the stranger comes before them. Cut evenly, every edge would show that.
    let own_rows_before = |job: &Program, edges: std::ops::Range<usize>| -> usize {
        edges.map(|block| job.join.uploads()[0].within(&(0..job.blocks.positions(block).end)).len()).sum()
    };
    for edges in [0..1, 0..12, 11..12] {
        let moved = distance((1000, 1), 70, |job| own_rows_before(job, edges.clone()));
        assert!(moved < 0.2, "{edges:?}: {moved}");
    }
}

#[test]
fn every_row_is_in_one_block_with_all_of_its_person() {
    for (blur_seed, batch) in (0..50).zip([1, 7, 256].into_iter().cycle()) {
        let job = blurred(job((90, 5), batch, false), blur_seed);
        assert_eq!((job.blocks.parts(), job.blocks.end()), (job.split.blocks(), 455));
        assert!(job.blocks.0.is_sorted() && job.blocks.0.iter().all(|edge| edge % 5 == 0), "{:?}", job.blocks);
    }
}

#[test]
fn no_block_of_large_persons_grows_past_what_can_be_opened() {
    let layout = Layout { rows_per_person: 1000, ..Layout::new(vec![Column::Number], Column::Category { count: 2 }) };
    let rows_of = |person| (0..if person < 30 { 1000 } else { 2 }).map(move |row| (pseudonym(person, row), vec![1, 1]));
    let rows = Vec::from_iter((0..20_000).flat_map(rows_of));
    let job = blurred(program(&layout, &Settings::with_noise(TRAINING_EPSILON), &[rows]), 0);
    assert!(job.blocks.positions(0).len() > 30_000);
    assert_eq!((0..job.split.blocks()).map(|block| job.rows_in(block)).max(), Some(4096));
}

#[test]
fn a_block_that_leaves_rows_out_still_completes_its_group_of_pairs() {
    let layout = Layout::new(vec![Column::Number, Column::Category { count: 2 }], Column::Number);
    let layout = Layout { rows_per_person: 1000, ..layout };
    let horizons = vec![Horizon { time: 9000.0, code: 9000 }];
    let survival = Some(Survival { event: 1, event_codes: vec![1], empty_code: None, horizons });
    let settings = Settings { survival, holdout: 0.05, ..Settings::with_noise(1000.0) };
    let rows_of =
        |person| (0..if person < 3000 { 1 } else { 1000 }).map(move |row| (pseudonym(person, row), vec![1; 3]));
    let job = blurred(program(&layout, &settings, &[(0..3005).flat_map(rows_of).collect()]), 0);
    let holdout = job.split.batches..job.split.blocks();
    let used: usize = holdout.clone().map(|block| job.positions(block).len()).sum();
    assert!(used < holdout.map(|block| job.blocks.positions(block).len()).sum());
    assert_eq!(job.pair_groups.unwrap().end(), used);
}

#[test]
fn a_join_of_no_rows_trains_like_any_other() {
    let layout = Layout::new(vec![Column::Number], Column::Category { count: 2 });
    let settings = Settings { rows: crate::RowChoice::Complete, ..Settings::with_noise(TRAINING_EPSILON) };
    let ids = |rows: super::Upload| Vec::from_iter(rows.into_iter().map(|row| row.0));
    let (labels, stranger) = (ids(upload(vec![Vec::new(); 30])), [pseudonym(99, 0)]);
    let join = crate::Join::new(&layout, &settings, &[(&[1], &labels), (&[0], &stranger)]).unwrap();
    assert_eq!(join.rows(), 0);
    let job = blurred(Program::new(layout, settings, join).unwrap(), 0);
    run_clear(&job, &[vec![1; 30], vec![1]], &[seed(1)], &mut |_| ()).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn empty_rows_change_no_result((layout, settings) in any_job(), blur_seed in 0..100u64) {
        let table = uploads(&layout, 0, &[9; 10]);
        let plain = program(&layout, &settings, &table);
        let padded = blurred(plain.clone(), blur_seed);
        let unpadded = if settings.kind.is_train() { Program { padding: Vec::new(), ..padded.clone() } } else { plain };
        prop_assert!(height(&padded) > height(&unpadded));
        let [padded, unpadded] = [padded, unpadded].map(|job| {
            let job = job.with_model(hostile_model(&layout, &settings.kind, 20));
            format!("{:?}", run_clear(&job, &codes(&table), &[seed(1)], &mut |_| ()).map(|result| result.divide(&settings).released.to_vec()))
        });
        prop_assert_eq!(padded, unpadded);
    }

    /// So a person's absence is one more way of changing that person's cells, and the true size steers nothing.
    #[test]
    fn more_rows_show_only_through_sums_that_are_paid_for(
        (layout, settings) in any_job(),
        (holdout, batch) in (prop_oneof![Just(0.0), Just(0.3)], prop_oneof![Just(None), Just(Some(2))]),
        (blur_seed, more) in (0..100u64, prop_oneof![Just(1), Just(100)]),
    ) {
        let (settings, table) = (Settings { holdout, batch, ..settings }, uploads(&layout, 0, &[9; 10]));
        let job = blurred(program(&layout, &settings, &table), blur_seed);
        let job = job.with_model(hostile_model(&layout, &settings.kind, 20));
        let mut longer = job.clone();
        *longer.blocks.0.last_mut().unwrap() += more;
        assert_paid_for([(&job, &table), (&longer, &table)], more as f64);
    }
}
