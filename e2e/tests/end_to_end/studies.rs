//! The commands that join, describe and leave a study.

use std::fs;

use protocol::Identity;
use serde_json::{Value, json};

use crate::commands::{SCHEMA, Site};
use crate::{assert_refused, write_csv};

fn fingerprint(site: &Site, owner: &str) -> String {
    site.text(owner, "status --fingerprint").trim().into()
}

#[test]
fn another_owners_services_file_registers_but_moves_no_pin() {
    let site = Site::new(SCHEMA);
    let (folder, register) = (site.folder.path(), "register --organisation c --contact c --services");
    let text = fs::read_to_string(folder.join("a/services.json")).unwrap();
    let (key, other) = (site.endpoints.trust_agent_key.to_string(), Identity::generate().fingerprint().to_string());
    fs::write(folder.join("other-key.json"), text.replace(&key, &other)).unwrap();
    fs::write(folder.join("plain.json"), text.replace("http://127.0.0.1", "http://services.invalid")).unwrap();
    assert_refused(site.run("c", &format!("{register} other-key.json")), &["was expected"]);
    assert_refused(site.run("c", &format!("{register} plain.json")), &["https://"]);
    assert_refused(site.run("c", &format!("{register} good.csv")), &["good.csv is not an owner's services.json"]);
    assert!(!folder.join("c").exists());

    let registered = site.run("c", &format!("{register} a/services.json"));
    assert!(String::from_utf8(registered.stderr).unwrap().contains("Confirm it with its administrator"));
    assert_eq!(site.ask("c", "status")["standing"], "pending");
    fs::copy(folder.join("other-key.json"), folder.join("c/services.json")).unwrap();
    assert_refused(site.run("c", &format!("{register} a/services.json")), &[&other, "was expected"]);
}

#[test]
fn the_ethics_page_says_what_was_signed_and_keeps_names_as_text() {
    let site = Site::new(SCHEMA);
    let page = |arguments: &str| {
        site.ask("b", &format!("ethics {arguments} --out page.html"));
        fs::read_to_string(site.folder.path().join("page.html")).unwrap()
    };
    let bare = page("s");
    assert!(["has stated no purpose", "has no end", "not stated"].iter().all(|gap| bare.contains(gap)));

    let create = format!("study create t --schema schema.toml --member {}", fingerprint(&site, "b"));
    write_csv(site.folder.path(), "bad.csv", "id,x,y", 0..3, |row| format!("{row},101,1"));
    assert_refused(site.run("a", &format!("{create} --upload bad.csv")), &["bad.csv"]);
    assert_refused(site.run("a", &format!("{create} --ends 2020-01-01")), &["future"]);
    let stated = "--purpose <script>alert(1)</script> --ends 2096-02-29 --cloud-operator Hosting --upload good.csv";
    let study = site.ask("a", &format!("{create} {stated}"));
    assert_eq!((&study["ends"], &study["members"][0]["ids_asked_for"]), (&json!("2096-02-29"), &json!(40)));
    let full = page("t");
    let key = site.endpoints.trust_agent_key.to_string();
    for fact in ["&lt;script&gt;", "2096-02-29", "Hosting", "a number from 0 to 100", ">40<", &key] {
        assert!(full.contains(fact), "{fact}");
    }
    assert!(!full.contains("<script") && !full.contains("has no end"));

    let job = site.ask("b", "propose t --epsilon 3");
    let noisy = page("--job t");
    assert!(noisy.contains("with epsilon 3 ") && noisy.contains(job["id"].as_str().unwrap()));
}

#[test]
fn members_are_removed_and_leave_only_on_purpose_and_without_the_cloud() {
    let site = Site::new(SCHEMA);
    let (a, b) = (fingerprint(&site, "a"), fingerprint(&site, "b"));
    site.ask("b", "upload s good.csv");
    assert_refused(site.run("b", &format!("study remove s {a} --yes")), &["only the study's creator"]);
    assert_refused(site.run("a", &format!("study remove s {b}")), &["nothing was done"]);
    assert_refused(site.run("b", "study leave s"), &["nothing was done"]);

    let study = site.ask("a", "study show s")["id"].as_str().unwrap().to_owned();
    site.lose_the_cloud("b");
    assert_refused(site.run("b", &format!("study leave {study} --yes")), &["membership has ended", "cannot reach"]);
    let after = site.ask("a", "study show s");
    assert_eq!((&after["uploads"], &after["departures"][0]["by"]), (&json!([]), &Value::from(&*b)));
    assert_eq!(site.ask("a", &format!("study remove s {b} --yes"))["removed"], b);
    assert_refused(site.run("a", &format!("study invite s {b}")), &["final"]);
}

#[test]
fn a_dry_run_on_the_uploaded_file_gives_the_jobs_model_and_counts_nothing() {
    let site = Site::new(SCHEMA);
    let training = "--hidden 2 --epochs 2 --batch 12";
    let dry_run = |file: &str| site.ask("a", &format!("dry-run {file} --study s {training}"))["model_sha256"].clone();
    let by_seed = dry_run("good.csv");
    site.ask("a", "upload s good.csv");
    let job = site.ask("a", &format!("propose s --exact {training}"))["id"].as_str().unwrap().to_owned();
    let trained = site.ask("a", &format!("approve {job} --yes --out result"))["model_sha256"].clone();
    assert_eq!(dry_run("good.csv"), trained);
    assert_ne!(by_seed, trained);

    write_csv(site.folder.path(), "trial.csv", "id,x,y", 100..150, |row| format!("{row},{},{}", row % 7, row % 2));
    dry_run("trial.csv");
    assert_eq!(site.ask("b", "study show s")["members"][0]["ids_asked_for"], 40);
}
