//! Queries whose parameters and columns are the services' own types.

use futures_util::future::BoxFuture;
use protocol::{Digest, Fingerprint, JobId, JobState, ModelId, Signed, Standing, Statement, StudyId, UploadId};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Any, Row as _, ValueRef,
    any::{AnyArguments, AnyRow},
};

use crate::{
    error::Result,
    session::{DbSession, with_timeout},
};

/// A statement that changes more rows than this is slow for a good reason.
const MANY_ROWS: u64 = 100;

/// A query with its parameters `$1`, `$2` and so on.
#[macro_export]
macro_rules! sql {
    ($text:expr $(, $parameter:expr)* $(,)?) => {
        $crate::sql::Query::new($text)$(.bind(&$parameter))*
    };
}

/// What [`sql!`](crate::sql!) makes.
#[must_use]
pub struct Query(sqlx::query::Query<'static, Any, AnyArguments>);

impl Query {
    /// The text is a constant, so nothing can be injected into it.
    pub fn new(text: &'static str) -> Self {
        Self(sqlx::query(text))
    }

    /// Adds the next parameter.
    pub fn bind(self, parameter: &impl Parameter) -> Self {
        parameter.bind_to(self)
    }

    /// Returns the number of rows changed.
    pub async fn run(self, session: &mut DbSession) -> Result<u64> {
        self.execute(session).await
    }

    /// Every row.
    pub async fn all<T: Row>(self, session: &mut DbSession) -> Result<Vec<T>> {
        Ok(self.fetch(session).await?.iter().map(T::decode).collect::<sqlx::Result<_>>()?)
    }

    /// The row, if there is one.
    pub async fn optional<T: Row>(self, session: &mut DbSession) -> Result<Option<T>> {
        Ok(self.all(session).await?.pop())
    }

    /// The row that an intact database has.
    pub async fn one<T: Row>(self, session: &mut DbSession) -> Result<T> {
        Ok(self.optional(session).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// Whether there is a row.
    pub async fn exists(self, session: &mut DbSession) -> Result<bool> {
        Ok(!self.fetch(session).await?.is_empty())
    }

    // These two return boxed futures, so that the driver's code is compiled once and not into every handler.
    fn execute(self, session: &mut DbSession) -> BoxFuture<'_, Result<u64>> {
        Box::pin(async move {
            let (transaction, turn) = match session {
                DbSession::Read(pool) => return Ok(with_timeout(self.0.execute(&*pool)).await?.rows_affected()),
                DbSession::Write(transaction, turn, _) => (transaction, turn),
            };
            let start = tokio::time::Instant::now();
            let rows = with_timeout(self.0.execute(&mut **transaction)).await?.rows_affected();
            if rows > MANY_ROWS {
                turn.excuse(start.elapsed());
            }
            Ok(rows)
        })
    }

    fn fetch(self, session: &mut DbSession) -> BoxFuture<'_, sqlx::Result<Vec<AnyRow>>> {
        Box::pin(async move {
            match session {
                DbSession::Read(pool) => with_timeout(self.0.fetch_all(&*pool)).await,
                DbSession::Write(transaction, ..) => with_timeout(self.0.fetch_all(&mut **transaction)).await,
            }
        })
    }
}

/// A value that can go into a query.
pub trait Parameter {
    /// Adds it as the next parameter.
    fn bind_to(&self, query: Query) -> Query;
}

/// A value that can come out of a column.
pub trait Column: Sized {
    /// Reads it.
    fn read(row: &AnyRow, index: usize) -> sqlx::Result<Self>;
}

/// One column, or a tuple of them.
pub trait Row: Sized {
    /// Reads it.
    fn decode(row: &AnyRow) -> sqlx::Result<Self>;
}

/// A value stored as JSON text.
pub struct Json<T>(pub T);

fn damaged(cause: impl std::error::Error + Send + Sync + 'static) -> sqlx::Error {
    sqlx::Error::Decode(cause.into())
}

macro_rules! native {
    ($($name:ty),*) => {$(
        impl Parameter for $name {
            fn bind_to(&self, query: Query) -> Query {
                Query(query.0.bind(self.to_owned()))
            }
        }

        impl Column for $name {
            fn read(row: &AnyRow, index: usize) -> sqlx::Result<Self> {
                row.try_get(index)
            }
        }
    )*};
}
native!(i64, String, Vec<u8>);

/// Values whose serde form is a string are stored as that string.
macro_rules! text {
    ($($name:ty $(where $parameter:ident: $bound:path)?),*) => {$(
        impl$(<$parameter: $bound>)? Parameter for $name {
            fn bind_to(&self, query: Query) -> Query {
                Query(query.0.bind(self.to_string()))
            }
        }

        impl$(<$parameter: $bound>)? Column for $name {
            fn read(row: &AnyRow, index: usize) -> sqlx::Result<Self> {
                serde_json::from_value(String::read(row, index)?.into()).map_err(damaged)
            }
        }
    )*};
}
text!(Digest, Fingerprint, JobId, JobState, ModelId, Standing, StudyId, UploadId, Signed<T> where T: Statement);

impl Parameter for usize {
    fn bind_to(&self, query: Query) -> Query {
        query.bind(&i64::try_from(*self).unwrap_or(i64::MAX))
    }
}

impl Column for usize {
    fn read(row: &AnyRow, index: usize) -> sqlx::Result<Self> {
        i64::read(row, index)?.try_into().map_err(damaged)
    }
}

impl Parameter for str {
    fn bind_to(&self, query: Query) -> Query {
        Query(query.0.bind(self.to_owned()))
    }
}

impl Parameter for Option<&str> {
    fn bind_to(&self, query: Query) -> Query {
        Query(query.0.bind(self.map(String::from)))
    }
}

impl<T: Parameter + ?Sized> Parameter for &T {
    fn bind_to(&self, query: Query) -> Query {
        (**self).bind_to(query)
    }
}

impl<T: Serialize> Parameter for Json<T> {
    fn bind_to(&self, query: Query) -> Query {
        Query(query.0.bind(serde_json::to_string(&self.0).expect("stored types have string keys only")))
    }
}

impl<T: DeserializeOwned> Column for Json<T> {
    fn read(row: &AnyRow, index: usize) -> sqlx::Result<Self> {
        serde_json::from_str(&String::read(row, index)?).map(Self).map_err(damaged)
    }
}

impl<T: Column> Column for Option<T> {
    fn read(row: &AnyRow, index: usize) -> sqlx::Result<Self> {
        if row.try_get_raw(index)?.is_null() { Ok(None) } else { T::read(row, index).map(Some) }
    }
}

impl<T: Column> Row for T {
    fn decode(row: &AnyRow) -> sqlx::Result<Self> {
        T::read(row, 0)
    }
}

macro_rules! tuple {
    ($($name:ident $index:literal),*) => {
        impl<$($name: Column),*> Row for ($($name,)*) {
            fn decode(row: &AnyRow) -> sqlx::Result<Self> {
                Ok(($($name::read(row, $index)?,)*))
            }
        }
    };
}
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
