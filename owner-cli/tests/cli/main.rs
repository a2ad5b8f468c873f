//! The commands that need no server. The others are tested with the demo.

use std::fs;
use std::path::Path;
use std::process::Command;

use clap::CommandFactory;
use serde_json::Value;

/// Standard output on success, standard error on failure.
fn run(folder: &Path, arguments: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_blindprop"));
    let output = command.current_dir(folder).args(arguments.split_whitespace()).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() || out.is_empty(), "a failure printed {out}");
    if output.status.success() { Ok(out) } else { Err(errors) }
}

/// A folder with `data.csv`, whose class follows `x`.
fn with_data(classes: [&str; 2]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let row =
        |row: usize| format!("{row},{},{},{}\n", row * 7 % 40, ["u", "v"][row % 3 / 2], classes[row * 7 % 40 / 20]);
    fs::write(folder.path().join("data.csv"), format!("id,x,group,y\n{}", (0..120).map(row).collect::<String>()))
        .unwrap();
    folder
}

#[test]
fn a_drafted_schema_checks_and_trains_like_the_inferred_one() {
    let folder = with_data(["low", "high"]);
    let json = |arguments| run(folder.path(), &format!("--json {arguments}")).unwrap().parse::<Value>().unwrap();
    assert_eq!(json("schema data.csv --out schema.toml")["label"], "y");
    assert!(run(folder.path(), "schema data.csv --out schema.toml").unwrap_err().contains("may hold your edits"));
    assert_eq!(json("check data.csv --schema schema.toml")["rows"], 120);
    assert_eq!(json("dry-run data.csv --schema schema.toml"), json("dry-run data.csv"));
    assert!(run(folder.path(), "dry-run data.csv --schema schema.toml --label x").is_err());
}

#[test]
fn predictions_match_columns_by_name_and_stay_text() {
    let folder = with_data(["=low()", "high"]);
    let folder = folder.path();
    run(folder, "dry-run data.csv --out .").unwrap();
    let predict = |text: &str, flags: &str| {
        fs::write(folder.join("new.csv"), text).unwrap();
        run(folder, &format!("predict --model model.onnx new.csv {flags}"))
    };
    let printed = predict("Group;note;X;ID\nv;a;38;007\n;b;1,5;@b\n", "").unwrap();
    let rows: Vec<Vec<&str>> = printed.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(rows[0], ["id", "prediction", "probability_=low()", "probability_high"]);
    assert_eq!((&rows[1][..2], &rows[2][..2], rows.len()), (&["007", "high"][..], &["'@b", "'=low()"][..], 3));

    let json: Value = predict("x,group\n1,u\n38,v\n", "--json").unwrap().parse().unwrap();
    assert_eq!(json[0]["prediction"], "=low()");
    assert!(json[1]["probabilities"]["high"].as_f64() > Some(0.9));
    assert!(predict("x\n38\n", "").unwrap_err().contains("--allow-absent"));
    assert!(predict("x\n38\n", "--allow-absent").unwrap().contains("\nhigh,"));
    assert!(predict("x,group\n1,u\nmany,u\n", "").unwrap_err().contains("line 3"));
    assert!(run(folder, "predict --model data.csv data.csv").unwrap_err().contains("not an ONNX model"));
}

#[test]
fn file_flags_and_merged_drafts_give_the_model_of_a_tidy_file() {
    let folder = with_data(["low", "high"]);
    let folder = folder.path();
    let tidy = fs::read_to_string(folder.join("data.csv")).unwrap().replace(",39,", ",,");
    let own = tidy.replace(",,", ",-5,").replace("group", "Größe");
    fs::write(folder.join("data.csv"), tidy).unwrap();
    fs::write(folder.join("own.csv"), own.chars().map(|latin| latin as u8).collect::<Vec<_>>()).unwrap();
    fs::write(folder.join("own.map"), "version = 1\ncolumns.group.from = 'Größe'").unwrap();
    assert!(run(folder, "schema own.csv").unwrap_err().contains("--encoding"));
    let flags = "--encoding latin1 --missing -5,UNK --mapping own.map";
    run(folder, &format!("schema own.csv {flags} --out own.toml")).unwrap();
    run(folder, "schema data.csv --out data.toml").unwrap();
    run(folder, "schema data.toml own.toml --out both.toml").unwrap();
    let model = |file: &str| run(folder, &format!("dry-run {file} --schema both.toml")).unwrap();
    assert_eq!(model("data.csv"), model("own.csv --encoding latin1 --mapping own.map"));
}

