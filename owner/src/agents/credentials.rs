//! Issuing, listing and revoking the credentials of devices and collectors.

use std::path::Path;

use elm::enrolment::{CREDENTIALS_PATH, Enrolled, Holder};
use elm::{Collector, Credential, MAX_EARLIER};
use protocol::envelope::EnvelopeKey;
use protocol::{Blob, Digest, Fingerprint};
use serde::Serialize;

use super::remote::copy_path;
use super::stored::StoredAgent;
use crate::client::{Client, lookup};
use crate::error::{Error, Result, require};
use crate::home::Home;

/// A credential, as its owner sees it.
#[derive(Clone, Debug, Serialize)]
pub struct Issued {
    /// The fingerprint of its key.
    pub id: Fingerprint,
    /// Its holder's name, which the cloud cannot read.
    pub name: String,
    /// Whom it is for.
    pub holder: Holder,
    /// Its agent's name at the cloud.
    pub agent: Digest,
    /// When it was issued.
    pub issued_at: i64,
    /// Whether it works no more.
    pub revoked: bool,
}

fn name_key(client: &Client) -> Result<EnvelopeKey> {
    Ok(EnvelopeKey::new(&*client.identity().derive_key("names of devices"))?)
}

/// The owner's credentials, oldest first.
pub fn credentials(client: &Client) -> Result<Vec<Issued>> {
    let (key, enrolled): (_, Vec<Enrolled>) = (name_key(client)?, client.cloud()?.get(CREDENTIALS_PATH)?);
    let issued = |Enrolled { enrolment, is_revoked }| {
        let id = enrolment.signer().fingerprint();
        let terms = enrolment.by(id)?;
        // One whose name does not open is listed all the same, so that it can be revoked.
        let name = key
            .open(&terms.mailbox, &terms.name.0)
            .map(|name| String::from_utf8_lossy(&name).into())
            .unwrap_or_default();
        Ok(Issued {
            id,
            name,
            holder: terms.holder,
            agent: terms.mailbox,
            issued_at: terms.issued_at,
            revoked: is_revoked,
        })
    };
    let mut all = enrolled.into_iter().map(issued).collect::<Result<Vec<_>>>()?;
    all.sort_by(|a, b| (a.issued_at, &a.name).cmp(&(b.issued_at, &b.name)));
    Ok(all)
}

/// Revokes the one working credential with this name, or whose ID starts so. Its next call is refused.
pub fn revoke(client: &Client, wanted: &str) -> Result<Issued> {
    let mut matches = credentials(client)?;
    matches.retain(|issued| !issued.revoked && lookup::is_meant(wanted, issued.id, &issued.name));
    let id = lookup::only("working credential", wanted, matches.iter().map(|issued| issued.id).collect())?;
    client.cloud()?.delete(&format!("{CREDENTIALS_PATH}/{id}"))?;
    Ok(Issued { revoked: true, ..matches.remove(0) })
}

impl StoredAgent {
    /// Writes the new file `out`, with which the device of this `name` classifies and receives for this agent alone.
    pub fn issue(&self, name: &str, out: &Path, home: &Home) -> Result<Issued> {
        let (credential, issued) = self.enrol(Holder::Device, Some(name), out, &home.client()?)?;
        credential.save(out)?;
        Ok(issued)
    }

    /// Writes the new file `out`, with which a collector sends rows to this agent. By default it has the file's name.
    ///
    /// The `home` gets a copy of the agent, so that the collector's letters can be read whatever becomes of this file.
    pub fn write_collector(&self, name: Option<&str>, out: &Path, home: &Home) -> Result<Issued> {
        let (client, copy) = (home.client()?, copy_path(home, self.agent.mailbox())?);
        let (credential, issued) = self.enrol(Holder::Collector, name, out, &client)?;
        if !copy.exists() {
            self.agent.save_over(&copy)?;
        }
        Collector::new(&self.agent, client.fingerprint(), &issued.name, credential)?.save(out)?;
        Ok(issued)
    }

    fn enrol(&self, holder: Holder, name: Option<&str>, out: &Path, client: &Client) -> Result<(Credential, Issued)> {
        require!(!out.exists(), Error::FileExists { path: out.into(), holds: "keys in use" });
        let (all, mailbox) = (credentials(client)?, self.agent.mailbox());
        let is_free = |name: &String| !all.iter().any(|own| !own.revoked && own.agent == mailbox && own.name == *name);
        let stem = out.file_stem().unwrap_or_default().to_string_lossy();
        let numbered = |number| if number == 1 { stem.to_string() } else { format!("{stem}-{number}") };
        let name =
            name.map(String::from).or_else(|| (1..=all.len() + 1).map(numbered).find(is_free)).unwrap_or_default();
        protocol::owner::check_text("name", &name).map_err(Error::invalid)?;
        require!(is_free(&name), Error::NameInUse(name));

        let had = all.iter().rev().filter(|own| own.holder == holder && own.name == name && own.agent != mailbox);
        let (watched, cloud) = (had.map(|own| own.agent).take(MAX_EARLIER).collect(), client.cloud()?);
        let sealed = Blob(name_key(client)?.wrap(&mailbox, name.as_bytes()));
        let (credential, terms) =
            Credential::issue(&self.agent, (client.fingerprint(), cloud), holder, sealed, watched);
        let (id, issued_at) = (terms.signer().fingerprint(), terms.claimed().issued_at);
        cloud.put::<()>(&format!("{CREDENTIALS_PATH}/{id}"), &terms)?;
        Ok((credential, Issued { id, name, holder, agent: mailbox, issued_at, revoked: false }))
    }
}
