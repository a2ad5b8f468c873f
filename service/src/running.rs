//! A service that is listening, and its orderly end.

use std::{
    fs::File,
    net::{Ipv4Addr, TcpListener},
    sync::Arc,
    time::Duration,
};

use actix_web::{
    App, HttpServer,
    dev::ServerHandle,
    middleware::from_fn,
    web::{Data, ServiceConfig},
};
use anyhow::{Context, anyhow};
use protocol::{Address, Fingerprint};
use tokio::task::JoinHandle;

use crate::{api::Api, config::Listener, http, pieces, runtime::ServiceRuntime, slow_clients, tls};

/// How long requests and jobs get to wind down.
const GRACE: Duration = Duration::from_secs(10);

/// A service that answers requests until this is dropped.
pub struct Running {
    address: Address,
    server: ServerHandle,
    tasks: Vec<JoinHandle<()>>,
    runtime: ServiceRuntime,
    _exclusive: Option<File>,
}

impl Running {
    /// Serves `apis`, and the pages and state that `configure` adds.
    ///
    /// It is not generic, so that the HTTP server is compiled once for both services.
    pub fn start(
        runtime: ServiceRuntime,
        listener: &Listener,
        apis: &'static [Api],
        configure: Arc<dyn Fn(&mut ServiceConfig) + Send + Sync>,
    ) -> anyhow::Result<Self> {
        let (context, folder) = (runtime.context.clone(), &runtime.storage.state_dir);
        let exclusive = context.database.is_embedded().then(|| File::create(folder.join("lock"))).transpose()?;
        if let Some(file) = &exclusive {
            file.try_lock().map_err(|_| anyhow!("another process is serving {}. Stop it first", folder.display()))?;
        }
        let tls = tls::configure(listener, folder)?;
        let socket =
            TcpListener::bind(listener.listen).with_context(|| format!("cannot listen on {}", listener.listen))?;
        slow_clients::require_reading(&socket)?;
        let mut bound = socket.local_addr()?;
        if bound.ip().is_unspecified() {
            bound.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let address = match &tls {
            Some(tls) => Address::new(format!("https://{bound}"), tls.self_signed.clone())?,
            None => Address::new(format!("http://{bound}"), None)?,
        };
        tracing::info!(url = address.url(), key = %context.fingerprint(), "the {} is listening", context.role);

        let document = Data::new(http::document(context.role, apis));
        let readiness = Data::new(crate::readiness::Readiness::default());
        let application = move || {
            let shared =
                App::new().app_data(Data::from(context.clone())).app_data(document.clone()).app_data(readiness.clone());
            apis.iter()
                .fold(shared, |app, api| app.configure(api.configure))
                .configure(&*configure)
                .configure(http::configure)
                .wrap(from_fn(pieces::assemble))
                .wrap(from_fn(slow_clients::require_sending))
                .wrap(http::headers())
                .wrap(from_fn(http::observe))
        };
        let workers = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8));
        let server = HttpServer::new(application)
            .workers(workers)
            .tcp_nodelay(true)
            .client_request_timeout(Duration::from_secs(30))
            .tls_handshake_timeout(Duration::from_secs(15))
            .disable_signals()
            .shutdown_timeout(GRACE.as_secs());
        let server = match tls {
            Some(tls) => server.listen_rustls_0_23(socket, tls.config)?,
            None => server.listen(socket)?,
        };
        let server = server.run();
        let handle = server.handle();
        runtime.handle.spawn(server);
        runtime.handle.spawn(runtime.context.database.clone().retry_scrubs());
        let expiring = pieces::expire(runtime.context.clone());
        Ok(Self { address, server: handle, tasks: Vec::new(), runtime, _exclusive: exclusive }.with_task(expiring))
    }

    /// Runs `task` beside the routes. It must end soon after [`ServiceContext::stopped`](crate::ServiceContext::stopped) resolves.
    pub fn with_task(mut self, task: impl Future<Output = ()> + Send + 'static) -> Self {
        self.tasks.push(self.runtime.handle.spawn(task));
        self
    }

    /// Where a client on this machine finds it.
    pub fn address(&self) -> Address {
        self.address.clone()
    }

    /// The fingerprint of its key.
    pub fn fingerprint(&self) -> Fingerprint {
        self.runtime.context.fingerprint()
    }

    /// Its context and threads.
    pub fn runtime(&self) -> &ServiceRuntime {
        &self.runtime
    }

    /// Serves until SIGINT or SIGTERM, then lets requests finish and hands jobs back.
    pub fn serve_until_signal(mut self) -> anyhow::Result<()> {
        self.runtime.block_on(async {
            #[cfg(unix)]
            {
                use tokio::signal::unix::{SignalKind, signal};
                let mut terminate = signal(SignalKind::terminate())?;
                tokio::select! {
                    _ = terminate.recv() => Ok(()),
                    interrupted = tokio::signal::ctrl_c() => interrupted,
                }
            }
            #[cfg(not(unix))]
            tokio::signal::ctrl_c().await
        })?;
        tracing::info!("shutting down");
        self.wind_down(true);
        Ok(())
    }

    fn wind_down(&mut self, finish_requests: bool) {
        if self.runtime.context.stopping.send_replace(true) {
            return;
        }
        self.runtime.block_on(async {
            for task in self.tasks.drain(..) {
                tokio::time::timeout(GRACE, task).await.ok();
            }
            self.server.stop(finish_requests).await;
        });
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.wind_down(false);
    }
}
