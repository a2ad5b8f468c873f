//! The SQL that brings each service's database up to date. A migration's version is its place in its list.

/// The cloud's.
pub const CLOUD: &[&str] = &[
    include_str!("../cloud/0001_initial.sql"),
    include_str!("../cloud/0002_elm.sql"),
    include_str!("../cloud/0003_prediction.sql"),
    include_str!("../cloud/0004_kept_charges.sql"),
    include_str!("../cloud/0005_noise.sql"),
    include_str!("../cloud/0006_studies.sql"),
    include_str!("../cloud/0007_named_models.sql"),
    include_str!("../cloud/0008_facts.sql"),
    include_str!("../cloud/0009_turns_and_webhooks.sql"),
    include_str!("../cloud/0010_devices.sql"),
    include_str!("../cloud/0011_pieces.sql"),
    include_str!("../cloud/0012_opened_chunks.sql"),
];

/// The trust agent's.
pub const TRUST_AGENT: &[&str] = &[
    include_str!("../trust-agent/0001_initial.sql"),
    include_str!("../trust-agent/0002_prediction.sql"),
    include_str!("../trust-agent/0003_kept_charges.sql"),
    include_str!("../trust-agent/0004_noise.sql"),
    include_str!("../trust-agent/0005_studies.sql"),
    include_str!("../trust-agent/0006_named_models.sql"),
    include_str!("../trust-agent/0007_sole_recipient.sql"),
    include_str!("../trust-agent/0008_facts.sql"),
    include_str!("../trust-agent/0009_pieces.sql"),
];
