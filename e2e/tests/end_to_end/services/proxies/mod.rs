//! The services behind real proxies, and with real certificates. `cargo test -- --ignored proxies` needs the programs.

mod egress;
mod programs;
mod reverse;
