//! Carries the driver's connections to Postgres, from a port on loopback that only this process has the token for.
//!
//! sqlx takes no socket or verifier from its caller. On its own it would trust the public authorities beside those of
//! `sslrootcert`, and wait for ever on a connection that has gone silent.

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use protocol::Digest;
use socket2::{SockRef, Socket};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, any::AnyConnectOptions, error::DatabaseError};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_rustls::TlsConnector;

use super::{
    server::{Server, SslMode, escaped},
    tls,
    traffic::{Direction, Traffic},
};

/// After this long without a byte, Postgres is asked whether it is still working on the statement.
const QUIET: Duration = Duration::from_secs(2);
/// How long that question may take.
const INQUIRY: Duration = Duration::from_secs(5);
/// Lets an answer arrive that left just before the question.
const GRACE: Duration = Duration::from_secs(1);
const TOO_MANY_CONNECTIONS: &str = "53300";
const LONGEST_STARTUP: u32 = 10_000;
const PROTOCOL_3: u32 = 3 << 16;
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

struct Gateway {
    server: Server,
    port: u16,
    /// What the driver gives as its application's name.
    token: Digest,
    /// The same for the connections that ask about another, which nothing watches in turn.
    inquiry_token: Digest,
    /// Notified when a connection was given up.
    silence: Notify,
}

/// Opens a gateway for as long as the runtime lasts, and returns the driver's way into it.
pub async fn open(server: Server) -> anyhow::Result<AnyConnectOptions> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen on loopback")?;
    let [token, inquiry_token] = [(); 2].map(|()| Digest(protocol::random()));
    let port = listener.local_addr()?.port();
    let gateway = Arc::new(Gateway { server, port, token, inquiry_token, silence: Notify::new() });
    let options = gateway.options(token)?;
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((driver, _)) => drop(tokio::spawn(gateway.clone().serve(driver))),
                Err(_) => sleep(GRACE).await,
            }
        }
    });
    Ok(options)
}

impl Gateway {
    fn options(&self, token: Digest) -> sqlx::Result<AnyConnectOptions> {
        let (port, user, password) = (self.port, escaped(&self.server.user), escaped(&self.server.password));
        let url = format!(
            "postgres://127.0.0.1:{port}?hostaddr=127.0.0.1&sslmode=disable&user={user}&password={password}\
             &application_name={token}"
        );
        Ok(url.parse::<AnyConnectOptions>()?.disable_statement_logging())
    }

    async fn serve(self: Arc<Self>, mut driver: TcpStream) -> io::Result<()> {
        driver.set_nodelay(true)?;
        let startup = timeout(self.server.connect_timeout, read_startup(&mut driver)).await??;
        let hash = |text: &[u8]| Digest::of("gateway token", &[text]);
        let shows = |token: Digest| {
            let expected = hash(token.to_string().as_bytes());
            startup.split(|&byte| byte == 0).any(|field| hash(field) == expected)
        };
        let is_watched = shows(self.token);
        if !is_watched && !shows(self.inquiry_token) {
            return Ok(());
        }
        let dialled = timeout(self.server.connect_timeout, self.dial()).await;
        let (mut postgres, socket) = match dialled.unwrap_or_else(|_| Err(anyhow!("no answer"))) {
            Ok(dialled) => dialled,
            Err(cause) => {
                let Server { host, port, .. } = &self.server;
                return driver.write_all(&refusal(&format!("{host}, port {port}: {cause:#}"))).await;
            }
        };
        let label = format!("{:.16}", Digest(protocol::random()));
        postgres.write_all(&self.startup(&label)).await?;
        postgres.flush().await?;

        let traffic = Watched::default();
        let ((from_driver, to_driver), (from_postgres, to_postgres)) = (driver.split(), tokio::io::split(postgres));
        let sending = async {
            traffic.carry(Direction::ToServer, from_driver, to_postgres).await.ok();
            // The driver has stopped waiting, but a silent session may still hold the write lock.
            while is_watched && traffic.get().is_waiting() {
                sleep(GRACE).await;
            }
        };
        let closing_if_suspect = async {
            // Whatever silenced one connection has most likely silenced the idle ones too.
            while {
                self.silence.notified().await;
                !traffic.get().is_idle()
            } {}
        };
        tokio::select! {
            () = sending => {}
            _ = traffic.carry(Direction::FromServer, from_postgres, to_driver) => {}
            () = closing_if_suspect => {}
            () = self.give_up_on_silence(&label, &traffic), if is_watched => {
                self.silence.notify_waiters();
                // Resets the connection, so that what it has yet to deliver never arrives.
                socket.map_or(Ok(()), |socket| socket.set_linger(Some(Duration::ZERO)))?;
            }
        }
        Ok(())
    }

