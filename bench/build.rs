//! Compiles mcl's BGN library, `she`, which the `mcl_rust` package ships as source but does not build.

fn main() {
    println!("cargo:rerun-if-changed=Cargo.toml");
    #[cfg(feature = "peers")]
    compile_she();
}

#[cfg(feature = "peers")]
fn compile_she() {
    use std::path::Path;
    use std::process::Command;

    let metadata = Command::new(env!("CARGO")).args(["metadata", "--format-version=1"]).output().expect("cargo runs");
    let metadata: serde_json::Value = serde_json::from_slice(&metadata.stdout).expect("cargo prints JSON");
    let manifest = (metadata["packages"].as_array().into_iter().flatten())
        .find(|package| package["name"] == "mcl_rust")
        .and_then(|package| package["manifest_path"].as_str())
        .expect("mcl_rust is a dependency");
    let mcl = Path::new(manifest).with_file_name("mcl");
    cc::Build::new()
        .cpp(true)
        .opt_level(3)
        .warnings(false)
        .define("NDEBUG", None)
        .include(mcl.join("include"))
        .file(mcl.join("src/she_c384_256.cpp"))
        .compile("she");
}
