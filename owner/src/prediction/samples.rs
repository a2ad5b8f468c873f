//! What sample files show of a model: its columns' names, its inputs' ranges, and whether it is fed rightly.

use std::path::PathBuf;

use network::{Calibration, Prediction};
use serde::Serialize;

use super::images::Images;
use super::model_file::ModelFile;
use super::places::Purpose;
use super::reader::Record;
use super::rows::{RowOptions, Rows, are_images, each_image};
use crate::error::{Error, Result, require};
use crate::events::{Event, Observer};

/// The values of black and white that models are commonly trained on.
const USUAL_PIXELS: [[f64; 2]; 5] = [[0.0, 1.0], [0.0, 255.0], [-1.0, 1.0], [1.0, 0.0], [255.0, 0.0]];

/// How a classifier does on labelled samples, in floating point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Accuracy {
    /// The samples whose label is one of its classes.
    pub rows: usize,
    /// Those that it gets right.
    pub right: usize,
}

impl Accuracy {
    /// The share that it gets right, out of 100.
    pub fn percent(self) -> f64 {
        100.0 * self.right as f64 / self.rows as f64
    }
}

/// Rows like those that a model will be asked about.
#[derive(Default)]
pub struct Samples {
    pub(super) calibration: Calibration,
    /// How a classifier does on them, if they are labelled.
    pub accuracy: Option<Accuracy>,
}

/// For each labelled sample, its class and whether the model gives it that.
#[derive(Default)]
struct Marks(Vec<(usize, bool)>);

/// Marks a model's answers.
struct Marker<'a> {
    classes: Vec<&'a str>,
    predict: Box<dyn Fn(Record) -> Prediction + 'a>,
}

impl Marker<'_> {
    fn mark(&self, record: Record, marks: &mut Marks) {
        let Some(label) = record.label else { return };
        let is_same_number = |class: &str| class.parse::<f64>().is_ok_and(|number| label.parse() == Ok(number));
        let class = self.classes.iter().position(|&class| class == label);
        let class =
            class.or(self.classes.iter().position(|own| own.eq_ignore_ascii_case(label) || is_same_number(own)));
        let is_right = |class| matches!((self.predict)(record), Prediction::Class { index, .. } if index == class);
        marks.0.extend(class.map(|class| (class, is_right(class))));
    }
}

impl Marks {
    /// Samples of one class alone confirm nothing.
    fn accuracy(&self) -> Option<Accuracy> {
        let right = self.0.iter().filter(|(_, is_right)| *is_right).count();
        self.0.iter().any(|own| own.0 != self.0[0].0).then_some(Accuracy { rows: self.0.len(), right })
    }

    /// The samples of the commonest class.
    fn commonest(&self) -> usize {
        let mut classes: Vec<usize> = self.0.iter().map(|own| own.0).collect();
        classes.sort_unstable();
        classes.chunk_by(usize::eq).map(<[usize]>::len).max().unwrap_or(0)
    }

    /// Whether these are better than chance explains, by a sign test at three standard deviations.
    fn beat(&self, other: &Self) -> bool {
        let count = |pair| self.0.iter().zip(&other.0).filter(|(own, other)| (own.1, other.1) == pair).count() as f64;
        let (won, lost) = (count((true, false)), count((false, true)));
        won - lost > 3.0 * (won + lost).sqrt()
    }
}

impl ModelFile {
    /// Reads samples. Their header names the columns of a model that has no names.
    ///
    /// A table's true classes are in the column `label`, and an image's is the name of its folder. A scale of pixels
    /// is refused if another does clearly better on those.
    pub fn calibrate(
        &mut self,
        files: &[PathBuf],
        label: Option<&str>,
        options: &RowOptions,
        observer: &dyn Observer,
    ) -> Result<Samples> {
        if files.is_empty() {
            return Ok(Samples::default());
        }
        let (columns, predict) = (self.columns(), self.predictor(false));
        let marker = Marker { classes: self.classes(), predict: Box::new(move |record| predict(record.entries)) };
        let rows = if are_images(files)? {
            let picture = options.picture_over(self.picture());
            let images = Images::read(files, picture, columns.width())?;
            let pixels = self.confirmed_pixels(&images, picture.pixels.or(columns.pixels()), &marker)?;
            Rows::of_images(images, columns, pixels, observer)
        } else {
            Rows::of_tables(files, columns, Purpose::Samples { label }, options, observer)?
        };
        let (mut calibration, mut marks) = (Calibration::default(), Marks::default());
        rows.each_record(true, &mut |record| {
            calibration.add(record.entries);
            marker.mark(record, &mut marks);
            Ok(())
        })?;

        let accuracy = marks.accuracy();
        if let Some(label) = label.filter(|_| !marker.classes.is_empty()) {
            let classes = &marker.classes;
            require!(accuracy.is_some(), "the samples have no column {label:?} with two or more of {classes:?}");
        }
        if accuracy.is_some_and(|accuracy| accuracy.right <= marks.commonest()) {
            observer.on(Event::Warning(
                "the model does no better on the labelled samples than naming their commonest class; check that \
                 their order of columns, their units and their labels are as in training",
            ));
        }
        let header = rows.header();
        drop((rows, marker));
        if let (Self::Imported(imported), Some(names)) = (self, header) {
            imported.named.fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name);
        }
        Ok(Samples { calibration, accuracy })
    }

    /// The stated values of black and white, unless labelled images speak against them.
    fn confirmed_pixels(&self, images: &Images, stated: Option<[f64; 2]>, marker: &Marker) -> Result<[f64; 2]> {
        let marks_with = |pixels| {
            let mut marks = Marks::default();
            each_image(images, &self.columns(), pixels, &mut |record| {
                marker.mark(record, &mut marks);
                Ok(())
            })
            .map(|()| (pixels, marks))
        };
        let usual = USUAL_PIXELS.into_iter().map(marks_with).collect::<Result<Vec<_>>>()?;
        let best = usual.iter().rev().max_by_key(|(_, marks)| marks.accuracy().map(|accuracy| accuracy.right));
        let best = best.and_then(|(pixels, marks)| Some((*pixels, marks, marks.accuracy()?.percent())));
        match (stated, best) {
            (None, None) => Err(Error::UnknownPixels),
            (None, Some((best, _, percent))) => Err(Error::UnstatedPixels { best, percent }),
            (Some(stated), None) => Ok(stated),
            (Some(stated), Some((best, best_marks, best_percent))) => {
                let (_, marks) = marks_with(stated)?;
                let percent = marks.accuracy().map_or(0.0, Accuracy::percent);
                require!(!best_marks.beat(&marks), Error::WrongPixels { stated, percent, best, best_percent });
                Ok(stated)
            }
        }
    }
}
