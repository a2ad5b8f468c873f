//! Private prediction from the command line, against local prediction with the same file.

use std::fs;
use std::path::Path;
use std::process::Command;

use image::{GrayImage, Rgba, RgbaImage};
use serde_json::Value;

use crate::commands::{SCHEMA, Site};
use crate::{PROGRAMS, assert_refused, demo_program, json_result, write_csv};

/// Puts a network that PyTorch or scikit-learn exported into the folder.
fn copy_model(name: &str, folder: &Path) {
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("../network/tests/fixtures").join(name), folder.join(name))
        .unwrap();
}

#[track_caller]
fn assert_alike(private: &Value, local: &Value, tolerance: f64) {
    match (private, local) {
        (Value::Number(a), Value::Number(b)) => {
            assert!((a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < tolerance, "{a} for {b}")
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).for_each(|(a, b)| assert_alike(a, b, tolerance))
        }
        (Value::Object(a), Value::Object(b)) => {
            // Only a private answer says which model gave it.
            let a = a.iter().filter(|(key, _)| !key.starts_with("model") && *key != "publisher");
            assert!(a.clone().map(|(key, _)| key).eq(b.keys()), "{private} for {local}");
            a.zip(b.values()).for_each(|((_, a), b)| assert_alike(a, b, tolerance))
        }
        _ => assert_eq!(private, local),
    }
}

fn fingerprint(site: &Site, owner: &str) -> String {
    site.ask(owner, "status")["fingerprint"].as_str().unwrap().into()
}

#[test]
fn images_are_scored_and_ranked_and_each_fault_has_a_clear_error() {
    let site = Site::new(SCHEMA);
    let folder = site.folder.path();
    copy_model("torch-script.onnx", folder);
    copy_model("torch-conv.onnx", folder);
    GrayImage::from_raw(2, 2, vec![255, 0, 51, 102]).unwrap().save(folder.join("small.png")).unwrap();
    GrayImage::from_pixel(40, 24, [204].into()).save(folder.join("photo.JPG")).unwrap();
    RgbaImage::from_fn(2, 2, |x, _| Rgba([255, 0, 0, 255 * x as u8])).save(folder.join("red.png")).unwrap();
    fs::write(
        folder.join("same.csv"),
        "id,a,b,c,d,label\nsmall.png,1,0,.2,.4,0\nphoto.JPG,.8,.8,.8,.8,1\nred.png,1,.299,1,.299,1\n",
    )
    .unwrap();
    fs::write(folder.join("cut.png"), &fs::read(folder.join("small.png")).unwrap()[..40]).unwrap();
    fs::write(folder.join("narrow.csv"), "1,0,1\n").unwrap();
    fs::write(folder.join("bright.csv"), "0,0,0,0\n0,255,0,0\n").unwrap();

    assert_refused(site.run("a", "model publish torch-conv.onnx"), &["it uses Conv"]);
    let grant = format!("--grant {} --quota 6", fingerprint(&site, "b"));
    let published = site.ask("a", &format!("model publish torch-script.onnx --name m --pixels 0,1 {grant}"));
    assert!(published["live"] == true && published["faithfulness"]["agreement"].as_f64() >= Some(0.995));
    assert_refused(site.run("b", "query m narrow.csv"), &["narrow.csv", "3 columns where the model takes 4"]);
    assert_refused(site.run("b", "query m small.png cut.png"), &["cannot read the image cut.png"]);
    assert_refused(
        site.run("b", "query m bright.csv"),
        &["line 2", "255 is outside the model's range of 0 to 1", "--clamp"],
    );
    assert_refused(site.run("b", "query other small.png"), &["has no model \"other\""]);

    let local = site.ask("b", "predict --model torch-script.onnx same.csv");
    assert_alike(&site.ask("b", "query m small.png photo.JPG red.png"), &local, 0.01);
    let score = |row: usize| local[row]["probabilities"]["2"].as_f64().unwrap();
    let higher = if score(0) > score(1) { "small.png" } else { "photo.JPG" };
    assert_eq!(site.ask("b", "rank m small.png photo.JPG --class 2")["higher"], higher);
    assert_refused(site.run("b", "query m same.csv"), &["quota of 6 rows", "room for 1 more, not 3"]);
    let answer = site.ask("b", "query m red.png")[0].take();
    assert!(answer["model"] == published["id"] && answer["publisher"] == fingerprint(&site, "a"));
    assert_refused(site.run("b", "query m red.png"), &["is spent", "its publisher can raise it"]);

    let raise = format!("model grant m {} --quota 500", fingerprint(&site, "b"));
    assert!(site.text("a", &raise).contains("can give the whole model away"));
    let publish = "model publish torch-script.onnx --name m --pixels 0,1";
    assert_eq!(site.ask("a", &format!("{publish} --quota 6"))["exposure"]["rows"], 494);
    // A new version does not inherit that grant whole.
    let next = format!("{publish} --answer class");
    assert_refused(site.run("a", &next), &["would allow 494 rows of the new version", "--quota"]);
    assert_eq!(site.ask("a", &format!("{next} --quota 2"))["exposure"]["rows"], 2);
    assert_refused(site.run("b", "query m same.csv"), &["room for 2 more, not 3"]);
    assert_eq!(site.ask("b", "query m red.png")[0]["model_version"], 2);
    // The name stays with its first publisher from one run of the program to the next.
    site.ask("a", "model withdraw m --yes");
    let usual = site.ask("b", publish);
    assert_eq!(usual["quota"].as_u64(), usual["exposure"]["rows_to_solve"].as_u64().map(|rows| rows / 2));
    assert_refused(site.run("b", "query m red.png"), &["when you first asked it", "model unpin"]);
    site.ask("b", "model unpin m");
    assert_eq!(site.ask("b", "query m red.png")[0]["publisher"], fingerprint(&site, "b"));
}

