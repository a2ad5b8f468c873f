//! All that a C program holds of one agent.

use std::path::Path;

use elm::{Absence, Agent, CALLS_PATH, Connection, Credential, Decision, Error, Pads, Pending, Result, pads_of};
use safer_ffi::prelude::*;
use zeroize::Zeroizing;

use crate::relayed::{self, Relayed};
use crate::{BlindpropRequest, BlindpropStatus as Status};

/// An agent with its pads and its connection.
#[derive_ReprC]
#[repr(opaque)]
pub struct BlindpropDevice {
    agent: Agent,
    pads: Pads,
    /// Absent without a credential.
    cloud: Option<Connection>,
    absence: Absence,
    under_way: Option<UnderWay>,
    pub(crate) inputs: Vec<char_p::Box>,
    pub(crate) classes: Vec<char_p::Box>,
    pub(crate) decision: Option<Decision>,
}

/// A row whose request the caller is sending.
struct UnderWay {
    row: Zeroizing<Box<[f64]>>,
    url: char_p::Box,
    authorization: char_p::Box,
    call: Vec<u8>,
    /// Absent while the call is the claim of pads that comes before the query.
    pending: Option<Pending>,
}

fn c_text(text: impl Into<String>) -> Result<char_p::Box> {
    text.into().try_into().map_err(|_| Error::Invalid("a name holds a NUL".into()))
}

fn no_credential() -> Error {
    Error::Invalid("this device has no credential; its owner can issue one".into())
}

fn no_request() -> Error {
    Error::Invalid("no request is under way; make a query first".into())
}

impl BlindpropDevice {
    pub(crate) fn open(file: &Path, credential: Option<&Path>) -> Result<Self> {
        let agent = Agent::load(file)?;
        let cloud = Credential::find(credential, file, &agent)?.map(|credential| credential.remote()).transpose()?;
        let columns = agent.sender().columns();
        Ok(Self {
            inputs: columns.inputs().iter().map(|column| c_text(&column.name)).collect::<Result<_>>()?,
            classes: columns.classes().into_iter().map(c_text).collect::<Result<_>>()?,
            agent,
            pads: Pads::for_stream(&pads_of(file)),
            cloud: cloud.map(Connection::new),
            absence: Absence::default(),
            under_way: None,
            decision: None,
        })
    }

    pub(crate) fn category(&self, input: usize, name: &str) -> Option<usize> {
        self.agent.sender().columns().inputs().get(input)?.categories.iter().position(|own| own == name)
    }

    /// Forgets the last row, so that a failure cannot leave its decision to be taken for the next one's.
    pub(crate) fn reset(&mut self) -> &mut Self {
        (self.under_way, self.decision) = (None, None);
        self
    }

    pub(crate) fn classify(&mut self, row: &[f64]) -> Result<Status> {
        let cloud = self.cloud.as_ref().ok_or_else(no_credential)?;
        let decisions = self.agent.classify(cloud, &mut self.pads, &mut self.absence, &[row])?;
        Ok(self.decided(decisions, if self.absence.is_away() { Status::DecidedLocally } else { Status::Decided }))
    }

    pub(crate) fn classify_locally(&mut self, row: &[f64]) -> Result<Status> {
        Ok(self.decided(self.agent.classify_locally(&[row])?, Status::DecidedLocally))
    }

    pub(crate) fn make_query(&mut self, row: &[f64]) -> Result<Status> {
        self.advance(Zeroizing::new(row.into()), Relayed::default())
    }

    pub(crate) fn request(&self) -> Result<BlindpropRequest<'_>> {
        let UnderWay { url, authorization, call, .. } = self.under_way.as_ref().ok_or_else(no_request)?;
        Ok(BlindpropRequest {
            url: Some(url.as_ref()),
            authorization: Some(authorization.as_ref()),
            body: Some(call[..].into()),
        })
    }

    pub(crate) fn read_answer(&mut self, status: u16, body: &[u8]) -> Result<Status> {
        let UnderWay { row, call, pending, .. } = self.under_way.take().ok_or_else(no_request)?;
        match (relayed::reply(status, body)?, pending) {
            (None, _) => self.classify_locally(&row),
            (Some(reply), None) => self.advance(row, Relayed { known: Some((&call, reply)), ..Relayed::default() }),
            (Some(reply), Some(pending)) => Ok(self.decided(self.agent.read_answer(pending, reply)?, Status::Decided)),
        }
    }

    /// Makes the row's query, or else the call that the `cloud` must answer first.
    fn advance(&mut self, row: Zeroizing<Box<[f64]>>, cloud: Relayed) -> Result<Status> {
        let remote = self.cloud.as_ref().ok_or_else(no_credential)?.remote();
        let (call, pending) = match (self.agent.make_query(&cloud, &mut self.pads, &[&**row]), cloud.wanted.take()) {
            (_, Some(claim)) => (claim, None),
            (query, None) => query.map(|(call, pending)| (call, Some(pending)))?,
        };
        let url = c_text(format!("{}{CALLS_PATH}", remote.address().url()))?;
        self.under_way = Some(UnderWay { row, url, authorization: c_text(remote.authorization())?, call, pending });
        Ok(Status::SendRequest)
    }

    fn decided(&mut self, mut decisions: Vec<Option<Decision>>, status: Status) -> Status {
        self.decision = decisions.pop().flatten();
        if self.decision.is_some() { status } else { Status::NoReading }
    }
}
