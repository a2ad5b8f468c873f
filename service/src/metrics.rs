//! Prometheus metrics. Labels are route patterns and states, never a name or an ID.

use std::time::Duration;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{database::Database, error::Result, sql};

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    jobs: Family<Labels<1>, Gauge>,
}

impl Metrics {
    pub fn new() -> Self {
        let (requests, jobs) = (Family::default(), Family::default());
        let seconds: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.0015625, 2.0, 13)));
        let mut registry = Registry::with_prefix("blindprop");
        registry.register("http_requests", "Requests answered", Family::clone(&requests));
        registry.register("http_request_seconds", "Time to answer", seconds.clone());
        registry.register("jobs", "Jobs in each state", Family::clone(&jobs));
        Self { registry, requests, seconds, jobs }
    }

    pub fn observe(&self, route: &str, status: u16, time: Duration) {
        self.requests.get_or_create(&[("route", route.into()), ("status", status.to_string())]).inc();
        self.seconds.get_or_create(&[("route", route.into())]).observe(time.as_secs_f64());
    }

    pub async fn render(&self, database: &Database) -> Result<String> {
        let counts: Vec<(String, i64)> =
            sql!("SELECT state, COUNT(*) FROM jobs GROUP BY state").all(&mut database.read()).await?;
        self.jobs.clear();
        for (state, count) in counts {
            self.jobs.get_or_create(&[("state", state)]).set(count);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any text");
        Ok(text)
    }
}
