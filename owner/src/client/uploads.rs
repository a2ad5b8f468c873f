//! Encrypting and sending rows, and taking them back.

use std::{io, ops::Range};

use backprop::Pseudonym;
use twoparty::upload::Encryptor;

use super::{
    Client,
    studies::{Study, Upload},
};
use crate::error::{Error, Result, unless_not_found};
use protocol::{
    Digest, JobId, Kind, Signed, UploadId,
    envelope::EnvelopeKey,
    random,
    upload::{
        Chunk, Completion, Draft, KeyRequest, Manifest, Outline, Ticket, UploadKey, contents_digest, envelope_digest,
        key_digest,
    },
};

const UNFIT_ROWS: &str = "the rows must be complete, and sorted by distinct pseudonyms";

/// Reads some rows: their pseudonyms, and their cells row by row.
pub type ReadRows<'a> = dyn Fn(Range<usize>) -> io::Result<(Vec<Pseudonym>, Vec<u16>)> + 'a;

/// An owner's encoded table, read a chunk at a time.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// Ascending positions in the schema's layout.
    pub columns: &'a [usize],
    /// The number of rows, which ascend strictly by pseudonym.
    pub rows: usize,
    /// A hash of all pseudonyms and cells. It does not leave this machine.
    pub digest: [u8; 32],
    /// Gives the rows.
    pub read: &'a ReadRows<'a>,
}

impl Client {
    /// Encrypts and sends rows, telling `progress` how many are done. Other members see all of them or none.
    ///
    /// Sending the same rows again resumes a broken upload, or returns the finished one.
    pub fn upload_from(
        &self,
        study: &Study,
        source: Source,
        replaces: Option<UploadId>,
        progress: &mut dyn FnMut(usize),
    ) -> Result<Upload> {
        study.require_not_ended()?;
        let cloud = self.cloud()?;
        let outline = self.outline(study, source, replaces)?;
        let path = format!("/v1/uploads/{}", outline.id);

        // The key comes from the trust agent itself. One relayed by the cloud could be the cloud's own.
        let key: Signed<UploadKey> = match self.trust_agent.put(&format!("{path}/key"), &KeyRequest { study: study.id })
        {
            // An earlier withdrawal destroyed the key but did not reach the cloud, so finish it now.
            Err(error) if error.kind() == Some(Kind::Gone) => {
                let unfinished = cloud.delete(&path).err().filter(|cause| cause.kind() != Some(Kind::NotFound));
                return Err(unfinished.unwrap_or(error).into());
            }
            key => key?,
        };
        let UploadKey { upload, owner, public_key, .. } = key.by(self.trust_agent.key())?.clone();
        Kind::BadSignature.unless((upload, owner) == (outline.id, outline.owner), "the key is for another upload")?;
        let encryptor = Encryptor::new(&public_key.0).map_err(Error::invalid)?;

        let ticket: Ticket = match cloud.put(&path, &Draft { outline: outline.clone(), key }) {
            // The cloud has no record of this upload, so nothing else would ever destroy its key.
            Err(error) if error.kind() == Some(Kind::OverLimit) => {
                return self.destroy_key(upload).and(Err(error.into()));
            }
            ticket => ticket?,
        };
        let aes_key = EnvelopeKey::new(&self.identity.open(&outline.key_context(), &ticket.aes_key)?)?;
        let mut digests = Vec::with_capacity(outline.chunks());
        for position in 0..outline.chunks() {
            let range = outline.rows_at(position);
            if let Some(&Some(digest)) = ticket.received.get(position) {
                digests.push(digest);
            } else {
                let (pseudonyms, codes) = (source.read)(range.clone()).map_err(Error::invalid)?;
                if pseudonyms.len() != range.len() || !pseudonyms.is_sorted_by(|a, b| a < b) {
                    return Err(Error::invalid(UNFIT_ROWS));
                }
                let ciphertext = encryptor.encrypt(&codes, source.columns.len()).map_err(Error::invalid)?;
                let envelope = outline.wrap(&aes_key, position, &Chunk { pseudonyms, ciphertext });
                cloud.put_bytes::<()>(&format!("{path}/chunks/{position}"), &envelope)?;
                digests.push(envelope_digest(&envelope));
            }
            progress(range.end);
        }

        let upload = Upload::from(&outline);
        let charter = study.view.membership.charter.digest();
        let manifest =
            Manifest { outline, charter, key: key_digest(&public_key.0), contents: contents_digest(&digests) };
        // The same rows take the place of an upload whose key is lost.
        let is_sent_again = |&lost: &UploadId| self.has_uploaded(study, lost, &source.digest);
        let replaces =
            replaces.or_else(|| study.view.lost.iter().copied().find(is_sent_again)).filter(|&old| old != upload.id);
        let path = format!("{path}/manifest");
        self.send_signed(manifest, |manifest| Ok(cloud.put::<()>(&path, &Completion { manifest, replaces })?))?;
        replaces.map_or(Ok(()), |old| self.destroy_key(old))?;
        Ok(upload)
    }

