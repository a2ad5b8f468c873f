//! Follows the messages of one connection just far enough to know whether Postgres owes an answer.

/// A message's type and its length, which counts itself but not the type.
const HEAD_BYTES: usize = 5;

#[derive(Clone, Copy)]
pub enum Direction {
    ToServer,
    FromServer,
}

/// Finds the ends of messages in a stream.
#[derive(Default)]
struct Messages {
    head: Vec<u8>,
    body_left: usize,
}

impl Messages {
    /// Calls `ended` with the type and the last byte of each message that ends in `bytes`.
    fn scan(&mut self, mut bytes: &[u8], mut ended: impl FnMut(u8, u8)) {
        while let Some(&first) = bytes.first() {
            let mut taken = 1;
            if self.head.len() < HEAD_BYTES {
                self.head.push(first);
                if let [_, a, b, c, d] = self.head[..] {
                    self.body_left = (u32::from_be_bytes([a, b, c, d]) as usize).saturating_sub(HEAD_BYTES - 1);
                }
            } else {
                taken = self.body_left.min(bytes.len());
                self.body_left -= taken;
            }
            if self.head.len() == HEAD_BYTES && self.body_left == 0 {
                ended(self.head[0], bytes[taken - 1]);
                self.head.clear();
            }
            bytes = &bytes[taken..];
        }
    }
}

/// What a connection has carried since its startup message.
#[derive(Default)]
pub struct Traffic {
    /// In both directions.
    pub bytes: u64,
    sent: Messages,
    received: Messages,
    /// Each Query and each Sync is answered by one ReadyForQuery.
    unanswered: usize,
    /// Whether a statement has begun to be sent, and its Sync has not.
    is_unsynced: bool,
    is_outside_transaction: bool,
}

impl Traffic {
    pub fn note(&mut self, direction: Direction, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        match direction {
            Direction::ToServer => self.sent.scan(bytes, |kind, _| {
                self.unanswered += usize::from(matches!(kind, b'Q' | b'S'));
                // A password and the farewell belong to no statement.
                self.is_unsynced = !matches!(kind, b'Q' | b'S' | b'p' | b'X');
            }),
            Direction::FromServer => self.received.scan(bytes, |kind, status| {
                if kind == b'Z' {
                    self.unanswered = self.unanswered.saturating_sub(1);
                    self.is_outside_transaction = status == b'I';
                }
            }),
        }
    }

    /// Whether a statement is on its way or unanswered.
    pub fn is_waiting(&self) -> bool {
        self.unanswered > 0 || self.is_unsynced || !self.sent.head.is_empty()
    }

    /// Whether closing the connection would lose nothing.
    pub fn is_idle(&self) -> bool {
        self.is_outside_transaction && !self.is_waiting()
    }
}

#[cfg(test)]
mod tests {
    use super::{Direction::*, *};

    #[test]
    fn an_answer_is_owed_however_the_bytes_are_cut() {
        let exchange: [(_, &[u8], _); 8] = [
            (ToServer, b"p\0\0\0\x06S\0", (false, false)),
            (FromServer, b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I", (false, true)),
            (ToServer, b"Q\0\0\0\x0aBEGIN\0B\0\0\0\x09S\0\0\0\x04", (true, false)),
            (FromServer, b"Z\0\0\0\x05T", (true, false)),
            (ToServer, b"S\0\0\0\x04", (true, false)),
            (FromServer, b"D\0\0\0\x0aZ\0\0\0\x05I", (true, false)),
            (FromServer, b"Z\0\0\0\x05T", (false, false)),
            (ToServer, b"B\0\0\x01\0 and so on", (true, false)),
        ];
        for piece in 1..20 {
            let mut traffic = Traffic::default();
            for (direction, bytes, expected) in exchange {
                bytes.chunks(piece).for_each(|bytes| traffic.note(direction, bytes));
                assert_eq!((traffic.is_waiting(), traffic.is_idle()), expected, "{bytes:?} in pieces of {piece}");
            }
        }
    }
}