#[test]
fn a_joint_model_is_published_by_approval_or_kept() {
    let site = Site::new(&SCHEMA.replace(r#"type = "boolean""#, r#"type = "number", range = [1000, 1400]"#));
    let folder = site.folder.path();
    let row = |row: usize| format!("{row},{},{}", row * 7 % 100, 1100 + 2 * (row * 7 % 100));
    write_csv(folder, "a.csv", "id,x,y", 0..12, row);
    write_csv(folder, "b.csv", "id,x,y", 12..24, row);
    fs::write(folder.join("new.csv"), "x,id\n20,p\n,q\n85.5,r\n").unwrap();
    for owner in ["a", "b"] {
        site.ask(owner, &format!("upload s {owner}.csv"));
    }
    let [released, kept] = ["", "--keep-model --quota 3"].map(|flags| {
        let job =
            site.ask("a", &format!("propose s --exact --hidden 2 --epochs 2 --batch 12 --holdout 0 {flags}"))["id"]
                .clone();
        let job = job.as_str().unwrap().to_owned();
        for owner in ["a", "b"] {
            site.ask(owner, &format!("approve {job} --yes --exact"));
        }
        job
    });
    for (job, out) in [(&released, "released"), (&kept, "kept")] {
        site.ask("a", &format!("watch {job}"));
        site.ask("a", &format!("fetch {job} --out {out}"));
    }
    assert!(folder.join("kept/report.html").exists() && !folder.join("kept/model.onnx").exists());
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&folder.join("released/model.onnx").metadata().unwrap()) & 0o77, 0);
    let local = site.ask("a", "predict --model released/model.onnx new.csv");
    assert_alike(&site.ask("b", "query s new.csv"), &local, 6.0);
    assert_refused(site.run("b", "query s new.csv"), &["is spent", "for good"]);
    assert_refused(site.run("b", &format!("query {released} new.csv")), &["does not keep its model"]);

    let offer = site.ask("a", &format!("model offer s --name wide --grant {} --quota 6", fingerprint(&site, "b")));
    assert_refused(site.run("a", "query wide new.csv"), &["waits for the approval"]);
    site.ask("b", &format!("model approve {} --yes", offer["id"].as_str().unwrap()));
    assert_alike(&site.ask("b", "query wide new.csv"), &local, 6.0);
    assert_refused(site.run("b", "query wide new.csv"), &["quota of 6 rows", "is spent"]);

    let named = |name: &str| format!("model publish torch-script.onnx --name {name}");
    copy_model("torch-script.onnx", folder);
    assert_refused(site.run("b", &named(&kept)), &["could pass for the ID"]);
    site.ask("b", &named(&kept[..7]));
    assert_refused(site.run("b", &format!("model withdraw {} --yes", &kept[..7])), &["names both"]);

    let alone = "train --clear --out alone";
    assert!(demo_program().current_dir(folder).args(alone.split(' ')).output().unwrap().status.success());
    assert_refused(site.run("a", "model publish alone/model.onnx"), &["no job of yours", "--trained-alone"]);
    assert_eq!(site.ask("a", "model publish alone/model.onnx --trained-alone")["live"], true);
    let demo = "predict --json --model released/model.onnx new.csv".split(' ');
    assert_alike(&json_result(demo_program().current_dir(folder).args(demo).output().unwrap()), &local, 0.5);

    let publish = "model publish released/model.onnx --name joint --quota 3";
    let offered = site.ask("a", publish);
    assert!(offered["live"] == false && offered["awaiting"][0] == fingerprint(&site, "b"));
    assert_refused(site.run("a", "query joint new.csv"), &["no weights yet"]);
    let status = site.text("b", "status");
    assert!(status.contains("Your turn: blindprop model approve") && status.contains(&format!("query {kept:.8}")));
    assert!(site.text("a", "model list").lines().any(|line| line.contains(&kept[..8]) && line.contains("kept")));
    for vague in ["joint", &offered["id"].as_str().unwrap()[..8]] {
        assert_refused(site.run("b", &format!("model approve {vague} --yes")), &["--yes needs the whole ID"]);
    }
    site.ask("b", &format!("model approve {} --yes", offered["id"].as_str().unwrap()));
    assert_eq!(site.ask("a", publish)["live"], true);
    assert_alike(&site.ask("a", "query joint new.csv"), &local, 0.5);
    let joint = fs::read(folder.join("released/model.onnx")).unwrap();
    site.ask("a", &format!("fetch {kept} --out released"));
    let left = fs::read_dir(folder.join("released")).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    assert!(!folder.join("released/model.onnx").exists() && left.filter(|bytes| *bytes == joint).count() == 1);

    site.lose_the_cloud("b");
    assert_refused(
        site.run("b", &format!("model withdraw {kept} --yes")),
        &["share is destroyed", "cannot reach the cloud"],
    );
    assert_refused(site.run("b", &format!("model withdraw {} --yes", "0".repeat(32))), &["only a contributor"]);
    assert!(site.ask("b", "audit").to_string().contains("model-destroyed"));
    site.ask("a", &format!("model withdraw {kept} --yes"));
    assert_refused(site.run("a", "query s new.csv"), &["keeps no model for you"]);
}

#[test]
fn the_demo_prints_what_local_prediction_does() {
    let folder = tempfile::tempdir().unwrap();
    copy_model("sklearn-names.onnx", folder.path());
    write_csv(folder.path(), "rows.csv", "a,b,c,d", 0..35, |row| {
        format!("0.{:02},0.5,0.{},1", row * 17 % 100, row % 10)
    });
    let run =
        |arguments: &str| Command::new(PROGRAMS).current_dir(&folder).args(arguments.split(' ')).output().unwrap();
    let local = json_result(run("blindprop predict --json --model sklearn-names.onnx rows.csv"));
    assert_alike(&json_result(run("blindprop-demo predict --json --model sklearn-names.onnx rows.csv")), &local, 0.02);

    let classes = local.as_array().unwrap().iter().map(|row| format!("{}\n", row["prediction"].as_str().unwrap()));
    let printed = run("blindprop-demo predict --answer class --model sklearn-names.onnx rows.csv").stdout;
    assert_eq!(String::from_utf8(printed).unwrap(), format!("prediction\n{}", classes.collect::<String>()));
}
