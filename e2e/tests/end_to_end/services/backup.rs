//! Taking a service's database back in time, in the same way on SQLite and Postgres.

use service::{Result, ServiceRuntime, sql, sql::Query};

use super::harness::Service;

/// A service's tables, each after those that it refers to.
pub fn tables(runtime: &ServiceRuntime) -> Vec<String> {
    let listed = if runtime.context.database.is_embedded() {
        sql!("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
    } else {
        sql!(
            "SELECT CAST(relname AS TEXT) FROM pg_class
             WHERE relkind = 'r' AND relnamespace = CAST(current_schema() AS regnamespace) ORDER BY oid"
        )
    };
    let mut tables: Vec<String> = runtime.block_on(listed.all(&mut runtime.context.database.read())).unwrap();
    tables.retain(|table| !table.starts_with('_'));
    tables
}

/// Runs the statements in one transaction.
pub fn execute(runtime: &ServiceRuntime, statements: impl IntoIterator<Item = Query>) {
    let done: Result<()> = runtime.block_on(async {
        let mut session = runtime.context.database.write().await?;
        for statement in statements {
            statement.run(&mut session).await?;
        }
        session.commit().await
    });
    done.unwrap();
}

impl Service {
    /// Copies every table, while the service runs.
    pub fn back_up(&self, name: &str) {
        let copy = |table| sql!(format!("CREATE TABLE _{name}_{table} AS SELECT * FROM {table}").leak());
        execute(&self.runtime, tables(&self.runtime).iter().map(copy));
    }

    /// Kills the service and puts a backup's rows in place. The state folder stays as it is.
    pub fn restore(&self, name: &str) {
        self.kill();
        self.rewind(name);
    }

    /// Puts a backup's rows in place under a running service, as when Postgres fails over to a replica that lags.
    pub fn rewind(&self, name: &str) {
        let tables = tables(&self.runtime);
        let emptying = tables.iter().rev().map(|table| format!("DELETE FROM {table}"));
        let filling = tables.iter().map(|table| format!("INSERT INTO {table} SELECT * FROM _{name}_{table}"));
        execute(&self.runtime, emptying.chain(filling).map(|statement| sql!(statement.leak())));
    }
}
