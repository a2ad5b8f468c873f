//! Adding and replacing uploads, and choosing one to withdraw.

use std::path::Path;

use protocol::UploadId;
use table::{Cells, Check};

use crate::client::Client;
use crate::client::studies::{Study, Upload};
use crate::client::uploads::Source;
use crate::error::{Error, Result, require};
use crate::events::{Event, Observer, Work, during};
use crate::files::{EncodeOptions, encode_file};

/// What becomes of the uploads that an owner already has in a study.
#[derive(Clone, Debug, Default)]
pub enum EarlierUploads {
    /// Refuse if there are any. Of two uploads of a cell the first wins, so an added correction would be ignored.
    /// An only upload whose key [is lost](Study::is_lost) is replaced.
    #[default]
    Refuse,
    /// They stay beside the new one.
    Retain,
    /// The only one, or the one whose ID starts like this, is withdrawn once the new one is complete.
    /// The kept models that were trained on it remain.
    Replace(Option<String>),
}

/// How to upload a file.
#[derive(Clone, Debug, Default)]
pub struct UploadOptions {
    /// What becomes of earlier uploads.
    pub earlier: EarlierUploads,
    /// How the file becomes cells.
    pub encode: EncodeOptions,
}

impl Client {
    /// Checks a file, then encrypts and sends it. Uploading the same file again resumes.
    ///
    /// Uploads from one home folder to one study take turns, so each sees what the other has added.
    pub fn upload_file(
        &self,
        study: &Study,
        file: &Path,
        options: &UploadOptions,
        observer: &dyn Observer,
    ) -> Result<(Upload, Check)> {
        let waiting = || observer.on(Event::Warning("another upload to this study is under way; waiting for it"));
        let _alone = self.locks().uploads(study.id, waiting)?;
        let study = &self.study(study.id)?;
        let replaces = match (&options.earlier, self.own_uploads(study).next()) {
            (EarlierUploads::Replace(wanted), _) => Some(self.own_upload(study, wanted.as_deref())?),
            (EarlierUploads::Refuse, Some(earlier))
                if study.is_lost(earlier.id) && self.own_uploads(study).count() == 1 =>
            {
                Some(earlier.id)
            }
            (EarlierUploads::Refuse, Some(earlier)) => {
                return Err(Error::SecondUpload { earlier: earlier.id, rows: earlier.rows });
            }
            _ => None,
        };
        study.require_not_ended()?;
        observer.on(Event::UploadingTo(study));
        study.warnings().iter().for_each(|warning| observer.on(Event::Warning(warning)));
        let (cells, check) = self.encode_for(study, file, &options.encode, observer)?;
        let mut progress = |done| observer.on(Event::Rows { work: Work::Uploading, done, total: cells.rows() });
        let upload = during(observer, Work::Uploading, || self.upload_cells(study, &cells, replaces, &mut progress))?;
        Ok((upload, check))
    }

    /// The cells that this owner would upload of a file.
    pub(crate) fn encode_for(
        &self,
        study: &Study,
        file: &Path,
        options: &EncodeOptions,
        observer: &dyn Observer,
    ) -> Result<(Cells, Check)> {
        let (_, cells, check) = encode_file(file, &study.schema, options, observer, |table| {
            // The same file gets the same salt, so that an upload can resume, yet nobody else can work it out.
            let salt = blake3::keyed_hash(&self.identity().derive_key("row salt"), &table.digest()?);
            study.pseudonyms(table, salt.as_bytes(), options.out_of_range, observer)
        })?;
        Ok((cells, check))
    }

    /// [`Client::upload_from`] for a table that is already encoded.
    ///
    /// Its rows join those of [uploaded files](Client::upload_file) only under [the study's pseudonyms](Study::pseudonyms).
    pub fn upload_cells(
        &self,
        study: &Study,
        cells: &Cells,
        replaces: Option<UploadId>,
        progress: &mut dyn FnMut(usize),
    ) -> Result<Upload> {
        let read = |range| cells.read(range).map(|rows| (rows.pseudonyms, rows.codes));
        let source = Source { columns: cells.columns(), rows: cells.rows(), digest: cells.digest(), read: &read };
        self.upload_from(study, source, replaces, progress)
    }

    /// The upload to [withdraw](Client::withdraw): this owner's only one in `study`, or the one that starts as `wanted`.
    ///
    /// A whole ID is not looked up, so the key can be destroyed even if the cloud is away or hides the upload.
    pub fn upload_to_withdraw(&self, study: &str, wanted: Option<&str>) -> Result<UploadId> {
        match wanted.map(str::parse) {
            Some(Ok(upload)) => Ok(upload),
            _ => self.own_upload(&self.find_study(study)?, wanted),
        }
    }

    fn own_uploads<'a>(&self, study: &'a Study) -> impl Iterator<Item = &'a Upload> {
        study.uploads.iter().filter(|upload| upload.owner == self.fingerprint())
    }

    fn own_upload(&self, study: &Study, wanted: Option<&str>) -> Result<UploadId> {
        find_upload(self.own_uploads(study), wanted.unwrap_or_default(), "your")
    }
}

/// The one upload whose ID starts with `wanted`.
pub(crate) fn find_upload<'a>(
    uploads: impl Iterator<Item = &'a Upload>,
    wanted: &str,
    whose: &str,
) -> Result<UploadId> {
    let ids: Vec<UploadId> = uploads.map(|upload| upload.id).collect();
    require!(!ids.is_empty(), "the study has none of {whose} uploads");
    if let [&only] = ids.iter().filter(|id| id.to_string().starts_with(&wanted.to_lowercase())).collect::<Vec<_>>()[..]
    {
        return Ok(only);
    }
    let listed: Vec<_> = ids.iter().map(|id| format!("{id:.8}")).collect();
    Err(Error::Invalid(format!("name one of {whose} uploads: {}", listed.join(", "))))
}
