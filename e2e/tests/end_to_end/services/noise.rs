//! A job with noise: its model is the clear arithmetic's, and members see nothing of it that has no noise.

use backprop::{Program, Settings, privacy::NoiseSeed};
use owner::{Client, Job};
use protocol::{
    JobId,
    job::{NoisyOverlap, OVERLAP_SIGMA},
};
use service::{
    run::{self, Computation, NoiseSource},
    sql,
};

use super::{
    fixture::{Pair, ROWS, Table, program, wait},
    harness::{Consortium, Service, eventually},
};

/// The job's program, with the blur that the cloud has drawn.
fn program_at(cloud: &Service, Pair { tables, settings, .. }: &Pair, job: JobId) -> Program {
    let (plain, seed) =
        (program(tables, settings), NoiseSource::Secret.blur_seed(&cloud.runtime.context, job, settings));
    Program::new(
        plain.layout().clone(),
        settings.clone(),
        plain.join().clone().blurred(plain.layout(), settings, &seed),
    )
    .unwrap()
}

/// The secret seed that a service has stored for a running job.
fn noise_seed(service: &Service, pair: &Pair, program: &Program, job: JobId) -> NoiseSeed {
    let computation = Computation::new(program, NoiseSource::Secret).unwrap();
    let loading = run::load(&service.runtime.context, job, computation, &pair.settings, NoiseSource::Secret);
    service.runtime.block_on(loading).unwrap().noise.unwrap()
}

#[test]
fn with_the_same_seeds_the_model_is_the_clear_one_through_kills() {
    let services = Consortium::with(&[], &["--lease-seconds=2"]);
    let (cloud, trust_agent) = (&services.cloud, &services.trust_agent);
    let mut pair = Pair::new(&services).with_noise(8.0).with_checkpoint();
    pair.tables[1] = Table::of(&[0, 1], 5..ROWS);
    pair.settings.batch = Some(20);
    let job = pair.propose();
    let reveals =
        || [cloud, trust_agent].map(|service| service.read::<Vec<u8>>(sql!("SELECT entry FROM reveals ORDER BY name")));
    trust_agent.relay.stall_when(|| pair.approve(&job), || reveals().each_ref().map(Vec::len) == [3, 3]);
    let program = program_at(cloud, &pair, job.id);
    let seeds = [cloud, trust_agent].map(|service| noise_seed(service, &pair, &program, job.id));
    let first_tries = reveals();

    let stored = |shelf: &str| cloud.count(sql!("SELECT COUNT(*) FROM records WHERE shelf = $1", shelf));
    // No checkpoint is stored yet, so the checks are reached again after each of these kills.
    for (victim, shelf) in [(trust_agent, "products"), (cloud, "checkpoint")] {
        assert_eq!([stored(shelf), stored("checkpoint")], [0, 0]);
        victim.kill();
        trust_agent.relay.cut();
        trust_agent.relay.stall_when(|| victim.adopt(victim.spawn(&[])), || stored(shelf) > 0);
        assert_eq!(reveals(), first_tries);
    }
    // This is what members are shown. They cannot ask now, since the stall cuts the cloud off from the register.
    let sql::Json::<backprop::Progress>(progress) = cloud.read(sql!("SELECT progress FROM jobs")).remove(0);
    assert_eq!((progress.done, progress.total), (u64::from(200 * progress.epoch), 1000));
    [trust_agent, cloud].iter().for_each(|service| service.restart(&[]));

    let status = wait(&pair.north, &job).unwrap();
    let clear = |seeds: &[NoiseSeed]| {
        let codes = pair.tables.clone().map(|table| table.codes);
        backprop::train_clear(&program, &codes, seeds, &mut |_| ()).unwrap()
    };
    let outcome = pair.south.outcome(&job).unwrap();
    assert_eq!(outcome, clear(&seeds));
    assert!(seeds.chunks(1).all(|one_alone| outcome != clear(one_alone)));
    assert_eq!((status.tally, pair.south.job(job.id).unwrap().overlaps), (None, None));
    for service in [cloud, trust_agent] {
        assert_eq!(service.read::<(usize, usize)>(sql!("SELECT COUNT(*), COUNT(seed) FROM runs")), [(1, 0)]);
    }
    assert!(reveals().iter().all(Vec::is_empty));
}

/// Has the job joined, and stops it.
fn overlaps(owners: &[&Client], job: &Job) -> Vec<NoisyOverlap> {
    owners.iter().for_each(|owner| drop(super::fixture::approve(owner, job).unwrap()));
    let counts = eventually("the rows are joined", || owners[0].job(job.id).unwrap().noisy_overlaps);
    owners[0].cancel(job.id).unwrap();
    counts
}

#[test]
fn two_owners_overlap_is_counted_once_whatever_they_upload_later() {
    let services = Consortium::start();
    let (mut pair, east) = (Pair::new(&services).with_noise(1.0), services.owner("East"));
    pair.tables = [Table::of(&[0, 2], 0..100), Table::of(&[1], 0..100)];
    let Pair { north, south, .. } = &pair;
    north.invite(&pair.study, &[east.fingerprint()]).unwrap();
    let job = pair.propose();
    let study = south.study(pair.study.id).unwrap();
    assert_eq!(job.recipients, [north.fingerprint(), south.fingerprint()]);
    let first = overlaps(&[north, south], &job);
    assert!(first.len() == 1 && first[0].shared.abs_diff(100) <= 7 * OVERLAP_SIGMA as usize, "{first:?}");

    // South now shares no ID with North, which neither the count nor a refusal may show.
    let strangers = Table::of(&[1], 1000..1100);
    let replaced = strangers.upload(south, &study, Some(job.uploads[1].id)).unwrap().id;
    let uploads = [job.uploads[0].id, replaced, strangers.send(&east, &east.study(study.id).unwrap()).id];
    let later = north.propose(&pair.study, &pair.settings, &uploads).unwrap();
    let (old, new): (Vec<_>, Vec<_>) =
        overlaps(&[north, south, &east], &later).into_iter().partition(|count| count.counted_for == job.id);
    assert_eq!((old, new.len()), (first, 2));
    for count in new {
        let truth = if count.owners.contains(&south.fingerprint()) { 100 } else { 0 };
        assert!(count.shared.abs_diff(truth) <= 7 * OVERLAP_SIGMA as usize, "{count:?}");
    }

    // The first job used none of these uploads, but one that South has replaced.
    let labels = Table::of(&[0, 2], 0..ROWS).send(south, &study).id;
    let alone = south.propose(&study, &Settings::with_noise(1.0), &[labels]).unwrap();
    assert_eq!(Vec::from_iter(alone.earlier.iter().map(|earlier| earlier.id)), [job.id, later.id]);
}
