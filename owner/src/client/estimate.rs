//! What a job will cost, from public facts alone: how many rows the uploads share stays hidden until all approve.

use backprop::{Cost, Pace, Products, RowChoice, Settings, UploadShape};
use protocol::JobState;
use serde::Serialize;

use super::jobs::Job;
use super::studies::{Study, Upload};
use crate::error::{Error, Result};

/// The cost of a job.
#[derive(Clone, Debug, Serialize)]
pub struct Estimate {
    /// With the fewest rows that the job can have, unless that could be too few to train.
    pub least: Option<Cost>,
    /// With the most rows.
    pub most: Cost,
    /// The same two figures if its products are made by pairings.
    pub pairings: CostRange,
    /// And if they are made by shares.
    pub shares: CostRange,
}

/// The cost of a job with one way of computing products.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CostRange {
    /// With the fewest rows that the job can have, unless that could be too few to train.
    pub least: Option<Cost>,
    /// With the most rows.
    pub most: Cost,
}

impl Job {
    /// What the job will cost.
    pub fn estimate(&self) -> Result<Estimate> {
        let finished = || self.earlier.iter().filter(|job| job.state == JobState::Finished);
        let is_opened = |&at: &usize| finished().any(|job| job.uploads.contains(&self.uploads[at].id));
        let opened = Vec::from_iter((0..self.uploads.len()).filter(is_opened));
        let with = |products| {
            let settings = Settings { products, ..self.settings.clone() };
            CostRange::new(&self.study, &settings, &self.uploads, &opened, self.pace.as_ref())
        };
        let (pairings, shares) = (with(Products::Pairings)?, with(Products::Shares)?);
        let CostRange { least, most } = if self.settings.products == Products::Pairings { pairings } else { shares };
        Ok(Estimate { least, most, pairings, shares })
    }
}

impl CostRange {
    pub(super) fn new(
        study: &Study,
        settings: &Settings,
        uploads: &[Upload],
        opened: &[usize],
        pace: Option<&Pace>,
    ) -> Result<Self> {
        let layout = study.schema.layout();
        let shape = |upload: &Upload| UploadShape { columns: upload.columns.clone(), rows: upload.rows };
        let shapes: Vec<_> = uploads.iter().map(shape).collect();
        let holders =
            |column| shapes.iter().filter(move |shape| shape.columns.contains(&column)).map(|shape| shape.rows);
        let label = layout.inputs.len();
        let leaders = || {
            shapes
                .iter()
                .zip(0..)
                .filter(|(own, at)| settings.kind.takes_rows_of(&layout, *at, &own.columns))
                .map(|(own, _)| own.rows)
        };
        let fewest = leaders().max().ok_or_else(|| Error::invalid("none of the job's uploads has the label"))?;
        let cost =
            |rows| backprop::estimate_with_opened(&layout, settings, &shapes, opened, rows).map(|cost| cost.at(pace));
        Ok(match settings.rows {
            RowChoice::Labelled => Self { least: cost(fewest).ok(), most: cost(leaders().sum())? },
            RowChoice::Complete => {
                let held = (0..=label).map(|column| holders(column).sum()).filter(|&rows: &usize| rows > 0);
                Self { least: None, most: cost(held.min().unwrap_or_default())? }
            }
        })
    }
}
