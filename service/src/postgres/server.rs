//! A database URL, with the meaning that libpq gives it. No error quotes a value, since any may be a password's piece.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sqlx::{ConnectOptions, postgres::PgConnectOptions};
use zeroize::Zeroizing;

/// The keys that a URL may have, each with the variable that stands in for it.
const KEYS: [(&str, &str); 14] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];
/// Variables with which libpq would demand what is not checked here, each with the values that demand nothing.
const UNMET_DEMANDS: [(&str, &[&str]); 9] = [
    ("PGCHANNELBINDING", &["disable", "prefer"]),
    ("PGGSSENCMODE", &["disable", "prefer"]),
    ("PGREQUIREAUTH", &[]),
    ("PGREQUIREPEER", &[]),
    ("PGREQUIRESSL", &["0"]),
    ("PGSERVICE", &[]),
    ("PGSSLCERTMODE", &["allow"]),
    ("PGSSLCRLDIR", &[]),
    ("PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
];
const CONNECT_SECONDS: u16 = 10;

/// What `sslmode` asks for, from the weakest up.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// Whose signature the server's certificate needs.
#[derive(Debug, PartialEq)]
pub enum Authorities {
    Unchecked,
    System,
    File(PathBuf),
}

/// Where Postgres is, and how to sign in there.
pub struct Server {
    /// A name, an address, or the folder of a Unix socket.
    pub host: String,
    /// What is dialled in place of `host`, which the certificate must still name.
    pub host_address: Option<String>,
    pub port: u16,
    pub user: String,
    pub password: Zeroizing<String>,
    pub database: String,
    pub options: Option<String>,
    pub application_name: String,
    pub connect_timeout: Duration,
    pub ssl_mode: SslMode,
    pub authorities: Authorities,
    pub revocations: Option<PathBuf>,
    /// The files of the client's certificate and of its key.
    pub client_certificate: Option<(PathBuf, PathBuf)>,
}

impl Server {
    /// What `url` leaves out comes from the environment's `variable`s, and then from the files in `~/.postgresql`.
    pub fn read(url: &str, variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<Self> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        for (name, harmless) in UNMET_DEMANDS {
            let is_met = variable(name).is_none_or(|value| harmless.contains(&&*value));
            ensure!(is_met, "{name} asks for what Blindprop does not support. Unset it, and use sslmode=verify-full");
        }
        let mut values: HashMap<_, _> = KEYS.iter().filter_map(|&(key, name)| Some((key, variable(name)?))).collect();
        values.extend(pairs(url)?);
        let mut take = |key| values.remove(key).filter(|value| !value.is_empty());
        let usual_file = |name| Some(PathBuf::from(variable("HOME")?).join(".postgresql").join(name));
        let file = |given: Option<String>, name| given.map(PathBuf::from).or(usual_file(name).filter(|it| it.exists()));

        let root = take("sslrootcert");
        let trusts_system = root.as_deref() == Some("system");
        let ssl_mode = match take("sslmode").as_deref() {
            None if trusts_system => SslMode::VerifyFull,
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") => SslMode::Prefer,
            Some("require") => SslMode::Require,
            Some("verify-ca") => SslMode::VerifyCa,
            Some("verify-full") => SslMode::VerifyFull,
            Some(_) => bail!("sslmode is one of disable, allow, prefer, require, verify-ca and verify-full"),
        };
        let authorities = match (file(root, "root.crt").filter(|_| !trusts_system), ssl_mode) {
            (Some(file), _) => Authorities::File(file),
            (None, SslMode::VerifyFull) => Authorities::System,
            (None, mode) if trusts_system || mode == SslMode::VerifyCa => bail!(
                "anyone can get a certificate from a public authority. \
                 Use sslmode=verify-full, or name your own authority's file with sslrootcert"
            ),
            (None, _) => Authorities::Unchecked,
        };
        let client_certificate = match (file(take("sslcert"), "postgresql.crt"), file(take("sslkey"), "postgresql.key"))
        {
            (Some(_), None) => bail!("the client's certificate needs its key. Name that file with sslkey"),
            (certificate, key) => certificate.zip(key),
        };

        let usual = PgConnectOptions::new_without_pgpass();
        let host_address = take("hostaddr");
        let host = take("host").or(host_address.clone()).unwrap_or_else(|| usual.get_host().into());
        let user = take("user").unwrap_or_else(|| usual.get_username().into());
        let mut number = |key, usual| {
            take(key).map_or(Ok(usual), |text| text.parse::<u16>().map_err(|_| anyhow!("{key} must be a number")))
        };
        let (port, seconds) = (number("port", 5432)?, number("connect_timeout", CONNECT_SECONDS)?);
        let database = take("dbname").unwrap_or_else(|| user.clone());
        let password = take("password").or_else(|| filed_password(&host, port, &user, &database));
        Ok(Self {
            password: password.unwrap_or_default().into(),
            options: take("options"),
            application_name: take("application_name").unwrap_or_else(|| "blindprop".into()),
            connect_timeout: Duration::from_secs(if seconds == 0 { CONNECT_SECONDS } else { seconds }.into()),
            revocations: file(take("sslcrl"), "root.crl"),
            host,
            host_address,
            port,
            user,
            database,
            ssl_mode,
            authorities,
            client_certificate,
        })
    }
}

/// The keys and values that a URL gives. Of two with one key, the later counts.
fn pairs(url: &str) -> anyhow::Result<Vec<(&'static str, String)>> {
    let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
    let rest = rest.context("the database URL must start with postgres://. Leave it out to use the embedded SQLite")?;
    let (rest, query) = split(rest, '?');
    let (authority, database) = split(rest, '/');
    let (account, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    ensure!(!address.contains(','), "the database URL names several hosts. Name one, such as a balancer before them");
    let (host, port) = match address.strip_prefix('[').map(|address| split(address, ']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => split(address, ':'),
    };
    let (user, password) = split(account, ':');
    let mut pairs = vec![("host", host), ("port", port), ("user", user), ("password", password), ("dbname", database)];
    pairs.retain(|(_, value)| !value.is_empty());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let is_word = |key: &str| key.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte));
        let (given, value) = (pair.split_once('=').filter(|(key, _)| is_word(key)))
            .context("the database URL is malformed. In a password, write / as %2F, ? as %3F and & as %26")?;
        let known = KEYS.map(|(key, _)| key);
        let Some(key) = known.into_iter().find(|&key| key == given) else {
            bail!("the database URL has the key {given}, which is not supported. Use only {}", known.join(", "));
        };
        pairs.push((key, value));
    }
    let decoded = |(key, value)| match percent_decode_str(value).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok((key, text.into_owned())),
        _ => bail!("the database URL's {key} is not text"),
    };
    pairs.into_iter().map(decoded).collect()
}

