//! Ctrl-C for work that shares its process with others, as in Python, and so cannot stop by ending it.
//!
//! Long loops, and requests to the services, pass a [`checkpoint`]. Once the work is interrupted, the next one unwinds
//! its thread. In a program of its own nothing is ever interrupted in this way.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

thread_local! {
    static CURRENT: RefCell<Option<Interrupt>> = const { RefCell::new(None) };
}

/// The means to stop some work from another thread.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

struct Unwinding;

impl Interrupt {
    /// Runs `work` on this thread. Gives `None` if it was stopped.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let outer = CURRENT.replace(Some(self.clone()));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        CURRENT.set(outer);
        match outcome {
            Err(cause) if !cause.is::<Unwinding>() => resume_unwind(cause),
            outcome => outcome.ok(),
        }
    }

    /// Has the work stop at its next checkpoint.
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Does not return if this thread's work has been interrupted.
pub fn checkpoint() {
    let is_raised = CURRENT.with_borrow(|current| current.as_ref().is_some_and(|own| own.0.load(Ordering::Relaxed)));
    if is_raised && !std::thread::panicking() {
        resume_unwind(Box::new(Unwinding));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_stops_at_the_checkpoint_after_the_interrupt() {
        let (interrupt, mut steps) = (Interrupt::default(), 0);
        let outcome = interrupt.run(|| {
            for step in 1..10 {
                checkpoint();
                steps = step;
                if step == 3 {
                    interrupt.raise();
                }
            }
        });
        assert_eq!((outcome, steps), (None, 3));
        assert_eq!(Interrupt::default().run(checkpoint), Some(()));
    }
}
