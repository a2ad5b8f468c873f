//! Blindprop's own transport: one WebSocket, or a request for each call where that is not to be had.

use std::{
    io::ErrorKind,
    iter,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use protocol::{Kind, Remote, Socket, service::Role};

use crate::{
    calls::{CALLS_PATH, Cloud},
    error::Result,
};

/// How long requests serve, where only they have got through, before a WebSocket is tried again.
const WITHOUT_SOCKET: Duration = Duration::from_secs(600);

/// A connection to the cloud. It opens at the first call, and again after it has broken.
pub struct Connection {
    remote: Remote,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    socket: Option<Socket>,
    requests_since: Option<Instant>,
}

impl Connection {
    /// Calls the cloud as the identity of `remote`.
    pub fn new(remote: Remote) -> Self {
        Self { remote, state: Mutex::default() }
    }

    /// The cloud's address, and the caller's tokens for it.
    pub fn remote(&self) -> &Remote {
        &self.remote
    }
}

impl Cloud for Connection {
    fn call(&self, message: &[u8]) -> Result<Vec<u8>> {
        let State { socket, requests_since } = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        requests_since.take_if(|since| since.elapsed() > WITHOUT_SOCKET);
        // An open socket may have been closed while it was idle, so a new one is tried after it.
        let fresh = iter::once_with(|| Socket::open(&self.remote, CALLS_PATH)).take(requests_since.is_none().into());
        let service = Role::Cloud;
        for opened in socket.take().map(Ok).into_iter().chain(fresh) {
            match opened.and_then(|mut opened| Ok((opened.exchange(message)?, opened))) {
                // An owner may have rotated its key since the socket was opened.
                Ok((Err(problem), _)) if problem.kind == Kind::Unauthenticated => {}
                Ok((reply, opened)) => {
                    *socket = Some(opened);
                    return Ok(reply.map_err(|problem| protocol::Error::Refused { service, problem })?);
                }
                // Another attempt would hold the caller up as long again.
                Err(cause) if cause.kind() == ErrorKind::TimedOut => {
                    let (url, cause) = (self.remote.address().url().into(), cause.to_string());
                    return Err(protocol::Error::Unreachable { service, url, cause }.into());
                }
                Err(_) => {}
            }
        }
        let reply = self.remote.call_bytes("POST", CALLS_PATH, message)?;
        requests_since.get_or_insert_with(Instant::now);
        Ok(reply)
    }
}
