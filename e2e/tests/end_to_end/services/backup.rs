//! Taking a service's database back in time, in the same way on SQLite and Postgres.

use service::{Result, sql};

use super::harness::Service;

impl Service {
    /// Its tables, each after those that it refers to.
    fn tables(&self) -> Vec<String> {
        let mut tables: Vec<String> = self.read(match self.storage.database_url {
            None => sql!("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid"),
            Some(_) => sql!(
                "SELECT CAST(relname AS TEXT) FROM pg_class
                 WHERE relkind = 'r' AND relnamespace = CAST(current_schema() AS regnamespace) ORDER BY oid"
            ),
        });
        tables.retain(|table| !table.starts_with('_'));
        tables
    }

    fn execute(&self, statements: impl Iterator<Item = String>) {
        let done: Result<()> = self.runtime.block_on(async {
            let mut session = self.runtime.context.database.write().await?;
            for statement in statements {
                sql!(statement.leak()).run(&mut session).await?;
            }
            session.commit().await
        });
        done.unwrap();
    }

    /// Copies every table, while the service runs.
    pub fn back_up(&self, name: &str) {
        self.execute(
            self.tables().iter().map(|table| format!("CREATE TABLE _{name}_{table} AS SELECT * FROM {table}")),
        );
    }

    /// Kills the service and puts a backup's rows in place. The state folder stays as it is.
    pub fn restore(&self, name: &str) {
        self.kill();
        let tables = self.tables();
        let emptying = tables.iter().rev().map(|table| format!("DELETE FROM {table}"));
        self.execute(
            emptying.chain(tables.iter().map(|table| format!("INSERT INTO {table} SELECT * FROM _{name}_{table}"))),
        );
    }
}
