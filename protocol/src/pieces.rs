//! A large request travels in pieces, since proxies refuse bodies over 1 MiB by default.
//!
//! All pieces but the last are sent ahead, wrapped under a key that is drawn for this one request. The request itself
//! has the last piece as its body, and the key in a header. The service never stores the key, so what its database
//! and backups hold of a request is noise.

use std::str::FromStr;

use zeroize::Zeroizing;

use crate::{
    envelope::EnvelopeKey,
    ids::{Blob, Digest, random},
    limits::PIECE_BYTES,
    problem::{Kind, Problem},
};

/// The header of a request whose body starts with pieces that were sent ahead: their number, a space, and their key.
pub const HEADER: &str = "blindprop-pieces";

/// The pieces that go ahead of one request.
pub struct Pieces {
    /// How many there are.
    pub count: usize,
    key: Zeroizing<[u8; 32]>,
}

impl Pieces {
    /// Cuts a body into the pieces to send ahead, if it needs any, and the last one.
    pub(crate) fn split(body: &[u8]) -> (Option<Self>, &[u8]) {
        let count = body.len().saturating_sub(1) / PIECE_BYTES;
        ((count > 0).then(|| Self { count, key: Zeroizing::new(random()) }), &body[count * PIECE_BYTES..])
    }

    /// The name under which the service stores them.
    pub fn request(&self) -> Digest {
        Digest::of("request in pieces", &[&*self.key])
    }

    pub(crate) fn header(&self) -> String {
        format!("{} {}", self.count, Blob(self.key.to_vec()))
    }

    pub(crate) fn wrap(&self, position: usize, body: &[u8]) -> Result<Vec<u8>, Problem> {
        Ok(EnvelopeKey::new(&*self.key)?.wrap(&place(position), &body[position * PIECE_BYTES..][..PIECE_BYTES]))
    }

    /// The piece that belongs at `position`.
    pub fn open(&self, position: usize, envelope: &[u8]) -> Result<Zeroizing<Vec<u8>>, Problem> {
        EnvelopeKey::new(&*self.key)?.open(&place(position), envelope)
    }
}

fn place(position: usize) -> Digest {
    Digest::of("piece of a request", &[&(position as u64).to_le_bytes()])
}

impl FromStr for Pieces {
    type Err = Problem;

    fn from_str(header: &str) -> Result<Self, Problem> {
        let parse = || {
            let (count, key) = header.split_once(' ')?;
            let key = Zeroizing::new(key.parse::<Blob>().ok()?.0);
            Some(Self { count: count.parse().ok()?, key: Zeroizing::new(key[..].try_into().ok()?) })
        };
        parse().ok_or_else(|| Kind::Malformed.because(format!("the header {HEADER} is a number and a key")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_cut_only_past_the_size_of_a_piece_and_opens_only_in_order() {
        let body = Vec::from_iter((0..=PIECE_BYTES).map(|at| (at % 251) as u8));
        for length in [0, 1, PIECE_BYTES] {
            assert!(matches!(Pieces::split(&body[..length]), (None, last) if last.len() == length));
        }
        let (Some(sent), last) = Pieces::split(&body) else { panic!("the body is not cut") };
        let (envelope, received) = (sent.wrap(0, &body).unwrap(), sent.header().parse::<Pieces>().unwrap());
        assert!(envelope.len() < 1 << 20 && (received.count, received.request()) == (1, sent.request()));
        assert_eq!([&received.open(0, &envelope).unwrap()[..], last].concat(), body);
        assert!(received.open(1, &envelope).is_err() && "1 AAAA".parse::<Pieces>().is_err());
    }
}
