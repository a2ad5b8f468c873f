//! Models made by hand, whose predictions can be worked out on paper.

mod coefficients;
mod fit;
mod import;
mod ranges;

use std::io::Write;

use backprop::predict::Entry;
use backprop::{Activation, Epoch, Figure, Holdout, Layer, Network, Outcome, Output, Scaling, Score, Settings};
use blindprop_network::{Contribution, Model, ModelError, Prediction, Predictor, Report};
use table::{ReadOptions, Schema, Table};

/// The code of `x`, and of a numeric label, is its value plus one.
fn schema(label: &str) -> Schema {
    let columns = format!(
        r#"{{ name = "x", type = "number", range = [0, 65534] }},
           {{ name = "ward", type = "category", values = ["a", "b"], other = true }},
           {{ name = "y", {label} }}"#
    );
    Schema::from_toml(&format!("version = 1\nlabel = 'y'\ncolumns = [{columns}]")).unwrap()
}

/// One ReLU of `(x - 100) / 10 + 1 * a + 2 * b + 3 * other`, passed on as it is.
fn network(output: Output) -> Network {
    let plain = || Scaling { scale: 1.0, offset: 0.0 };
    Network {
        feature_limit: 4,
        scaling: vec![Scaling { scale: 0.1, offset: 10.1 }, plain(), plain(), plain()],
        layers: vec![
            Layer { inputs: 4, outputs: 1, weights: vec![1.0, 1.0, 2.0, 3.0], bias: vec![0.0] },
            Layer { inputs: 1, outputs: 1, weights: vec![1.0], bias: vec![0.0] },
        ],
        activation: Activation::Relu,
        output,
        label_scaling: (output == Output::Number).then_some(Scaling { scale: 0.01, offset: 10.01 }),
        epsilon: None,
        survival: None,
    }
}

fn regression() -> Model {
    Model::new(&schema("type = 'number', range = [0, 65534]"), &network(Output::Number)).unwrap()
}

fn predict(model: &Model, text: &str) -> (Vec<Prediction>, Vec<String>) {
    let model = Model::from_onnx(&model.to_onnx()).unwrap();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    let table = Table::open(file.path(), &ReadOptions::default(), Some(model.schema())).unwrap();
    let (mut predictor, mut predictions) = (Predictor::new(&model, &table).unwrap(), Vec::new());
    table.each_row(|row| predictor.predict(row).map(|prediction| predictions.push(prediction))).unwrap();
    (predictions, predictor.warnings())
}

#[test]
fn scaling_clamps_categories_and_empty_cells_are_in_the_model() {
    let (predictions, warnings) =
        predict(&regression(), "Ward,x\nA,110\nb,\n,120\nzzz,100\na,70000\na,0\n,\n\na,100\n,\n");
    let expected = [1200.0, 1200.0, 1200.0, 1300.0, 1500.0, 1000.0, 1000.0, 1100.0];
    assert_eq!(predictions.len(), expected.len());
    for (prediction, expected) in predictions.iter().zip(expected) {
        assert!(matches!(prediction, Prediction::Number(value) if (value - expected).abs() < 0.01), "{prediction:?}");
    }
    assert!(matches!(&warnings[..], [only] if only.contains("line 6") && only.contains("outside the range")));
}

#[test]
fn layers_over_named_columns_compute_the_same() {
    let mut centred = network(Output::Number);
    centred.scaling[1] = Scaling { scale: 9.0, offset: 0.5 };
    let model = Model::new(&schema("type = 'number', range = [0, 65534]"), &centred).unwrap();
    let (wanted, _) = predict(&model, "x,ward\n110,a\n,b\n120,\n100,zzz\n70000,b\n");
    let (named, x) = (model.named(), Entry::Number);
    let rows = [
        [x(110.0), Entry::Category(0)],
        [Entry::Empty, Entry::Category(1)],
        [x(120.0), Entry::Empty],
        [x(100.0), Entry::Unlisted],
        [x(70000.0), Entry::Category(1)],
    ];
    for (row, wanted) in rows.iter().zip(wanted) {
        let got = named.network.predict(&named.inputs(row)).into();
        assert!(matches!((&got, &wanted), (Prediction::Number(a), Prediction::Number(b)) if (a - b).abs() < 0.01));
    }
}

#[test]
fn one_output_is_the_probability_of_the_second_class() {
    let model = Model::new(&schema("type = 'boolean'"), &network(Output::Sigmoid)).unwrap();
    let (predictions, _) = predict(&model, "x,ward\n100,a\n");
    let [Prediction::Class { index: 1, probabilities }] = &predictions[..] else { panic!("{predictions:?}") };
    assert!((probabilities[0] - 0.268_941).abs() < 1e-5 && (probabilities[1] - 0.731_059).abs() < 1e-5);
}

