//! A TCP relay on loopback. It gives a service one address across restarts, and lets a test watch or break traffic.

use std::{
    io::{Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard, Weak},
    thread,
};

use super::harness::eventually;

/// What one connection carried: to the service, and from it.
pub type Conversation = [Vec<u8>; 2];

#[derive(Default)]
struct State {
    target: Option<String>,
    sockets: Vec<TcpStream>,
    recording: bool,
    conversations: Vec<Conversation>,
    carried: u64,
    /// Once `carried` is past this, nothing more gets through.
    stall_at: Option<u64>,
    /// Whether what meets a stall waits there, and is not lost.
    holds: bool,
    /// The connection that next sends these bytes goes silent: neither end hears from the other again, not even its end.
    silence_at: Option<&'static [u8]>,
}

impl State {
    fn stalled(&self) -> bool {
        self.stall_at.is_some_and(|limit| self.carried > limit)
    }
}

pub struct Relay {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::downgrade(&relay.state);
        thread::spawn(move || listener.incoming().flatten().try_for_each(|caller| connect(&state, caller)));
        relay
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn point_at(&self, target: Option<&str>) {
        self.state().target = target.map(String::from);
    }

    pub fn record(&self) {
        self.state().recording = true;
    }

    pub fn conversations(&self) -> Vec<Conversation> {
        self.state().conversations.clone()
    }

    /// Lets about this many more bytes through, and swallows the rest until [`Relay::cut`].
    pub fn stall_after(&self, bytes: u64) {
        let mut state = self.state();
        state.stall_at = Some(state.carried + bytes);
    }

    /// The bytes so far, in both directions.
    pub fn carried(&self) -> u64 {
        self.state().carried
    }

    pub fn silence_at(&self, bytes: &'static [u8]) {
        self.state().silence_at = Some(bytes);
    }

    /// Does `start`, and lets the traffic through little by little until `is_far_enough`. Then it stalls.
    pub fn stall_when(&self, start: impl FnOnce(), mut is_far_enough: impl FnMut() -> bool) {
        const STEP: u64 = 50_000;
        self.state().holds = true;
        self.stall_after(STEP);
        start();
        eventually("the link is far enough", || {
            let (is_stalled, is_far_enough) = (self.stalled(), is_far_enough());
            if is_stalled && !is_far_enough {
                self.stall_after(STEP);
            }
            (is_stalled && is_far_enough).then_some(())
        });
        self.state().holds = false;
    }

    pub fn stalled(&self) -> bool {
        self.state().stalled()
    }

    /// Breaks every connection, and lets new ones through.
    pub fn cut(&self) {
        let mut state = self.state();
        state.sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        state.stall_at = None;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
        // The listening thread wakes, finds the state gone, and ends.
        self.state = Arc::default();
        TcpStream::connect(self.address).ok();
    }
}

fn connect(state: &Weak<Mutex<State>>, caller: TcpStream) -> Option<()> {
    let shared = state.upgrade()?;
    let mut state = shared.lock().unwrap();
    let Some(service) = state.target.as_ref().and_then(|target| TcpStream::connect(target).ok()) else {
        return Some(());
    };
    let index = state.conversations.len();
    state.conversations.push(Conversation::default());
    for (direction, (from, to)) in [(&caller, &service), (&service, &caller)].into_iter().enumerate() {
        from.set_nodelay(true).ok();
        let (mut from, mut to, shared) = (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                let mut state = shared.lock().unwrap();
                state.carried += length as u64;
                if state.recording {
                    state.conversations[index][direction].extend_from_slice(&buffer[..length]);
                }
                if state.silence_at.take_if(|bytes| memchr::memmem::find(&buffer[..length], bytes).is_some()).is_some()
                {
                    return;
                }
                while state.holds && state.stalled() {
                    drop(state);
                    thread::sleep(std::time::Duration::from_millis(5));
                    state = shared.lock().unwrap();
                }
                let stalled = state.stalled();
                drop(state);
                if !stalled && to.write_all(&buffer[..length]).is_err() {
                    break;
                }
            }
            to.shutdown(Shutdown::Write).ok();
        });
    }
    state.sockets.retain(|socket| socket.peer_addr().is_ok());
    state.sockets.extend([caller, service]);
    Some(())
}
