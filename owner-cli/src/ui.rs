//! Results on standard output; progress and notes on standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use backprop::Progress;
use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use owner::review::stage;
use serde::Serialize;
use table::user_text;

use crate::host::{self, Activity, Told};

const TICK: Duration = Duration::from_millis(120);
/// Without a terminal, progress is a line this often.
const LOG_EVERY: Duration = Duration::from_secs(10);

/// How a command talks to its user.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ui {
    /// Results are JSON.
    pub json: bool,
    /// Progress and notes are not shown. Warnings still are.
    pub quiet: bool,
}

impl Ui {
    /// Prints a command's result: `value` as JSON, or else `text`.
    pub fn result(self, value: &impl Serialize, text: impl Display) -> Result<()> {
        host::tell(|| Told::Text(printable(&text)));
        let line = if self.json { user_text::json(&serde_json::to_string(value)?) } else { printable(text) };
        Ok(writeln!(stdout(), "{line}")?)
    }

    /// Tells of a step or a decision.
    pub fn note(self, text: impl Display) {
        if !self.quiet && !host::tell(|| Told::Note(printable(&text))) {
            let _ = writeln!(io::stderr(), "{}", printable(text));
        }
    }

    /// Tells of something that may make the result wrong.
    pub fn warn(self, text: impl Display) {
        if !host::tell(|| Told::Warning(printable(&text))) {
            let _ = writeln!(io::stderr(), "warning: {}", printable(text));
        }
    }

    /// Shows a spinner during work of unknown length.
    pub fn while_busy<T>(self, doing: &'static str, work: impl FnOnce() -> T) -> T {
        let _spinner = self.spinner(doing);
        work()
    }

    /// A spinner that shows until it is dropped.
    pub(crate) fn spinner(self, doing: &'static str) -> ProgressBar {
        self.tell_host(doing, None, "");
        self.bar("{spinner} {msg} ({elapsed})").with_message(doing)
    }

    /// Returns whether a host shows the progress.
    fn tell_host(self, doing: &str, share: Option<f64>, left: &str) -> bool {
        let activity = || Activity { doing: printable(doing), share, left: left.into() };
        !self.quiet && host::tell(|| Told::Progress(Some(activity())))
    }

    fn bar(self, template: &str) -> ProgressBar {
        let target =
            if self.quiet || host::is_attached() { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let style = ProgressStyle::with_template(template).expect("the templates are constants");
        // The fonts of the classic Windows console have neither half lines nor Braille.
        let style = if cfg!(windows) {
            style.progress_chars("=>-").tick_chars("|/-\\ ")
        } else {
            style.progress_chars("━╸─")
        };
        let bar = ProgressBar::with_draw_target(None, target).with_style(style).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        bar
    }
}

/// A progress bar with the time left, or in a log an occasional line.
pub struct Meter {
    ui: Ui,
    bar: ProgressBar,
    /// When the first figure came, and the share that was done by then.
    start: Option<(Instant, f64)>,
    logged: Instant,
}

impl Meter {
    /// Shows the bar, which goes when this is dropped.
    pub fn new(ui: Ui) -> Self {
        let bar = ui.bar("{spinner} {prefix:20} {bar:30.cyan/dim} {percent:>3}% {msg}");
        Self { ui, bar, start: None, logged: Instant::now() }
    }

    /// Moves the bar.
    pub fn set(&mut self, doing: &str, done: u64, total: u64) {
        let share = done as f64 / total.max(1) as f64;
        let (since, share_then) = *self.start.get_or_insert_with(|| (Instant::now(), share));
        let seconds = since.elapsed().as_secs_f64() * (1.0 - share) / (share - share_then);
        let left = Duration::try_from_secs_f64(seconds).map(|left| format!("{} left", HumanDuration(left)));
        let left = left.unwrap_or_default();
        if self.ui.tell_host(doing, Some(share), &left) {
            return;
        }
        if !io::stderr().is_terminal() && self.logged.elapsed() > LOG_EVERY {
            self.logged = Instant::now();
            self.ui.note(format!("{doing}: {:.0}%, {left}", 100.0 * share).trim_end_matches([',', ' ']));
        }
        self.bar.set_length(total.max(1));
        self.bar.set_position(done);
        self.bar.set_prefix(printable(doing));
        self.bar.set_message(left);
    }

    /// Tells of something, above the bar.
    pub fn note(&self, text: impl Display) {
        self.bar.suspend(|| self.ui.note(text));
    }

    /// Moves the bar to a job's progress.
    pub fn training(&mut self, progress: Progress) {
        self.set(&stage(progress), progress.done, progress.total);
    }
}

/// Asks, and fails unless the answer is yes.
pub(crate) fn confirm(question: impl Display) -> Result<()> {
    confirm_or("pass --yes", question)
}

/// Like [`confirm`], where a script needs another `remedy`.
pub(crate) fn confirm_or(remedy: impl Display, question: impl Display) -> Result<()> {
    let (question, (reply, replied)) = (printable(question), std::sync::mpsc::channel());
    let is_yes = match host::tell(|| Told::Question(question.clone(), reply)) {
        true => replied.recv().unwrap_or(false),
        false => ask(&question)?,
    };
    anyhow::ensure!(is_yes, "nothing was done; answer y, or {remedy}");
    Ok(())
}

fn ask(question: &str) -> io::Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !io::stdin().is_terminal() {
        writeln!(io::stderr())?;
    }
    Ok(is_yes(&answer))
}

/// Whether the answer to a question means yes.
pub fn is_yes(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Where results go. Unlike [`io::stdout`], it leads to a command's [host] if it has one.
pub(crate) fn stdout() -> impl Write {
    host::Output
}

/// Ends a program: prints its error, if any, as one message.
pub fn exit(result: Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has closed the pipe because it has seen enough.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", printable(crate::remedy::explain(&error)));
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let cause =
        if let Some(owner::Error::Io(cause)) = error.downcast_ref() { Some(cause) } else { error.downcast_ref() };
    cause.is_some_and(|cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Replaces hidden characters, with which text from a file or a server could control the terminal.
fn printable(text: impl Display) -> String {
    user_text::lines(&text.to_string())
}

/// "1 row", "2 rows".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Rows in aligned columns under a header.
pub(crate) fn grid<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = [header.map(str::to_uppercase)].into_iter().chain(rows).collect();
    aligned(&Vec::from_iter(rows.iter().map(|row| &row[..])))
}

/// Rows of equal length in aligned columns.
pub(crate) fn aligned(rows: &[&[String]]) -> String {
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, |row| row.len())).map(width).collect();
    let line = |row: &&[String]| {
        let padded: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("  {:width$}", user_text::line(cell))).collect();
        padded.trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