#[test]
fn a_column_far_from_zero_loses_no_precision() {
    let text = "version = 1\nlabel = 'y'\ncolumns = [
        { name = 'x', type = 'number', range = [1700000000, 1700065534] },
        { name = 'ward', type = 'category', values = ['a', 'b'], other = true },
        { name = 'y', type = 'number', range = [0, 65534] }]";
    let model = Model::new(&Schema::from_toml(text).unwrap(), &network(Output::Number)).unwrap();
    // As 32-bit floats, both numbers would be 1700000128.
    let (predictions, _) = predict(&model, "x,ward\n1700000110,a\n1700000120,a\n");
    let [Prediction::Number(first), Prediction::Number(second)] = predictions[..] else { panic!("{predictions:?}") };
    assert!((first - 1200.0).abs() < 0.01 && (second - 1300.0).abs() < 0.01, "{first} and {second}");
}

#[test]
fn a_narrow_column_of_ordinary_numbers_stays_in_32_bits() {
    let text = "version = 1\nlabel = 'y'\ncolumns = [
        { name = 'year', type = 'number', range = [2015, 2025] },
        { name = 'ward', type = 'category', values = ['a', 'b'], other = true },
        { name = 'y', type = 'boolean' }]";
    let mut network = network(Output::Sigmoid);
    network.scaling[0] = Scaling { scale: 1.0 / 13_000.0, offset: 2.5 };
    let model = Model::new(&Schema::from_toml(text).unwrap(), &network).unwrap();
    assert!(!String::from_utf8_lossy(&model.to_onnx()).contains("origins"));
}

#[test]
fn the_file_of_a_noisy_model_states_its_guarantee() {
    let model =
        Model::new(&schema("type = 'boolean'"), &Network { epsilon: Some(8.0), ..network(Output::Sigmoid) }).unwrap();
    assert!(String::from_utf8_lossy(&model.to_onnx()).contains("epsilon 8 and delta 1e-6"));
    assert_eq!(Model::from_onnx(&model.to_onnx()).unwrap(), model);
}

#[test]
fn damaged_files_are_refused_or_read_but_never_panic() {
    let bytes = regression().to_onnx();
    assert_eq!(Model::from_onnx(&bytes).unwrap(), regression());
    for at in 0..bytes.len() {
        assert!(Model::from_onnx(&bytes[..at]).is_err());
        let mut changed = bytes.clone();
        changed[at] ^= 1;
        let _ = Model::from_onnx(&changed);
    }
    let at = bytes.windows(12).position(|window| window == b"{\"version\":1").unwrap();
    let mut later = bytes;
    later[at + 11] = b'3';
    assert!(matches!(Model::from_onnx(&later), Err(ModelError::Version(3))));
    let three_classes = schema("type = 'category', values = ['p', 'q', 'r']");
    assert!(matches!(Model::new(&three_classes, &network(Output::Softmax)), Err(ModelError::Damaged)));
}

#[test]
fn the_report_has_its_figures_and_keeps_names_as_text() {
    let score = Score { rows: 20, loss: 0.4, accuracy: Some(0.85), rmse: None };
    let holdout = Holdout {
        rows: 20,
        confusion: vec![vec![14, 1], vec![2, 3]],
        accuracy: Some(Figure { value: 0.85, noise: 0.0, interval: Some([0.64, 0.948]) }),
        baseline: Some(0.75),
        ..Holdout::default()
    };
    let epochs = vec![Epoch { training: score.clone(), holdout: Some(score) }];
    let outcome = Outcome {
        network: network(Output::Sigmoid),
        epochs,
        training_rows: 20,
        holdout: Some(holdout),
        inference: None,
    };
    let report = Report {
        title: "<script>title",
        job: Some("abc"),
        schema: &schema("type = 'category', values = ['<script>class', 'q']"),
        settings: &Settings::default(),
        outcome: &outcome,
        contributions: &[Contribution { owner: "<script>owner".into(), rows: 9, columns: vec![0], approved: true }],
        model_sha256: "00",
    };
    let page = report.to_html();
    assert!(!page.contains("<script") && !page.contains("NaN") && !page.contains("http:"));
    // Accuracy with its interval, the commonest class's share, and the second class's recall and precision.
    for text in ["85.0%", "(64.0 to 94.8)", "75.0%", "<td>60.0%</td><td>75.0%</td>", "owner", "signed"] {
        assert!(page.contains(text), "{text}");
    }
}

/// These files were written by release 0.1, and every later release must read them.
#[test]
fn a_pinned_model_and_schema_open() {
    let model = Model::from_onnx(include_bytes!("pinned/model.onnx")).unwrap();
    assert_eq!(*model.schema(), Schema::from_toml(include_str!("pinned/schema.toml")).unwrap());
    let (predictions, _) = predict(&model, "age,stage,smoker,crp,haemoglobin\n63,II,no,6.0,\n");
    let [Prediction::Class { probabilities, .. }] = &predictions[..] else { panic!("{predictions:?}") };
    // As onnxruntime computes it.
    assert!((probabilities[1] - 0.93948).abs() < 1e-4, "{probabilities:?}");
}
