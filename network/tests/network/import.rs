//! Files as PyTorch and scikit-learn export them, against what those libraries predict. `fixtures/make.py` wrote both.

use std::path::{Path, PathBuf};

use backprop::predict::Reply;
use blindprop_network::{ImportError, Imported, Meaning};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn bytes(name: &str) -> Vec<u8> {
    std::fs::read(fixture(name)).unwrap()
}

#[derive(serde::Deserialize)]
struct Expected {
    rows: Vec<Vec<f64>>,
    outputs: Vec<Vec<f64>>,
    classes: Vec<String>,
}

#[test]
fn exports_predict_what_their_libraries_do() {
    let scikit_learn = ["names", "binary", "identity", "regression"].map(|name| format!("sklearn-{name}"));
    let pytorch = ["softmax", "logits", "script", "sigmoid", "external"].map(|name| format!("torch-{name}"));
    for name in scikit_learn.iter().chain(&pytorch) {
        let meaning = (name == "torch-logits").then_some(Meaning::Logits);
        let Imported { named: imported, axes, .. } =
            Imported::from_onnx(&bytes(&format!("{name}.onnx")), &fixture(""), meaning).unwrap();
        let expected: Expected = serde_json::from_slice(&bytes(&format!("{name}.json"))).unwrap();
        assert_eq!(imported.classes, expected.classes, "{name}");
        assert_eq!(axes, if name.starts_with("torch") { &[1, 2, 2][..] } else { &[4] }, "{name}");
        for (row, wanted) in expected.rows.iter().zip(&expected.outputs) {
            let outputs = match imported.network.predict(row) {
                Reply::Number(number) => vec![number],
                Reply::Numbers(numbers) => numbers,
                Reply::Class { probabilities, .. } => probabilities,
            };
            let is_close =
                outputs.len() == wanted.len() && outputs.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-4);
            assert!(is_close, "{name}: {outputs:?} for {wanted:?}");
        }
    }
}

#[test]
fn what_cannot_be_computed_is_refused_by_name() {
    for (name, folder, cause) in [
        ("torch-conv.onnx", "", "it uses Conv;"),
        ("torch-residual.onnx", "", "its operator Add joins"),
        ("torch-external.onnx", "elsewhere", "torch-external.onnx.data, which must lie beside it"),
        ("torch-sigmoid.json", "", "not an ONNX model"),
    ] {
        let refusal = Imported::from_onnx(&bytes(name), &fixture(folder), None).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn bare_outputs_are_read_only_as_their_owner_says() {
    let import = |meaning| Imported::from_onnx(&bytes("torch-logits.onnx"), &fixture(""), meaning);
    assert!(matches!(import(None), Err(ImportError::UnknownMeaning(3))));
    let named = import(Some(Meaning::Numbers)).unwrap().named;
    assert!(named.classes.is_empty() && matches!(named.network.predict(&[0.0; 4]), Reply::Numbers(_)));
}

#[cfg(unix)]
#[test]
fn weights_are_not_read_through_a_link() {
    let (folder, data) = (tempfile::tempdir().unwrap(), "torch-external.onnx.data");
    std::os::unix::fs::symlink(fixture(data), folder.path().join(data)).unwrap();
    let refusal = Imported::from_onnx(&bytes("torch-external.onnx"), folder.path(), None).unwrap_err().to_string();
    assert!(refusal.contains("behind a link"), "{refusal}");
}

#[test]
fn no_changed_byte_panics_the_import() {
    for name in ["sklearn-binary.onnx", "sklearn-frame.onnx", "sklearn-one-against-rest.onnx", "torch-script.onnx"] {
        let (original, mut refused) = (bytes(name), 0);
        for (at, change) in (0..original.len()).flat_map(|at| [(at, 1), (at, 0x82)]) {
            let mut changed = original.clone();
            changed[at] ^= change;
            refused += usize::from(Imported::from_onnx(&changed, &fixture(""), None).is_err());
        }
        assert!(refused > original.len() / 4);
    }
}