fn split(text: &str, at: char) -> (&str, &str) {
    text.split_once(at).unwrap_or((text, ""))
}

/// Escapes a value for a URL's query.
pub fn escaped(value: &str) -> impl std::fmt::Display {
    utf8_percent_encode(value, NON_ALPHANUMERIC)
}

/// The entry of `~/.pgpass`, which the driver looks up whenever it reads a URL.
fn filed_password(host: &str, port: u16, user: &str, database: &str) -> Option<String> {
    let host = if host.starts_with('/') { "localhost" } else { host };
    let [host, user, database] = [host, user, database].map(escaped);
    let options: PgConnectOptions =
        format!("postgres:///?host={host}&port={port}&user={user}&dbname={database}").parse().ok()?;
    // It shows the password only in a URL, and panics at names that do not fit into one.
    let url = options.host("localhost").username("user").to_url_lossy();
    Some(percent_decode_str(url.password()?).decode_utf8_lossy().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str, variables: &[(&str, &str)]) -> Result<Server, String> {
        let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string());
        Server::read(url, variable).map_err(|error| error.to_string())
    }

    #[test]
    fn a_url_comes_before_the_environment_and_a_plus_is_no_space() {
        let variables = [("PGPORT", "1"), ("PGDATABASE", "other"), ("PGAPPNAME", "cloud")];
        let server = read("postgresql://a%40b:p%2F+q@[::1]:6432/?dbname=c+d&options=-c%20x%3D1", &variables).unwrap();
        assert_eq!([&server.user, &server.password, &server.host, &server.database], ["a@b", "p/+q", "::1", "c+d"]);
        assert_eq!(
            (server.port, server.options.as_deref(), &*server.application_name),
            (6432, Some("-c x=1"), "cloud")
        );
        assert_eq!(read("postgres://u:p@%2Frun%2Fpostgresql", &[]).unwrap().host, "/run/postgresql");
    }

    #[test]
    fn only_a_named_host_may_rest_on_the_public_authorities() {
        let authorities = |query| read(&format!("postgres://u:p@db?{query}"), &[]).map(|server| server.authorities);
        assert_eq!(authorities("sslmode=require&sslrootcert=ca.pem"), Ok(Authorities::File("ca.pem".into())));
        assert_eq!(authorities("sslmode=require"), Ok(Authorities::Unchecked));
        assert_eq!(authorities("sslrootcert=system"), Ok(Authorities::System));
        for query in ["sslmode=verify-ca", "sslmode=verify-ca&sslrootcert=system", "sslmode=require&sslrootcert=system"]
        {
            assert!(authorities(query).unwrap_err().contains("anyone can get a certificate"), "{query}");
        }
    }

    #[test]
    fn what_would_be_ignored_is_refused_without_its_value() {
        for (url, words) in [
            ("postgres://u@db?channel_binding=hush", "the key channel_binding"),
            ("postgres://u@db?sslpassword=hush", "the key sslpassword"),
            ("postgres://u@db?ssl-mode=hush", "the key ssl-mode"),
            ("postgres://u@db?sslmode=hush", "sslmode is one of"),
            ("postgres://u:a?hush@db", "write / as %2F"),
            ("postgres://u:hush/a@db", "port must be a number"),
            ("postgres://u:hush@one,two", "several hosts"),
            ("postgres://u:hush%00@db", "password is not text"),
        ] {
            let error = read(url, &[]).err().unwrap();
            assert!(error.contains(words) && !error.contains("hush"), "{error}");
        }
        assert!(read("postgres://u:p@db", &[("PGCHANNELBINDING", "require")]).is_err());
        assert!(read("postgres://u:p@db", &[("PGCHANNELBINDING", "prefer")]).is_ok());
    }
}