#[test]
fn hidden_characters_reach_no_terminal_page_sheet_or_tensor_name() {
    let folder = with_data(["lo\u{202e}w", "high"]);
    let folder = folder.path();
    let columns = r#"{ name = "x\u200f", type = "number", range = [0, 40] },
        { name = "y", type = "category", values = ["lo\u202ew", "high"] }"#;
    fs::write(folder.join("old.toml"), format!("version = 1\nid = 'id'\nlabel = 'y'\ncolumns = [{columns}]")).unwrap();
    fs::write(folder.join("new.csv"), "id,x\na\u{1b}[2J,1\n").unwrap();
    run(folder, "dry-run data.csv --schema old.toml --out .").unwrap();
    let commands = ["check data.csv --schema old.toml", "predict --model model.onnx new.csv", "schema data.csv"];
    let printed = commands.map(|command| ["", "--json"].map(|json| run(folder, &format!("{json} {command}")).unwrap()));
    let refusal = run(folder, "schema \u{202e}\u{1b}.csv").unwrap_err();
    let page = fs::read_to_string(folder.join("report.html")).unwrap();
    for text in printed.as_flattened().iter().chain([&refusal, &page]) {
        assert!(!text.contains(['\u{202e}', '\u{200f}', '\u{1b}']), "{text:?}");
    }
    assert!(String::from_utf8_lossy(&fs::read(folder.join("model.onnx")).unwrap()).contains("\n\u{4}x\u{fffd}"));
}

#[test]
fn every_command_has_examples_that_parse_and_a_place_in_the_reference() {
    let program = blindprop::cli::Cli::command();
    program.clone().debug_assert();
    let pages = [
        include_str!("../../../docs/reference.md"),
        include_str!("../../../docs/prediction.md"),
        include_str!("../../../docs/elm.md"),
    ];
    let reference = pages.concat();
    let groups = program.get_subcommands();
    for command in groups.flat_map(|group| group.get_subcommands().chain((!group.has_subcommands()).then_some(group))) {
        let name = command.get_name();
        assert!(
            ["`", "`study ", "`model ", "blindprop elm "]
                .iter()
                .any(|start| reference.contains(&format!("{start}{name}"))),
            "{name}"
        );
        let help = command.get_after_help().expect(name).to_string().replace("\\\n", "");
        // Each quoted text becomes one word.
        let pieces = help.split('"').enumerate();
        let help: String = pieces.map(|(at, piece)| piece.replace(' ', if at % 2 == 1 { "_" } else { " " })).collect();
        for example in help
            .replace("FINGERPRINT", &"0".repeat(32))
            .replace("LETTER", &"0".repeat(64))
            .lines()
            .filter(|line| line.starts_with("  blindprop"))
        {
            let words = example.split_whitespace().take_while(|word| ![">", "&&"].contains(word));
            program.clone().try_get_matches_from(words).expect(example);
        }
    }
    assert!(run(Path::new("."), "completions bash").unwrap().contains("--balance-classes"));
}

#[test]
fn a_schema_of_version_1_gives_the_first_releases_model_of_iris() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("../demo/data/iris.csv"), folder.path().join("iris.csv"))
        .unwrap();
    let schema = r#"version = 1
        label = "species"
        columns = [
          { name = "sepal_length", type = "number", range = [0, 20] },
          { name = "sepal_width", type = "number", range = [0, 7] },
          { name = "petal_length", type = "number", range = [0, 20] },
          { name = "petal_width", type = "number", range = [0, 5] },
          { name = "species", type = "category", values = ["setosa", "versicolor", "virginica"], other = false },
        ]"#;
    fs::write(folder.path().join("schema.toml"), schema).unwrap();
    let printed = run(folder.path(), "dry-run iris.csv --schema schema.toml").unwrap();
    assert!(printed.contains("ef065267383a6a621a376f9fc6bfa3de16c6b3e0312c242e7c533c689773983f"), "{printed}");
}