    /// Destroys an upload, its keys and everything prepared from it, and cancels the jobs that wait for it.
    ///
    /// The kept models that were trained on it end too. Returns their jobs.
    pub fn withdraw(&self, upload: UploadId) -> Result<Vec<JobId>> {
        // The key goes first: without it the data is noise, whatever the cloud then does.
        let path = format!("/v1/uploads/{upload}");
        let Some(ended) =
            unless_not_found(self.trust_agent.put(&format!("{path}/withdrawal"), &()).map_err(Error::from))?
        else {
            // A restore may have taken the key, and the cloud still has the data.
            return Ok(self.cloud()?.delete(&path).map(|()| Vec::new())?);
        };
        self.delete_at_cloud(&path, "the upload's key is destroyed and its kept models have ended").map(|()| ended)
    }

    /// A key that a restore has taken is as good as destroyed.
    fn destroy_key(&self, upload: UploadId) -> Result<()> {
        unless_not_found(self.trust_agent.delete(&format!("/v1/uploads/{upload}/key")).map_err(Error::from)).map(drop)
    }

    fn upload_tag(&self, upload: UploadId, cells: &[u8; 32]) -> Digest {
        Digest::of("upload tag", &[&self.identity.derive_key("upload tag")[..], &upload.0, cells])
    }

    /// Whether this owner made the upload from the cells that have this digest.
    pub(crate) fn has_uploaded(&self, study: &Study, upload: UploadId, cells: &[u8; 32]) -> bool {
        let mut manifests = study.view.uploads.iter().chain(&study.view.withdrawn).map(Signed::claimed);
        manifests.any(|manifest| manifest.outline.tag == self.upload_tag(upload, cells))
    }

    /// Checks the shape, and finds the upload that already holds some of these rows or names a new one.
    fn outline(&self, study: &Study, source: Source, replaces: Option<UploadId>) -> Result<Outline> {
        let outline = |id: UploadId| Outline {
            id,
            study: study.id,
            owner: self.fingerprint(),
            columns: source.columns.into(),
            rows: source.rows,
            tag: self.upload_tag(id, &source.digest),
        };
        let fresh = outline(UploadId(random()));
        fresh.check(&study.schema.layout()).map_err(Error::invalid)?;
        let own = |old| {
            let mut manifests = study.view.uploads.iter().chain(&study.view.withdrawn).map(Signed::claimed);
            manifests.any(|manifest| (manifest.outline.id, manifest.outline.owner) == (old, fresh.owner))
        };
        if let Some(old) = replaces.filter(|&old| !own(old)) {
            return Err(Error::Invalid(format!("{old} is not one of your uploads in this study")));
        }
        let begun: Vec<Outline> = self.cloud()?.get(&format!("/v1/studies/{}/own-uploads", study.id))?;
        Ok(begun.into_iter().find(|begun| *begun == outline(begun.id)).unwrap_or(fresh))
    }
}
