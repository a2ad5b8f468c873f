//! Split agents for programs in C. `include/blindprop.h` is generated from this file, comments included.
//!
//! `safer-ffi` writes the boundary, so the code here has no pointer to trust. Every function takes a null pointer as
//! an error, and none unwinds into its caller.

mod failure;
mod handle;
mod relayed;

use std::path::Path;

use safer_ffi::{c_char, prelude::*};

use crate::failure::{given, guarded};
pub use crate::handle::BlindpropDevice;

/// What has become of a row.
#[derive_ReprC]
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlindpropStatus {
    /// Nothing was decided, and `blindprop_last_error` says why.
    Failed = -1,
    /// It was decided with the cloud's help.
    Decided = 0,
    /// It was decided without the cloud, and the decision is the same.
    DecidedLocally = 1,
    /// Every value is NaN, so there is no decision.
    NoReading = 2,
    /// Send `blindprop_request`, and give the response to `blindprop_read_answer`.
    SendRequest = 3,
}

/// An HTTP POST for the caller's own transport. It is valid until the next call that changes the device.
#[derive_ReprC]
#[repr(C)]
#[derive(Default)]
pub struct BlindpropRequest<'a> {
    /// Where to send it, or NULL if there is no request to send.
    pub url: Option<char_p::Ref<'a>>,
    /// The value of its `Authorization` header, which lasts two minutes.
    pub authorization: Option<char_p::Ref<'a>>,
    /// Its body, of type `application/octet-stream`.
    pub body: Option<c_slice::Ref<'a, u8>>,
}

/// Loads an agent, whose pads are in the file of its name plus ".pads". Returns NULL on failure.
///
/// Without a `credential` it takes the file of the agent's name plus ".credential". If there is none, only
/// `blindprop_classify_locally` works. One thread at a time may use a device, and no child of `fork` its parent's.
#[ffi_export]
pub fn blindprop_open(
    agent: Option<char_p::Ref<'_>>,
    credential: Option<char_p::Ref<'_>>,
) -> Option<repr_c::Box<BlindpropDevice>> {
    guarded(None, || {
        let credential = credential.map(text).transpose()?.map(Path::new);
        Ok(Some(Box::new(BlindpropDevice::open(Path::new(text(given(agent)?)?), credential)?).into()))
    })
}

/// Closes the connection, and wipes and frees the device. It takes NULL too.
#[ffi_export]
pub fn blindprop_close(device: Option<repr_c::Box<BlindpropDevice>>) {
    guarded((), || {
        drop(device);
        Ok(())
    });
}

/// Copies as much as fits of the reason for this thread's last failure, with a closing NUL. Returns its whole length.
#[ffi_export]
pub fn blindprop_last_error(buffer: Option<c_slice::Mut<'_, c_char>>) -> usize {
    guarded(0, || Ok(failure::copy_last(buffer.map_or(&mut [], |buffer| buffer.as_slice()))))
}

/// The number of values in a row.
#[ffi_export]
pub fn blindprop_input_count(device: Option<&BlindpropDevice>) -> usize {
    guarded(0, || Ok(given(device)?.inputs.len()))
}

/// The name of an input, in UTF-8, or NULL past the last.
#[ffi_export]
pub fn blindprop_input_name<'a>(device: Option<&'a BlindpropDevice>, input: usize) -> Option<char_p::Ref<'a>> {
    guarded(None, || Ok(given(device)?.inputs.get(input).map(|name| name.as_ref())))
}

/// The value that stands for a category of this input, as `blindprop elm show` spells it. It is NaN for any other text.
#[ffi_export]
pub fn blindprop_category(device: Option<&BlindpropDevice>, input: usize, name: Option<char_p::Ref<'_>>) -> f64 {
    guarded(f64::NAN, || Ok(given(device)?.category(input, text(given(name)?)?).map_or(f64::NAN, |index| index as f64)))
}

