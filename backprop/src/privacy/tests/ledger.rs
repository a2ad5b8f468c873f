//! Every value that leaves a noisy job, with the share of rho that pays for it. A new part or disclosure does not
//! compile until it is listed here, and `replay` checks that the job keeps to the list.

use strum::VariantArray;

use super::{codes, program, seed, upload};
use crate::privacy::TRAINING_EPSILON;
use crate::privacy::plan::Disclosure::{self, *};
use crate::{Column, Layout, Part, Settings, run_clear};

/// The noisy sums that a part is worked out from. A part with none must be empty in a noisy job.
fn paid_by(part: Part) -> &'static [Disclosure] {
    match part {
        Part::InputScales | Part::LabelScale | Part::InputOffsets | Part::LabelOffset => &[Means, Deviations],
        Part::Weights => &[Means, Deviations, Gradients, Level],
        Part::TrainingRows => &[TrainingRows],
        Part::Scores => &[Scores],
        Part::Cohort => &[Cohort],
        Part::Evidence | Part::Epochs | Part::Predictions => &[],
    }
}

/// The rows that a sum is over. No person is in two of them.
#[derive(Clone, Copy, PartialEq)]
enum Rows {
    Training,
    Scored,
    Described,
}

/// Each disclosure's share of rho, and its rows. The check for a false join is over all.
fn listed(disclosure: Disclosure, is_survival: bool) -> (f64, Option<Rows>) {
    match disclosure {
        FalseJoin => (0.02, None),
        TrainingRows => (0.01, Some(Rows::Training)),
        Means => (0.05, Some(Rows::Training)),
        Deviations => (0.08, Some(Rows::Training)),
        Gradients => (if is_survival { 0.81 } else { 0.84 }, Some(Rows::Training)),
        Level => (if is_survival { 0.03 } else { 0.0 }, Some(Rows::Training)),
        Scores => (0.98, Some(Rows::Scored)),
        Cohort => (0.98, Some(Rows::Described)),
    }
}

#[test]
fn every_part_of_a_result_is_paid_for_and_no_person_pays_more_than_rho() {
    for label in [Column::Number, Column::Category { count: 2 }, Column::Category { count: 3 }] {
        let layout = Layout::new(vec![Column::Number], label);
        for &disclosure in Disclosure::VARIANTS {
            assert_eq!(disclosure.share(&layout), listed(disclosure, false).0, "{disclosure:?}");
            assert_eq!(disclosure.share(&Layout { event: Some(0), ..layout.clone() }), listed(disclosure, true).0);
        }
        let table = [upload((0..100).map(|row| vec![1 + row, 1 + row % 2]))];
        let program = program(&layout, &Settings::with_noise(TRAINING_EPSILON), &table);
        let result = run_clear(&program, &codes(&table), &[seed(1)], &mut |_| ()).unwrap();
        for &part in Part::VARIANTS {
            assert!(result[part].is_empty() || !paid_by(part).is_empty(), "{part:?} leaves unpaid");
        }
    }
    for (rows, is_survival) in
        [Rows::Training, Rows::Scored, Rows::Described].into_iter().flat_map(|rows| [(rows, false), (rows, true)])
    {
        let shares = Disclosure::VARIANTS.iter().map(|&disclosure| listed(disclosure, is_survival));
        let total: f64 = shares.filter(|(_, over)| over.is_none_or(|over| over == rows)).map(|(share, _)| share).sum();
        assert!(total <= 1.0 + 1e-12, "{total}");
    }
}
