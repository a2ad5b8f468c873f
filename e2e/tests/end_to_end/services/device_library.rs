//! Programs in C, linked to the library for devices.
//!
//! By default that is the one which cargo builds for these tests. `BLINDPROP_DEVICE_LIBRARY` names the folder of
//! another, `BLINDPROP_DEVICE_CC` its C compiler, and `BLINDPROP_DEVICE_RUNNER` an emulator for it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::devices::Fleet;

fn compile(source: &str, fleet: &Fleet) -> Command {
    let library = env::var_os("BLINDPROP_DEVICE_LIBRARY")
        .map_or_else(|| env::current_exe().unwrap().with_file_name(""), PathBuf::from);
    let (sources, program) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../device"), fleet.path(&source.replace('/', "-")));
    let mut compiler = Command::new(env::var("BLINDPROP_DEVICE_CC").unwrap_or("cc".into()));
    compiler.current_dir(sources).args([
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Iinclude",
        &format!("{source}.c"),
    ]);
    compiler.arg("-L").arg(&library).args(["-lblindprop_device", "-o"]).arg(&program);
    assert!(compiler.status().expect("a C compiler is installed").success());
    let mut command = Command::new(env::var("BLINDPROP_DEVICE_RUNNER").unwrap_or("env".into()));
    command.arg(program).args(["x", "phone"]).current_dir(fleet.path("")).env("LD_LIBRARY_PATH", library);
    command
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_program_in_c_decides_as_the_command_line_does() {
    let fleet = Fleet::new();
    fs::write(fleet.path("rows.csv"), "1,12\n,\n2.5,3\n").unwrap();
    fs::write(fleet.path("named.csv"), "x,y\n1,12\n,\n2.5,3\n").unwrap();
    let decisions = fleet.run("elm classify --agent x --local named.csv").stdout;
    let line = |row: serde_json::Value, place: &str| match row["prediction"].as_str() {
        Some(class) => format!("{class} {:.4} {place}\n", row["scores"][class].as_f64().unwrap()),
        None => "no reading\n".into(),
    };
    let rows = || serde_json::Deserializer::from_slice(&decisions).into_iter().map(Result::unwrap);
    let expected = |place| rows().map(|row| line(row, place)).collect::<String>();
    assert_eq!(rows().count(), 3);

    let mut example = compile("examples/classify", &fleet);
    let mut classify = || printed(example.stdin(fs::File::open(fleet.path("rows.csv")).unwrap()));
    assert_eq!(classify(), expected("cloud"));
    // Seven rows need three claims, of one, two and four pads.
    let port = fleet.services.cloud.relay.address.port().to_string();
    assert_eq!(printed(compile("tests/own_transport", &fleet).arg(port)), "y light 10\n");
    fleet.services.cloud.kill();
    assert_eq!(classify(), expected("local"));
}
