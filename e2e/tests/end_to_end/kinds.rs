//! The jobs that train nothing, through the owner's commands and in the demo, against the dry run.

use protocol::job::Release;
use protocol::{Kind, Signed};
use serde_json::Value;

use crate::commands::Site;
use crate::{assert_refused, demo_program, json_result, write_csv};

const SCHEMA: &str = r#"version = 1
id = "id"
label = "y"
columns = [
    { name = "age", type = "number", range = [0, 100] },
    { name = "dose", type = "number", range = [0, 1000] },
    { name = "ward", type = "category", values = ["east", "west", "north"] },
    { name = "y", type = "boolean" },
]"#;
const ROWS: usize = 48;

fn cells(row: usize) -> [String; 4] {
    let (age, dose) = (20 + row * 37 % 60, row * 13 % 29);
    [
        age.to_string(),
        dose.to_string(),
        ["east", "west", "north", ""][row % 4].into(),
        (age + 2 * dose > 75).to_string(),
    ]
}

fn write_table(folder: &std::path::Path, name: &str, columns: &[usize], rows: std::ops::Range<usize>) {
    let line = |first: String, cells: [String; 4]| columns.iter().fold(first, |line, &at| line + "," + &cells[at]);
    let header = line("id".into(), ["age", "dose", "ward", "y"].map(Into::into));
    write_csv(folder, name, &header, rows, |row| line(format!("p{row}"), cells(row)));
}

/// A clinic with the label, and a lab that has more patients.
fn uploaded() -> Site {
    let site = Site::new(SCHEMA);
    write_table(site.folder.path(), "clinic.csv", &[0, 2, 3], 0..ROWS);
    write_table(site.folder.path(), "lab.csv", &[1], 0..ROWS + 9);
    site.ask("a", "upload s clinic.csv");
    site.ask("b", "upload s lab.csv");
    site
}

/// Proposes a job as `a`, has both owners approve it, and returns its ID once it has finished.
fn finish(site: &Site, flags: &str) -> String {
    let job = site.ask("a", &format!("propose s {flags}"));
    let (id, waiver) = (job["id"].as_str().unwrap(), if job["epsilon"].is_null() { "--exact" } else { "" });
    for owner in ["a", "b"] {
        site.ask(owner, &format!("approve {id} --yes {waiver}"));
    }
    site.ask("a", &format!("watch {id}"));
    id.into()
}

#[test]
fn each_kind_gives_the_dry_runs_result_and_a_score_goes_to_one_owner() {
    let site = uploaded();
    let dry_run = |flags: &str| site.ask("a", &format!("dry-run clinic.csv lab.csv --study s {flags}"));
    dry_run("--hidden 2 --epochs 8 --out trial");

    let cohort = site.ask("b", &format!("fetch {} --out cohort", finish(&site, "--kind describe")));
    assert_eq!((&cohort["epsilon"], &cohort["columns"][1]["by_owner"][0]["owner"]), (&2.0.into(), &"b".into()));
    assert!(cohort["columns"][0]["filled_margin"].as_f64() > Some(1.0));
    assert!(["cohort.csv", "cohort.html"].iter().all(|name| site.folder.path().join("cohort").join(name).exists()));

    let evaluate = "--kind evaluate --model trial/model.onnx";
    assert_eq!(site.ask("a", &format!("propose s {evaluate}"))["epsilon"], 4.0);
    assert_eq!(site.ask("b", &format!("fetch {}", finish(&site, &format!("{evaluate} --exact")))), dry_run(evaluate));

    let score = "--kind score --model trial/model.onnx";
    assert_refused(site.run("a", &format!("propose s {score} --epsilon 4")), &["no noise"]);
    let job = finish(&site, score);
    let review = site.text("b", &format!("review {job}"));
    assert!(review.contains("a alone gets a prediction for each"));
    let told = review.split_once(" is told exactly how many IDs").unwrap().0.rsplit_once("Each of ").unwrap().1;
    assert!(["a", "b"].iter().all(|owner| told.split([' ', ',']).any(|word| word == *owner)), "{review}");
    let predictions = site.ask("a", &format!("fetch {job} --ids clinic.csv"));
    assert_eq!((predictions.as_array().unwrap().len(), &predictions), (ROWS, &dry_run(score)));
    assert_refused(site.run("a", &format!("fetch {job}")), &["--ids"]);
    assert_refused(site.run("a", &format!("fetch {job} --ids lab.csv")), &["the very file"]);
    assert_refused(site.run("b", &format!("fetch {job} --ids lab.csv")), &["alone"]);

    let lab = owner::Home::new(Some(site.folder.path().join("b"))).client().unwrap();
    for server in [lab.cloud().unwrap(), lab.trust_agent()] {
        let refusal = server.get::<Signed<Release>>(&format!("/v1/jobs/{job}/share")).unwrap_err();
        assert_eq!(refusal.kind(), Some(Kind::Forbidden));
    }
}

