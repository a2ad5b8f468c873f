//! A full disk, as a service sees it: each statement succeeds, and the commit of any change fails.

use service::{ServiceRuntime, sql};

use super::backup::{execute, tables};

/// Makes each change break a constraint that is checked at the commit, while `_full` has a row.
pub fn prepare(runtime: &ServiceRuntime) {
    let mut statements = Vec::from(
        [
            "CREATE TABLE _full (block BIGINT)",
            "CREATE TABLE _blocks (block BIGINT PRIMARY KEY)",
            "CREATE TABLE _taken (block BIGINT REFERENCES _blocks (block) DEFERRABLE INITIALLY DEFERRED)",
        ]
        .map(String::from),
    );
    let (take, tables) = ("INSERT INTO _taken SELECT block FROM _full", tables(runtime));
    if runtime.context.database.is_embedded() {
        let trigger =
            |table, change| format!("CREATE TRIGGER _{table}_{change} AFTER {change} ON {table} BEGIN {take}; END");
        statements.extend(tables.iter().flat_map(|table| ["INSERT", "UPDATE"].map(|change| trigger(table, change))));
    } else {
        statements.push(format!(
            "CREATE FUNCTION _take() RETURNS trigger AS 'BEGIN {take}; RETURN NULL; END' LANGUAGE plpgsql"
        ));
        let trigger = |table| {
            format!("CREATE TRIGGER _take AFTER INSERT OR UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION _take()")
        };
        statements.extend(tables.iter().map(trigger));
    }
    execute(runtime, statements.into_iter().map(|statement| sql!(statement.leak())));
}

pub fn fill(runtime: &ServiceRuntime) {
    execute(runtime, [sql!("INSERT INTO _full VALUES (1)")]);
}

pub fn free(runtime: &ServiceRuntime) {
    execute(runtime, [sql!("DELETE FROM _full")]);
}
