//! Values saved in an arithmetic's store.

use serde::Serialize;
use serde::de::DeserializeOwned;
use zeroize::Zeroizing;

use super::{RecordName, TrainingArithmetic};
use crate::{Error, Result};

pub fn save(store: &mut dyn TrainingArithmetic, name: RecordName<'_>, value: &impl Serialize) -> Result<()> {
    // A buffer that grew would leave copies that nobody wipes, so the size is found first.
    let malformed = |_| Error::Malformed("record");
    let size = postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default()).map_err(malformed)?;
    let mut record = Zeroizing::new(vec![0; size]);
    postcard::to_slice(value, &mut record).map_err(malformed)?;
    store.save(name, &record)
}

pub fn load_if_saved<T: DeserializeOwned>(
    store: &mut dyn TrainingArithmetic,
    name: RecordName<'_>,
) -> Result<Option<T>> {
    let record = store.load(name)?;
    record.map(|record| postcard::from_bytes(&record).map_err(|_| Error::Malformed("stored record"))).transpose()
}

pub fn load<T: DeserializeOwned>(store: &mut dyn TrainingArithmetic, name: RecordName<'_>) -> Result<T> {
    load_if_saved(store, name)?.ok_or(Error::Malformed("store: one of the job's records is missing"))
}
