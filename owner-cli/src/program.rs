//! Starting a program alike on every system.

use std::{ffi::OsString, process::ExitCode, thread};

/// As on Linux. Windows gives the main thread an eighth of this.
const STACK_BYTES: usize = 8 << 20;
const PANICKED: u8 = 101;

/// Runs `program` on the command line, and prints its error, if any.
pub fn run(program: fn(Vec<OsString>) -> anyhow::Result<()>) -> ExitCode {
    // The shells of Windows leave `*.csv` for the program to expand.
    #[cfg(windows)]
    let arguments = wild::args_os().collect();
    #[cfg(not(windows))]
    let arguments = std::env::args_os().collect();
    if cfg!(not(windows)) {
        return crate::ui::exit(program(arguments));
    }
    match thread::Builder::new().stack_size(STACK_BYTES).spawn(move || program(arguments)) {
        Ok(running) => running.join().map_or(PANICKED.into(), crate::ui::exit),
        Err(cause) => crate::ui::exit(Err(cause.into())),
    }
}
