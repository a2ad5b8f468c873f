//! The labelled rows that an agent learns from.

use table::{Oddities, SchemaOptions, Table, Task, Value};

use super::tables::RowReader;
use crate::{
    device::{Columns, outline::Outline},
    error::{Error, Result},
    matrix::Matrix,
};

/// Without a column of times, rows count as in time order if a class lasts this many rows on average, and neighbours
/// differ by at most this share of what distant rows of their class do.
const SIGNS_OF_TIME: (usize, f64) = (20, 0.5);

/// Labelled rows.
pub struct Examples {
    /// What the rows hold.
    pub columns: Columns,
    /// The inputs.
    pub rows: Vec<Vec<f64>>,
    /// Each row's class.
    pub labels: Vec<usize>,
    /// Whether the rows are in time order, so that whole stretches are held out.
    pub is_in_time_order: bool,
    /// What was decided or left out, and why.
    pub notes: Vec<table::Message>,
}

impl Examples {
    /// Reads the labelled rows of `tables`, and works out the columns' types from them.
    pub fn read(tables: &[Table], options: &SchemaOptions) -> Result<Self> {
        if options.task == Some(Task::Regress) {
            return Err(Error::NotClassification);
        }
        let options = SchemaOptions { task: Some(Task::Classify), ..options.clone() };
        let table::Proposal { schema, mut notes, warnings, is_in_time_order } =
            table::propose_up_to(Matrix::MAX_SIDE, tables, &options)?;
        notes.extend(warnings);
        let width = tables[0].names().len();
        let ends_in_label = tables[0].find(&schema.label().name)? == Some(width - 1);
        let outline = Outline::of(&schema).map_err(|cause| Error::Invalid(cause.to_string()))?;
        let columns = Columns { outline, bare_widths: [width, width - usize::from(ends_in_label)] };

        let (mut rows, mut labels, mut useless, mut odd) = (Vec::new(), Vec::new(), 0, Oddities::default());
        for table in tables {
            let reader = RowReader::new(&columns, table)?;
            table.each_row(|row| {
                let (Value::Category(class) | Value::Unlisted(Some(class))) =
                    reader.binding.value(row, columns.width())?
                else {
                    useless += 1;
                    return Ok(());
                };
                let inputs = reader.inputs(row, &mut odd)?;
                if columns.is_empty(&inputs) {
                    useless += 1;
                } else {
                    rows.push(inputs);
                    labels.push(class);
                }
                Ok(())
            })?;
        }
        notes
            .extend((useless > 0).then(|| format!("left out the rows without a label or a reading: {useless}").into()));
        let mut examples = Self { columns, rows, labels, is_in_time_order, notes };
        examples.is_in_time_order = is_in_time_order || examples.are_neighbours_alike();
        let note = "the rows are in time order, so each class's last stretches are held out";
        examples.notes.extend(examples.is_in_time_order.then(|| note.to_owned().into()));
        Ok(examples)
    }

    /// How many of the `chosen` rows each class has.
    pub fn class_counts(&self, chosen: &[usize]) -> Vec<usize> {
        let mut counts = vec![0; self.columns.classes().len()];
        chosen.iter().for_each(|&row| counts[self.labels[row]] += 1);
        counts
    }

    /// Whether the classes come in long runs, in which most columns drift.
    fn are_neighbours_alike(&self) -> bool {
        let (least_run, most_share) = SIGNS_OF_TIME;
        let mut order: Vec<usize> = (0..self.rows.len()).collect();
        if self.labels.chunk_by(|a, b| a == b).count() * least_run > order.len() {
            return false;
        }
        order.sort_by_key(|&row| self.labels[row]);
        let mut sums = vec![[0.0; 2]; self.columns.width()];
        for class in order.chunk_by(|&a, &b| self.labels[a] == self.labels[b]) {
            for (place, &row) in class.iter().enumerate().skip(1) {
                let others = [class[place - 1], class[(place + class.len() / 2) % class.len()]];
                for (column, sums) in sums.iter_mut().enumerate() {
                    let [near, far] = others.map(|other| (self.rows[row][column] - self.rows[other][column]).abs());
                    if (near + far).is_finite() {
                        *sums = [sums[0] + near, sums[1] + far];
                    }
                }
            }
        }
        let varying = sums.iter().filter(|[_, far]| *far > 0.0);
        2 * varying.clone().filter(|[near, far]| *near < most_share * far).count() > varying.count()
    }
}