/// The name of a class, in UTF-8, or NULL past the last.
#[ffi_export]
pub fn blindprop_class_name<'a>(device: Option<&'a BlindpropDevice>, index: usize) -> Option<char_p::Ref<'a>> {
    guarded(None, || Ok(given(device)?.classes.get(index).map(|name| name.as_ref())))
}

/// Classifies a row over the library's own connection, which stays open. While the cloud is away it computes here.
///
/// A row has a value for each input: a number, a date as days since 1970, a `blindprop_category`, or NaN if empty.
#[ffi_export]
pub fn blindprop_classify(device: Option<&mut BlindpropDevice>, row: Option<c_slice::Ref<'_, f64>>) -> BlindpropStatus {
    guarded(BlindpropStatus::Failed, || given(device)?.reset().classify(&given(row)?))
}

/// Classifies a row, and sends nothing.
#[ffi_export]
pub fn blindprop_classify_locally(
    device: Option<&mut BlindpropDevice>,
    row: Option<c_slice::Ref<'_, f64>>,
) -> BlindpropStatus {
    guarded(BlindpropStatus::Failed, || given(device)?.reset().classify_locally(&given(row)?))
}

/// Starts on a row for the caller's own transport, in place of any row under way. It takes one request, or two when
/// pads must be claimed first.
#[ffi_export]
pub fn blindprop_make_query(
    device: Option<&mut BlindpropDevice>,
    row: Option<c_slice::Ref<'_, f64>>,
) -> BlindpropStatus {
    guarded(BlindpropStatus::Failed, || given(device)?.reset().make_query(&given(row)?))
}

/// The request to send after `BLINDPROP_STATUS_SEND_REQUEST`.
#[ffi_export]
pub fn blindprop_request<'a>(device: Option<&'a BlindpropDevice>) -> BlindpropRequest<'a> {
    guarded(BlindpropRequest::default(), || given(device)?.request())
}

/// Takes the HTTP status and the body of the response. A status of 0 means that none came, and the row is decided here.
#[ffi_export]
pub fn blindprop_read_answer(
    device: Option<&mut BlindpropDevice>,
    status: u16,
    body: Option<c_slice::Ref<'_, u8>>,
) -> BlindpropStatus {
    guarded(BlindpropStatus::Failed, || given(device)?.read_answer(status, body.map_or(&[], |body| body.as_slice())))
}

/// The index of the class that the last row was given, or -1 if it got no decision.
#[ffi_export]
pub fn blindprop_class(device: Option<&BlindpropDevice>) -> i32 {
    guarded(-1, || Ok(given(device)?.decision.as_ref().map_or(-1, |decision| decision.class as i32)))
}

/// The last row's score for a class: about 1 if it is of that class and about 0 if not, or NaN without a decision.
#[ffi_export]
pub fn blindprop_score(device: Option<&BlindpropDevice>, index: usize) -> f32 {
    guarded(f32::NAN, || {
        Ok(given(device)?.decision.iter().find_map(|own| own.scores.get(index).copied()).unwrap_or(f32::NAN))
    })
}

fn text(text: char_p::Ref<'_>) -> elm::Result<&str> {
    str::from_utf8(text.to_bytes()).map_err(|_| elm::Error::Invalid("a text is not UTF-8".into()))
}

#[cfg(all(test, feature = "header"))]
mod tests {
    /// With `BLINDPROP_WRITE_HEADER` set, this writes the header first.
    #[test]
    fn the_header_is_the_one_that_this_file_generates() {
        let (path, mut header) = (concat!(env!("CARGO_MANIFEST_DIR"), "/include/blindprop.h"), Vec::new());
        let banner =
            "/* Blindprop's split agents. This file is generated from device/src/lib.rs; see docs/devices.md. */";
        let builder = safer_ffi::headers::builder().with_guard("BLINDPROP_H").with_banner(banner);
        builder.to_writer(&mut header).generate().unwrap();
        if std::env::var_os("BLINDPROP_WRITE_HEADER").is_some() {
            std::fs::write(path, &header).unwrap();
        }
        assert!(std::fs::read(path).unwrap() == header, "run this test with BLINDPROP_WRITE_HEADER=1");
    }
}
