//! The limits of a job. The upper ones ensure that every value fits a word and that every product can be opened.

/// The most columns in a schema, the label included.
pub const MAX_COLUMNS: usize = 1024;
/// The most categories in a column.
pub const MAX_CATEGORIES: u16 = 64;
/// The most inputs of the network, after categories are spread out.
pub const MAX_FEATURES: usize = 4096;
/// The most hidden layers.
pub const MAX_HIDDEN_LAYERS: usize = 16;
/// The most units in a hidden layer.
pub const MAX_UNITS: usize = 1024;
/// The most weights and biases in a network.
pub const MAX_PARAMETERS: usize = 1 << 20;
/// The most weights, with the intercept, that Newton's method fits. Its cost grows with their square.
pub const MAX_NEWTON_WEIGHTS: usize = 128;
/// The most rows in a batch.
pub const MAX_BATCH: usize = 256;
/// The most passes over the rows.
pub const MAX_EPOCHS: u32 = 1000;
/// The most rows in an upload or a joined table.
pub const MAX_ROWS: usize = 1 << 22;
/// The rows in each chunk of an upload but the last.
pub const CHUNK_ROWS: usize = 124;
/// The most rows that a schema may allow one person.
pub const MAX_ROWS_PER_PERSON: u16 = 1000;
/// The most uploads in a job.
pub const MAX_UPLOADS: usize = 1024;
/// The fewest labelled rows to train on, and the fewest whose exact holdout scores are released.
pub const MIN_ROWS: usize = 20;
/// The fewest training steps.
pub const MIN_STEPS: u64 = 4;
/// A column with fewer values than this in the training rows is switched off, since the model exports its mean.
pub const MIN_VALUES: i64 = 10;
