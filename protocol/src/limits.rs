//! Limits that both services and the client enforce. Those on rows, columns and networks are `backprop`'s.

/// Bytes in a JSON request from an owner.
pub const JSON_BYTES: usize = 4 << 20;
/// Bytes in a response, and in the admission request with which the cloud opens a job.
pub const LARGE_MESSAGE_BYTES: usize = 256 << 20;
/// Bytes in each [piece](crate::pieces) of a large request. With its envelope and headers it is under 1 MiB.
pub const PIECE_BYTES: usize = 1_000_000;
/// Pieces of one caller's requests that a service holds at a time.
pub const PIECES: usize = 1024;
/// The same for an owner at the trust agent, which takes no more than [`JSON_BYTES`] from one.
pub const OWNER_PIECES_AT_TRUST_AGENT: usize = 8 * (JSON_BYTES / PIECE_BYTES);
/// Seconds after its first piece at which a request's pieces are discarded.
pub const PIECE_SECONDS: i64 = 1800;
/// Characters in a name or a contact.
pub const TEXT_CHARS: usize = 200;
/// Members of a study.
pub const MEMBERS: usize = 1000;
/// Studies that one owner may create.
pub const STUDIES: usize = 1000;
/// Finished uploads of one owner in one study.
pub const UPLOADS: usize = 200;
/// Jobs of one proposer in one study that have not ended.
pub const OPEN_JOBS: usize = 32;
/// Times an owner may change its keys.
pub const ROTATIONS: usize = 100;
/// Seconds for which a service accepts a token.
pub const TOKEN_SECONDS: i64 = 300;
/// Unfinished uploads of one owner in one study. Beginning another discards the oldest.
pub const DRAFTS: usize = 8;
/// Seconds after which an unfinished upload is discarded.
pub const DRAFT_SECONDS: i64 = 7 * 24 * 3600;
/// Upload keys that the trust agent stores for one owner.
pub const UPLOAD_KEYS: usize = 10_000;
/// Studies in which one owner may set a cap on its budget.
pub const CAPS: usize = 10_000;
/// Registrations that wait for the administrator.
pub const PENDING_OWNERS: usize = 2000;
/// Names under which one owner may have models on offer.
pub const MODELS: usize = 100;
/// Approved versions that the servers hold under one name. Offering another deletes the oldest.
pub const MODEL_VERSIONS: usize = 8;
/// Seconds for which a replaced version still answers, so that queries under way can finish.
pub const REPLACED_MODEL_SECONDS: i64 = 24 * 3600;
/// Owners with a grant under one name.
pub const GRANTS: usize = 10_000;
/// Uploads, jobs, offers, grants, caps and webhooks that one owner may make or change at a service in a day.
pub const DAILY_CHANGES: usize = 2 * GRANTS;
/// Bytes in a webhook's URL.
pub const WEBHOOK_BYTES: usize = 2000;
/// Notifications that wait for one owner's webhook. Another discards the oldest.
pub const NOTIFICATIONS: usize = 1000;
/// Seconds for which the cloud tries to deliver a notification.
pub const NOTIFICATION_SECONDS: i64 = 3 * 24 * 3600;
/// Characters in a study's purpose.
pub const PURPOSE_CHARS: usize = 2000;
/// Keys for pseudonyms that the trust agent makes for one creator. A study that the cloud refuses uses one up.
pub const PSEUDONYM_KEYS: usize = 4 * STUDIES;
/// Different lists of IDs for which one member of a study gets pseudonyms.
pub const ID_LISTS: usize = 2000;
/// IDs in all those lists together.
pub const IDS: usize = 1 << 25;
/// The rows of all the uploads of a job with noise. However they overlap, their join then fits a large message, so
/// that no refusal shows the overlap.
pub const NOISY_JOB_ROWS: usize = 10_000_000;
// Each row has a place in the join, and each joined row may be marked as a further one of its person.
const _: () = assert!(
    NOISY_JOB_ROWS * "[4194303,4194303],".len() + backprop::MAX_ROWS * "4194303,".len() < LARGE_MESSAGE_BYTES / 8 * 7
);