    /// Returns the stream, and its socket if that is TCP.
    async fn dial(&self) -> anyhow::Result<(Box<dyn Stream>, Option<Socket>)> {
        let Server { host, host_address, port, ssl_mode, .. } = &self.server;
        let address = host_address.as_ref().unwrap_or(host);
        #[cfg(unix)]
        if address.starts_with('/') {
            return Ok((Box::new(tokio::net::UnixStream::connect(format!("{address}/.s.PGSQL.{port}")).await?), None));
        }
        let mut stream = TcpStream::connect((&**address, *port)).await?;
        stream.set_nodelay(true)?;
        let socket = Some(SockRef::from(&stream).try_clone()?);
        if *ssl_mode == SslMode::Disable {
            return Ok((Box::new(stream), socket));
        }
        stream.write_all(&SSL_REQUEST).await?;
        match stream.read_u8().await? {
            b'S' => {}
            answer => {
                ensure!(answer == b'N', "it does not answer like Postgres, or takes no more connections");
                ensure!(*ssl_mode < SslMode::Require, "it offers no TLS, which sslmode demands. Set ssl = on there");
                return Ok((Box::new(stream), socket));
            }
        }
        let connector = TlsConnector::from(Arc::new(tls::configure(&self.server)?));
        let secured = connector.connect(host.clone().try_into()?, stream).await;
        Ok((Box::new(secured.map_err(|cause| anyhow!(tls::explain(&cause, host)))?), socket))
    }

    /// In place of the driver's, which has the token, and a setting that PgBouncer refuses.
    fn startup(&self, label: &str) -> Vec<u8> {
        let Server { user, database, options, application_name, .. } = &self.server;
        // Postgres cuts the name at 63 bytes, so the label, by which the session is found, comes early.
        let name = format!("{label} {application_name}");
        let settings =
            [("user", &**user), ("database", database), ("client_encoding", "UTF8"), ("application_name", &name)];
        let settings = settings.into_iter().chain(options.as_deref().map(|options| ("options", options)));
        let text: String = settings.map(|(key, value)| format!("{key}\0{value}\0")).collect();
        with_length(&[&PROTOCOL_3.to_be_bytes(), text.as_bytes(), b"\0"].concat())
    }

    /// Returns once an answer is overdue that Postgres is not working on. A slow statement may take its time.
    async fn give_up_on_silence(&self, label: &str, traffic: &Watched) {
        let session = format!("FROM pg_stat_activity WHERE application_name LIKE '{label} %'");
        loop {
            let before = traffic.get().bytes;
            let is_stuck = || Some(traffic.get()).is_some_and(|now| now.is_waiting() && now.bytes == before);
            sleep(QUIET).await;
            if !is_stuck() {
                continue;
            }
            let answer =
                self.inquire(format!("SELECT 1 {session} AND wait_event_type IS DISTINCT FROM 'Client'")).await;
            sleep(GRACE).await;
            if matches!(answer, Answer::NoRow | Answer::Unreachable) && is_stuck() {
                let reachable = answer == Answer::NoRow;
                tracing::error!(reachable, "a connection to Postgres has gone silent, and is given up");
                if reachable {
                    // Frees the write lock, and makes sure that a commit which is held up on the way comes too late.
                    self.inquire(format!("SELECT pg_terminate_backend(pid) {session}")).await;
                }
                return;
            }
        }
    }

    /// Runs `query` on a new connection.
    async fn inquire(&self, query: String) -> Answer {
        let mut was_let_in = false;
        let asked = async {
            let mut connection = self.options(self.inquiry_token)?.connect().await?;
            was_let_in = true;
            let rows = connection.fetch_all(AssertSqlSafe(query)).await?;
            connection.close().await.map(|()| !rows.is_empty())
        };
        match timeout(INQUIRY, asked).await {
            Ok(Ok(true)) => Answer::Row,
            Ok(Ok(false)) => Answer::NoRow,
            Ok(Err(sqlx::Error::Database(refusal))) if says_full(&*refusal) => Answer::Full,
            // PgBouncer lets a client in, and has its query wait until the pool has room.
            Err(_) if was_let_in => Answer::Full,
            Ok(Err(_)) | Err(_) => Answer::Unreachable,
        }
    }
}

/// How an inquiry ended.
#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Row,
    NoRow,
    /// The server is there, and has no connection to spare.
    Full,
    Unreachable,
}

/// PgBouncer has one code for all its refusals, so the name of its setting tells them apart.
fn says_full(refusal: &dyn DatabaseError) -> bool {
    refusal.code().is_some_and(|code| code == TOO_MANY_CONNECTIONS)
        || ["max_client_conn", "query_wait_timeout"].iter().any(|setting| refusal.message().contains(setting))
}

/// A connection's traffic, shared by its two directions and its watch.
#[derive(Default)]
struct Watched(Mutex<Traffic>);

impl Watched {
    fn get(&self) -> MutexGuard<'_, Traffic> {
        self.0.lock().expect("no holder of this lock panics")
    }

    async fn carry(
        &self,
        direction: Direction,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from.read(&mut buffer).await? {
            self.get().note(direction, &buffer[..length]);
            to.write_all(&buffer[..length]).await?;
            to.flush().await?;
        }
        Ok(())
    }
}

async fn read_startup(driver: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut startup = vec![0; driver.read_u32().await?.clamp(4, LONGEST_STARTUP) as usize - 4];
    driver.read_exact(&mut startup).await.map(|_| startup)
}

fn with_length(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

/// Tells the driver why it gets no connection, as Postgres would.
fn refusal(cause: &str) -> Vec<u8> {
    [b"E", &with_length(format!("SFATAL\0VFATAL\0C08001\0M{cause}\0\0").as_bytes())[..]].concat()
}
