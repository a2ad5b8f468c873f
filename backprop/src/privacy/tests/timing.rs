//! A member can time a job, so it must not be able to make one row of the join cost much.

use super::replay::{evaluation, hostile_model};
use super::{pseudonym, seed};
use crate::arithmetic::clear::Clear;
use crate::arithmetic::plan::Plan;
use crate::prepare::merge::MOST_COPIES;
use crate::privacy::TRAINING_EPSILON;
use crate::{CHUNK_ROWS, Column, Cost, JobKind, Join, Layout, Products, Program, Pseudonym, Settings, run};

const TARGET: usize = 1000;

fn cost(program: &Program) -> Cost {
    let mut ignore = |_| ();
    let mut plan = Plan::new(Clear::new(&[], &mut ignore), Products::Shares);
    run(program, &mut plan, &[seed(1)]).unwrap();
    plan.work.into()
}

/// The traffic that it adds if the label's holder has the target, whom each of a member's uploads ends with.
fn cost_of_presence(uploads: usize, rows: usize) -> u64 {
    let layout = Layout::new(vec![Column::Number; 20], Column::Category { count: 2 });
    let settings = Settings { epochs: Some(1), ..Settings::with_noise(TRAINING_EPSILON) };
    let ids = |persons: &mut dyn Iterator<Item = usize>| Vec::from_iter(persons.map(|person| pseudonym(person, 0)));
    let (inputs, own) = (Vec::from_iter(0..20), ids(&mut (TARGET + 1 - rows..=TARGET)));
    let [absent, present] = [TARGET + 1, TARGET].map(|last| {
        let labelled = ids(&mut (0..30).chain([last]));
        let mut all: Vec<(&[usize], &[Pseudonym])> = vec![(&inputs, &own); uploads];
        all.push((&[20], &labelled));
        let program = Program::new(layout.clone(), settings.clone(), Join::new(&layout, &settings, &all).unwrap());
        let program = program.unwrap().owned_by((0..=uploads).map(|upload| upload == uploads));
        cost(&program).bytes
    });
    present.abs_diff(absent)
}

#[test]
fn a_chunk_is_read_whether_or_not_it_has_a_row_in_the_join() {
    assert_eq!(cost_of_presence(1, 3 * CHUNK_ROWS), 0);
}

#[test]
fn more_copies_of_a_row_do_not_make_it_cost_more() {
    let (few, many) = (cost_of_presence(MOST_COPIES, 1), cost_of_presence(60, 1));
    assert!(few > 0 && many < 2 * few, "{few} and {many}");
}

#[test]
fn a_join_of_no_row_takes_about_as_long_as_one_of_a_row_in_every_kind_of_job() {
    let layout = Layout::new(vec![Column::Number; 4], Column::Category { count: 2 });
    let labelled = Vec::from_iter((0..30).map(|person| pseudonym(person, 0)));
    for kind in [JobKind::Train, JobKind::Describe, evaluation(layout.label)] {
        let settings = Settings { kind, rows: crate::RowChoice::Complete, ..Settings::with_noise(TRAINING_EPSILON) };
        let [absent, present] = [TARGET, 0].map(|person| {
            let join = Join::new(&layout, &settings, &[(&[0, 1, 2, 4], &labelled), (&[3], &[pseudonym(person, 0)])]);
            let join = join.unwrap().blurred(&layout, &settings, &seed(0));
            assert_eq!(join.rows(), usize::from(person == 0));
            let program = Program::new(layout.clone(), settings.clone(), join).unwrap();
            cost(&program.with_model(hostile_model(&layout, &settings.kind, 20)))
        });
        // A row is about a 25th of the padding.
        assert!(present.bytes.abs_diff(absent.bytes) < absent.bytes / 15, "{absent:?} and {present:?}");
        assert!(
            present.round_trips.abs_diff(absent.round_trips) <= absent.round_trips / 50,
            "{absent:?} and {present:?}"
        );
    }
}
