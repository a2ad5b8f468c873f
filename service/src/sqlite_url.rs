//! The URL by which sqlx opens an SQLite file. Its own conversion takes `C:` for a host with a bad port, and panics.

use std::path::Path;

use anyhow::Context;

pub(crate) fn of(file: &Path) -> anyhow::Result<String> {
    let path = file.to_str().with_context(|| format!("{} is not Unicode. Choose another folder", file.display()))?;
    Ok(path.bytes().fold("sqlite:".into(), |url, byte| format!("{url}%{byte:02X}")))
}

#[cfg(test)]
mod tests {
    use sqlx::{ConnectOptions, any::AnyConnectOptions, sqlite::SqliteConnectOptions};

    use super::*;

    #[test]
    fn sqlx_reads_back_the_paths_of_every_system() {
        for path in [r"C:\Users\Zoë B\cloud.sqlite", r"\\?\D:\a\b.sqlite", r"\\host\share\b", "/a%20b/../c?d#e"] {
            let any: AnyConnectOptions = of(Path::new(path)).unwrap().parse().unwrap();
            assert_eq!(SqliteConnectOptions::from_url(&any.database_url).unwrap().get_filename().to_str(), Some(path));
        }
    }
}