#[test]
fn a_model_whose_shares_add_up_to_anything_still_counts_each_row_once() {
    let site = uploaded();
    site.ask("a", "dry-run clinic.csv lab.csv --study s --hidden 2 --epochs 8 --out trial");
    let client = owner::Home::new(Some(site.folder.path().join("a"))).client().unwrap();
    let (study, file) = (client.find_study("s").unwrap(), site.folder.path().join("trial/model.onnx"));
    let mut model = owner::ModelToApply::load(&file, None, &[]).unwrap().on(&study.schema).unwrap();
    model.words.0.iter_mut().zip(1i64..).for_each(|(word, at)| *word = at.wrapping_mul(0x61c8_8646_80b5_83eb));
    let settings = backprop::Settings { kind: backprop::JobKind::Evaluate(model.public.clone()), ..Default::default() };
    let job =
        client.propose_applying(&study, &settings, Some(&model), &study.choose_uploads(&[]).unwrap(), &[]).unwrap();
    for owner in ["a", "b"] {
        site.ask(owner, &format!("approve {} --yes --exact", job.id));
    }
    let scores = &site.ask("a", &format!("fetch {} --wait", job.id))["scores"];
    let groups = scores["classes"][0]["calibration"].as_array().unwrap().iter();
    assert_eq!([scores["rows"].as_u64(), groups.map(|group| group["rows"].as_u64()).sum()], [Some(ROWS as u64); 2]);
}

#[test]
fn a_kept_model_is_applied_only_if_its_contributors_approve() {
    let site = uploaded();
    let kept = finish(&site, "--exact --keep-model --quota 100 --hidden 2 --epochs 2");
    write_table(site.folder.path(), "later.csv", &[0, 1, 2, 3], 100..124);
    let later = site.ask("a", "upload s later.csv --add")["id"].as_str().unwrap().to_owned();

    // Its own rows alone would let one member ask past its quota.
    let flags = format!("--kind score --kept-model {kept} --uploads {later}");
    let job = site.ask("a", &format!("propose s {flags}"));
    assert_eq!(job["status"]["awaiting"].as_array().unwrap().len(), 2);
    let client = owner::Home::new(Some(site.folder.path().join("a"))).client().unwrap();
    let (proposed, study) = (client.find_job(job["id"].as_str().unwrap()).unwrap(), client.find_study("s").unwrap());
    let model = client.kept_for_job(&study, &client.find_job(&kept).unwrap()).unwrap();
    let alone = owner::JobModel { owners: vec![client.fingerprint()], ..model };
    let refused = client.propose_applying(&study, &proposed.settings, Some(&alone), &[later.parse().unwrap()], &[]);
    assert_eq!(refused.unwrap_err().kind(), Some(Kind::Forbidden));

    // Noise on the scores would not hide the rows that an exact model was trained on.
    let model = client.kept_for_job(&study, &client.find_job(&kept).unwrap()).unwrap();
    let kind = backprop::JobKind::Evaluate(proposed.settings.kind.model().unwrap().clone());
    let noisy = backprop::Settings { kind, ..backprop::Settings::with_noise(4.0) };
    let refused = client.propose_applying(&study, &noisy, Some(&model), &[later.parse().unwrap()], &[]).unwrap_err();
    assert!(refused.to_string().contains("trained without noise"), "{refused}");

    let predictions = site.ask("a", &format!("fetch {} --ids later.csv", finish(&site, &flags)));
    let answers = site.ask("a", &format!("query {kept} later.csv"));
    for (own, answer) in predictions.as_array().unwrap().iter().zip(answers.as_array().unwrap()) {
        let [risk, answered] = [own, answer].map(|row| row["probabilities"]["true"].as_f64().unwrap());
        assert!(own["id"] == answer["id"] && (risk - answered).abs() < 1e-3, "{own} against {answer}");
    }
    let scores = site.ask(
        "b",
        &format!("fetch {}", finish(&site, &format!("--kind evaluate --exact --kept-model {kept} --uploads {later}"))),
    );
    assert_eq!(scores["rows"], 24);
}

