//! The library's events as notes, spinners and progress bars.

use std::cell::RefCell;

use indicatif::{DecimalBytes, ProgressBar};
use owner::{Event, Observer, Work};

use crate::host::{self, Told};
use crate::ui::{Meter, Ui, count};
use crate::{check, file_remedy, review};

/// Shows events on standard error.
pub struct Reporter {
    ui: Ui,
    spinner: RefCell<Option<ProgressBar>>,
    meter: RefCell<Option<Meter>>,
    /// The last note on what a job waits for, which is not repeated.
    waiting: RefCell<Option<String>>,
    /// The notes on files so far, which are not repeated either.
    notes: RefCell<Vec<String>>,
}

impl Reporter {
    /// Shows nothing until the first event.
    pub fn new(ui: Ui) -> Self {
        Self { ui, spinner: None.into(), meter: None.into(), waiting: None.into(), notes: RefCell::default() }
    }

    fn with_meter(&self, show: impl FnOnce(&mut Meter)) {
        show(self.meter.borrow_mut().get_or_insert_with(|| Meter::new(self.ui)));
    }
}

impl Observer for Reporter {
    fn on(&self, event: Event<'_>) {
        interrupt::checkpoint();
        let ui = self.ui;
        match event {
            Event::Started(Work::MakingPseudonyms | Work::Uploading | Work::Training | Work::Asking) => {
                self.with_meter(|_| ())
            }
            Event::Started(work) => drop(self.spinner.replace(Some(ui.spinner(doing(work))))),
            Event::Ended => {
                drop((self.spinner.take(), self.meter.take()));
                host::tell(|| Told::Progress(None));
            }
            Event::Rows { work, done, total } => {
                self.with_meter(|meter| meter.set(doing(work), done as u64, total as u64))
            }
            Event::Training(progress) => self.with_meter(|meter| meter.training(progress)),
            Event::JobStatus { study, status } => {
                let waiting = review::waiting_for(study, status);
                if self.waiting.replace(waiting.clone()) != waiting {
                    waiting.iter().for_each(|waiting| self.with_meter(|meter| meter.note(waiting)));
                }
            }
            Event::Note(note) => {
                let note = note.worded(file_remedy::flag);
                ui.note(&note);
                self.notes.borrow_mut().push(note);
            }
            Event::Doubt(doubt) => ui.warn(doubt.worded(file_remedy::flag)),
            Event::Warning(warning) => ui.warn(warning),
            Event::Checked { file, check } => check::tell_all(file, check, ui),
            Event::CheckedPart { file, check } => check::tell_changes(file, check, &self.notes.borrow(), ui),
            Event::UploadingTo(study) => {
                let creator = study.organisation(study.creator);
                ui.note(format_args!(
                    "Uploading to study {:?} ({:.8}), which {creator} created.",
                    study.name, study.id
                ));
            }
            Event::ModelMovedAside(path) => {
                ui.note(format_args!("Moved the model that was there to {}.", path.display()))
            }
            Event::ImagesRead { size: [width, height], pixels: [black, white], is_colour } => {
                let kind = if is_colour { "colour" } else { "grey" };
                ui.note(format_args!(
                    "Read as {width}x{height} {kind} pixels, with black as {black} and white as {white}."
                ));
            }
            Event::Asked { rows, traffic_bytes, left } => {
                let traffic = (traffic_bytes > 0).then(|| format!(" in {} of traffic", DecimalBytes(traffic_bytes)));
                let left = left.map(|left| format!("; {left} more are allowed")).unwrap_or_default();
                ui.note(format_args!(
                    "Asked about {}{}{left}.",
                    count(rows as u64, "row"),
                    traffic.unwrap_or_default()
                ));
            }
            Event::PadsImprovised(rows) => ui.note(format_args!(
                "No pad was ready for {}: as private, but slower. Make more with `blindprop elm pads`.",
                count(rows as u64, "row")
            )),
        }
    }
}

fn doing(work: Work) -> &'static str {
    match work {
        Work::Reading => "Reading",
        Work::Checking => "Checking",
        Work::MakingPseudonyms => "Making pseudonyms",
        Work::Uploading => "Encrypting, sending",
        Work::Training | Work::TrainingAgent => "Training",
        Work::Predicting => "Predicting",
        Work::ChoosingPrecision => "Choosing precision",
        Work::Asking => "Asking",
        Work::MakingPads => "Making pads",
    }
}
