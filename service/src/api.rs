//! A list of routes together with their documentation.

use actix_web::web::ServiceConfig;
use utoipa::openapi::OpenApi;

/// Some routes, and their part of the OpenAPI document.
#[derive(Clone, Copy)]
pub struct Api {
    /// Adds the routes.
    pub configure: fn(&mut ServiceConfig),
    /// Describes them.
    pub document: fn() -> OpenApi,
}

/// Defines `API` from one list of handlers, so that none can be served without being documented.
#[macro_export]
macro_rules! routes {
    ($($handler:ident),* $(,)?) => {
        #[derive(utoipa::OpenApi)]
        #[openapi(paths($($handler),*))]
        struct Document;

        pub const API: $crate::Api = $crate::Api {
            configure: |config| {
                $(config.service($handler);)*
            },
            document: <Document as utoipa::OpenApi>::openapi,
        };
    };
}
