//! Finding the uploads and results whose other half the trust agent has lost in a restore.
//!
//! They are marked and not deleted, so restoring a newer backup of the trust agent brings them back.

use protocol::{
    JobId, JobState, Signed, UploadId,
    run::LOST_RESULT,
    upload::{UploadKey, key_digest},
};
use service::{
    DbSession, Result,
    facts::{self, Fact},
    holdings::{Differences, Holdings},
    run, sql,
};

use crate::{notes, state::Cloud};

/// How many uploads, and how many results, one request asks about.
const PAGE: usize = 1000;

/// Asks the trust agent about every upload and result, and marks each as lost or not.
pub async fn compare(cloud: &Cloud) -> Result<()> {
    let (context, mut session) = (&cloud.context, cloud.context.database.read());
    let (mut last_upload, mut last_job) = (String::new(), String::new());
    loop {
        let uploads = sql!(
            "SELECT id, signed_key FROM uploads WHERE signed_key IS NOT NULL AND id > $1 ORDER BY id LIMIT $2",
            last_upload,
            PAGE
        );
        let uploads: Vec<(UploadId, String)> = uploads.all(&mut session).await?;
        // Only a job that has finished, or had before it was marked, is closed and has a share.
        let jobs = sql!(
            "SELECT id FROM jobs JOIN job_details ON job = id
             WHERE state IN ('finished', 'failed') AND share IS NOT NULL AND id > $1 ORDER BY id LIMIT $2",
            last_job,
            PAGE
        );
        let jobs: Vec<JobId> = jobs.all(&mut session).await?;
        let mut holdings = Holdings::default();
        for (upload, key) in &uploads {
            // A damaged key is reported by the job that needs it.
            let key = key.parse::<Signed<UploadKey>>().ok();
            holdings.uploads.extend(key.map(|key| (*upload, key_digest(&key.claimed().public_key.0))));
            last_upload = upload.to_string();
        }
        for &job in &jobs {
            holdings.results.push((job, run::id(context, &mut session, job).await?));
            last_job = job.to_string();
        }
        let differences: Differences =
            notes::ask(cloud, move |trust_agent| trust_agent.post("/v1/holdings", &holdings)).await?;

        let mut writer = context.database.write().await?;
        for (upload, _) in &uploads {
            mark_upload(&mut writer, *upload, differences.lost_uploads.contains(upload)).await?;
        }
        for job in &jobs {
            mark_result(&mut writer, *job, differences.lost_results.contains(job)).await?;
        }
        for job in differences.running {
            // Nothing else would destroy the seeds of a job that this service has lost.
            if !sql!("SELECT 1 FROM jobs WHERE id = $1", job).exists(&mut writer).await? {
                facts::record(&mut writer, &Fact::JobEnded(job, JobState::Failed)).await?;
            }
        }
        writer.commit().await?;
        if uploads.len() < PAGE && jobs.len() < PAGE {
            return Ok(());
        }
    }
}

/// Marks an upload whose key a restore took just before the upload began here, too late for [`compare`] to see it.
///
/// A trust agent that does not answer is compared with in full once it is back.
pub async fn check_upload(cloud: &Cloud, key: &UploadKey) -> Result<()> {
    let holdings = Holdings { uploads: vec![(key.upload, key_digest(&key.public_key.0))], results: Vec::new() };
    let answer = notes::ask(cloud, move |trust_agent| trust_agent.post::<Differences>("/v1/holdings", &holdings)).await;
    if answer.is_ok_and(|differences| differences.lost_uploads.contains(&key.upload)) {
        let mut session = cloud.context.database.write().await?;
        mark_upload(&mut session, key.upload, true).await?;
        session.commit().await?;
    }
    Ok(())
}

async fn mark_upload(session: &mut DbSession, upload: UploadId, is_lost: bool) -> Result<()> {
    if !is_lost {
        return sql!("DELETE FROM lost_uploads WHERE upload = $1", upload).run(session).await.map(drop);
    }
    if sql!("INSERT INTO lost_uploads (upload) VALUES ($1) ON CONFLICT DO NOTHING", upload).run(session).await? == 1 {
        session.after_commit(
            move || tracing::warn!(%upload, "the trust agent has lost this upload's key; its owner must upload again"),
        );
    }
    Ok(())
}

async fn mark_result(session: &mut DbSession, job: JobId, is_lost: bool) -> Result<()> {
    let (state, reason) = if is_lost { (JobState::Failed, Some(LOST_RESULT)) } else { (JobState::Finished, None) };
    let changed = sql!("UPDATE jobs SET state = $2, reason = $3 WHERE id = $1 AND state <> $2", job, state, reason);
    if changed.run(session).await? == 1 && is_lost {
        session.after_commit(move || tracing::warn!(%job, reason = LOST_RESULT, "job failed"));
    }
    Ok(())
}
