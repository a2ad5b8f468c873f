//! Errors and panics, turned into a return value and a message.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use elm::{Error, Result};
use safer_ffi::c_char;

thread_local! {
    static LAST: RefCell<String> = const { RefCell::new(String::new()) };
}

/// The result of `work`, or else `failed`.
pub(crate) fn guarded<T>(failed: T, work: impl FnOnce() -> Result<T>) -> T {
    let outcome = catch_unwind(AssertUnwindSafe(|| work().map_err(|cause| cause.to_string())));
    outcome.unwrap_or_else(|_| Err("the library has a fault; please report it".into())).unwrap_or_else(|reason| {
        // The message is gone already in a thread that is ending.
        _ = LAST.try_with(|last| last.replace(reason));
        failed
    })
}

pub(crate) fn given<T>(argument: Option<T>) -> Result<T> {
    argument.ok_or_else(|| Error::Invalid("an argument is NULL".into()))
}

pub(crate) fn copy_last(buffer: &mut [c_char]) -> usize {
    LAST.with_borrow(|last| {
        let fitting = &last[..last.floor_char_boundary(buffer.len().saturating_sub(1))];
        buffer.iter_mut().zip(fitting.bytes().chain([0])).for_each(|(place, byte)| *place = c_char(byte));
        last.len()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_failure_whose_message_is_cut_to_fit() {
        assert_eq!(guarded(-1, || panic!("a fault")), -1);
        let mut buffer = [c_char(9); 4];
        assert_eq!((copy_last(&mut buffer), copy_last(&mut [])), (41, 41));
        assert_eq!(buffer.map(|byte| byte.0), *b"the\0");
    }
}
