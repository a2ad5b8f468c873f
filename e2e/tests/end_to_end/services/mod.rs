//! The two services as real processes, with everything they send passing a relay that can record or cut it.

mod access;
mod approvals;
mod backup;
mod budgets;
mod consoles;
mod desk;
mod faults;
mod fixture;
mod harness;
mod homes;
mod joint_models;
mod kept_models;
mod keys;
mod limits;
mod noise;
mod openapi;
mod operations;
mod pieces;
mod proxies;
mod queries;
mod relay;
mod restores;
mod secrecy;
mod stored;
mod studies;
mod uploads;