#[test]
fn a_review_says_that_a_score_tells_more_than_the_kept_models_class() {
    let site = uploaded();
    let kept = finish(&site, "--exact --keep-model --answer class --hidden 2 --epochs 2");
    let review = site.text("a", &format!("propose s --kind score --kept-model {kept}"));
    assert!(review.contains("only the class, but this job gives out the PROBABILITIES"), "{review}");
}

#[test]
fn a_members_fingerprint_stands_for_its_uploads() {
    let site = Site::new(SCHEMA);
    let [a, b] = ["a", "b"].map(|owner| site.ask(owner, "status")["fingerprint"].as_str().unwrap().to_owned());
    let upload = |owner: &str, first: usize, flags: &str| {
        write_table(site.folder.path(), "rows.csv", &[0, 1, 2, 3], first..first + ROWS);
        site.ask(owner, &format!("upload s rows.csv {flags}"))["id"].clone()
    };
    let own = [upload("a", 0, ""), upload("a", 100, "--add")];
    assert_refused(site.run("a", &format!("propose s --uploads {b}")), &["b has no upload"]);
    upload("b", 200, "");
    let job = site.ask("a", &format!("propose s --kind describe --uploads {a}"));
    assert!(job["uploads"].as_array().unwrap().iter().map(|upload| &upload["id"]).eq(&own));
}

#[test]
fn the_demo_gives_the_clear_result_for_every_partition_exact_and_with_noise() {
    let folder = tempfile::tempdir().unwrap();
    write_table(folder.path(), "all.csv", &[0, 1, 2, 3], 0..ROWS);
    let demo = |flags: &str| {
        let mut result = json_result(
            demo_program().current_dir(&folder).arg("--json").args(flags.split_whitespace()).output().unwrap(),
        );
        let work = ["pairings", "openings", "bytes", "round_trips", "seconds"];
        let pairings = result.as_object_mut().map(|fields| work.map(|name| fields.remove(name)));
        (result, pairings.and_then(|[pairings, ..]| pairings?.as_u64()))
    };
    demo("train all.csv --id id --hidden 2 --clear --out classes");
    demo("train all.csv --id id --label ward --hidden 2 --activation tanh --clear --out wards");
    demo("train all.csv --id id --label dose --number dose --hidden 2 --clear --out numbers");
    for flags in [
        "describe all.csv --id id --partition cells",
        "describe all.csv --id id --partition rows --owners 2 --epsilon 50",
        "evaluate all.csv --model classes/model.onnx --partition cells --owners 2 --epsilon 50",
        "evaluate all.csv --model wards/model.onnx --partition columns --owners 2",
        "evaluate all.csv --model numbers/model.onnx --partition rows --owners 2",
        "score all.csv --model classes/model.onnx --partition columns --owners 3",
    ] {
        let ((encrypted, pairings), (clear, _)) = (demo(flags), demo(&format!("{flags} --clear")));
        assert!(encrypted == clear && pairings != Some(0) && encrypted.get("scores") != Some(&Value::Null), "{flags}");
    }
}

#[test]
fn noise_raises_no_doubt_of_a_unit_and_hides_no_real_change() {
    let site = Site::new(SCHEMA);
    for (name, rows, factor) in
        [("a.csv", 0..200, 1), ("b.csv", 200..400, 1), ("c.csv", 0..2000, 1), ("d.csv", 2000..4000, 3)]
    {
        write_csv(site.folder.path(), name, "id,age,dose,ward,y", rows, |row| {
            let [age, _, ward, y] = cells(row);
            format!("p{row},{age},{},{ward},{y}", factor * (20 + (row % 17) * (row % 13)))
        });
    }
    let describe = |files: &str, seed: u32| {
        site.ask("a", &format!("dry-run {files} --study s --kind describe --epsilon 1.3 --seed {seed}"))
    };
    for seed in 0..12 {
        let cohort = describe("a.csv b.csv", seed);
        assert_eq!(cohort["warnings"], Value::Array(Vec::new()));
        let dose = &cohort["columns"][1];
        let [first, whole, second] = [&dose["by_owner"][0], dose, &dose["by_owner"][1]];
        if first["is_drowned"] == false && second["is_drowned"] == false {
            let mean = |cells: &Value| cells["mean"].as_f64().unwrap();
            assert!((mean(first) - mean(whole)) * (mean(second) - mean(whole)) <= 0.0, "{dose}");
        }
    }
    assert!(describe("c.csv d.csv", 0)["warnings"][0].as_str().unwrap().starts_with("\"dose\""));
}
