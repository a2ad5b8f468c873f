//! Imported models on files. Each fixture's CSV file ends in what onnxruntime answers for its rows.

use std::fs;
use std::path::{Path, PathBuf};

use network::Prediction;
use protocol::model::Picture;
use tempfile::TempDir;

use super::columns::Columns;
use super::rows::Rows;
use super::{FitOptions, Fitted, ModelFile, RowOptions};
use crate::error::{Error, Result};
use crate::events::Silent;

type Lines = Vec<Vec<String>>;
type Answers = Vec<(Option<String>, Prediction)>;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../network/tests/fixtures").join(name)
}

/// A fixture's rows in a folder of their own.
struct Case {
    folder: TempDir,
    model: PathBuf,
    /// The header and the rows.
    inputs: Lines,
    wanted: Lines,
}

impl Case {
    fn new(name: &str) -> Self {
        let text = fs::read_to_string(fixture(&format!("sklearn-{name}.csv"))).unwrap();
        let mut inputs: Lines = text.lines().map(|line| line.split(',').map(String::from).collect()).collect();
        let width = inputs[0].iter().position(|name| name.starts_with("prediction")).unwrap();
        let wanted = inputs.iter_mut().map(|line| line.split_off(width)).skip(1).collect();
        Self { folder: tempfile::tempdir().unwrap(), model: fixture(&format!("sklearn-{name}.onnx")), inputs, wanted }
    }

    /// Writes the inputs, each line after `change`, which is given its number too.
    fn write(&self, name: &str, change: impl Fn(usize, &mut Vec<String>)) -> PathBuf {
        let (path, mut lines) = (self.folder.path().join(name), self.inputs.clone());
        lines.iter_mut().enumerate().for_each(|(number, line)| change(number, line));
        fs::write(&path, lines.iter().map(|line| line.join(",") + "\n").collect::<String>()).unwrap();
        path
    }

    fn locally(&self, samples: &[PathBuf], files: &[PathBuf], options: &RowOptions) -> Result<Answers> {
        let (mut model, mut answers) = (ModelFile::load(&self.model)?, Vec::new());
        model.calibrate(samples, None, options, &Silent)?;
        model.open(files, options, &Silent)?.predict(&Silent, &mut |id, prediction| {
            answers.push((id.map(String::from), prediction.clone()));
            Ok(())
        })?;
        Ok(answers)
    }

    fn fit(&self) -> Fitted {
        let options = FitOptions { calibrate: vec![self.write("samples.csv", |_, _| ())], ..FitOptions::default() };
        options.fit(&self.model, &RowOptions::default(), &Silent).unwrap()
    }

    #[track_caller]
    fn assert_as_in_onnxruntime(&self, answers: &Answers, tolerance: f32) {
        assert_eq!(answers.len(), self.wanted.len());
        for ((_, answer), wanted) in answers.iter().zip(&self.wanted) {
            let (numbers, wanted, is_relative) = match answer {
                Prediction::Class { index, probabilities } => {
                    assert_eq!(ModelFile::load(&self.model).unwrap().classes()[*index], wanted[0]);
                    (probabilities, &wanted[1..], false)
                }
                Prediction::Numbers(numbers) => (numbers, &wanted[..], true),
                other => panic!("{other:?}"),
            };
            assert_eq!(numbers.len(), wanted.len());
            for (number, wanted) in numbers.iter().zip(wanted.iter().map(|text| text.parse::<f32>().unwrap())) {
                let unit = if is_relative { wanted.abs() } else { 1.0 };
                assert!((number - wanted).abs() < tolerance * unit, "{number} for {wanted}");
            }
        }
    }
}

/// What a client that has only the offer's interface is answered.
fn in_fixed_point(fitted: &Fitted, files: &[PathBuf], options: &RowOptions) -> Result<Answers> {
    let interface = serde_json::from_str(&serde_json::to_string(fitted.interface()).unwrap()).unwrap();
    let (rows, mut answers) =
        (Rows::open(files, Columns::of(&interface)?, interface.picture, options, &Silent)?, vec![]);
    rows.each(false, &mut |id, row| {
        let words: Vec<i64> = row.iter().enumerate().map(|(at, &x)| interface.shape.input.word_at(at, x)).collect();
        answers.push((id.map(String::from), fitted.model.predict_clear(&words)?.remove(0).into()));
        Ok(())
    })?;
    Ok(answers)
}

fn with_id(number: usize, line: &mut Vec<String>) {
    line.push(if number == 0 { "patient".into() } else { number.to_string() });
}

#[test]
fn exports_answer_as_in_onnxruntime_with_their_columns_in_any_order() {
    let options = RowOptions { id: vec!["Patient".into()], ..RowOptions::default() };
    for case in ["frame", "one-against-rest", "two-numbers", "support-vectors"].map(Case::new) {
        let files = [case.write("new.csv", |number, line| {
            with_id(number, line);
            line.reverse();
        })];
        let local = case.locally(&[case.write("samples.csv", |_, _| ())], &files, &options).unwrap();
        case.assert_as_in_onnxruntime(&local, 1e-4);
        let private = in_fixed_point(&case.fit(), &files, &options).unwrap();
        case.assert_as_in_onnxruntime(&private, 0.02);
        assert_eq!([&local[2].0, &private[2].0], [&Some("3".into()); 2]);
    }
}

#[test]
fn rows_that_the_model_has_no_answer_for_are_refused_by_place() {
    let case = Case::new("frame");
    let fitted = case.fit();
    for (line, column, text, fault) in [
        (2, 5, "east", "line 3, column \"ward\": \"east\" is not one of"),
        (2, 4, "2.5", "\"2.5\" is not one of 1, 2, 3"),
        (2, 3, "", "column \"visits\": the cell is empty"),
        (2, 1, "high", "is not a number"),
        (0, 3, "stays", "it lacks the model's columns [\"visits\"]"),
        (0, 2, "age [years]", "could both be"),
    ] {
        let files = [case.write("new.csv", |number, cells| {
            if number == line {
                cells[column] = text.into();
            }
        })];
        let options = RowOptions::default();
        for refusal in [case.locally(&[], &files, &options), in_fixed_point(&fitted, &files, &options)] {
            let refusal = refusal.unwrap_err().to_string();
            assert!(refusal.contains(fault), "{refusal}");
        }
    }
}

#[test]
fn an_offer_does_not_show_what_empty_cells_are_filled_with() {
    use backprop::predict::{Input, Term};

    let case = Case::new("frame");
    let (fitted, named) = (case.fit(), ModelFile::load(&case.model).unwrap().named());
    let (Term::Number(secret), Term::Number(public), Input::Values { ranges, .. }) =
        (&named.fields[0].terms[0], &fitted.interface.fields[0].terms[0], &fitted.interface.shape.input)
    else {
        panic!("the first column is the age")
    };
    assert!((50.0..60.0).contains(&secret.when_empty) && secret.when_empty != public.when_empty);
    assert_eq!(public.when_empty, ranges[0][0].midpoint(ranges[0][1]));
}

#[test]
fn files_join_by_id_however_it_is_written() {
    let case = Case::new("frame");
    let clinic = case.write("clinic.csv", |number, line| {
        line.drain(..2);
        with_id(number, line);
    });
    let lab = |id: fn(usize) -> String| {
        let lab = case.write("lab.csv", |number, line| {
            line.truncate(2);
            line.push(if number == 0 { "patient".into() } else { id(number) });
        });
        let text = fs::read_to_string(&lab).unwrap();
        let mut lines: Vec<&str> = text.lines().collect();
        lines[1..].reverse();
        fs::write(&lab, lines.join("\n")).unwrap();
        case.locally(&[], &[clinic.clone(), lab], &RowOptions::default())
    };
    case.assert_as_in_onnxruntime(&lab(|number| format!("{number:04}")).unwrap(), 1e-4);
    let refusal = |id| lab(id).unwrap_err().to_string();
    assert!(refusal(|number| format!("L{number}")).contains("no ID in common"));
    assert!(refusal(|number| (number / 2).to_string()).contains("on an earlier row too"));
    assert!(refusal(|number| (number + 1).to_string()).contains("for the ID \"41\""));

    let options = RowOptions { id: vec!["patient".into()], ..RowOptions::default() };
    let others = case.write("others.csv", |number, line| with_id(number + usize::from(number > 0), line));
    let refusal = case.locally(&[], &[case.write("all.csv", with_id), others], &options).unwrap_err();
    assert!(refusal.to_string().contains("seems to mean different rows"), "{refusal}");
}

#[test]
fn the_scale_of_pixels_is_never_guessed_and_labelled_images_confirm_it() {
    // This network tells its classes by 2a - b + c, for values from 0 to 1.
    let (folder, model) = (tempfile::tempdir().unwrap(), fixture("sklearn-names.onnx"));
    let image = |number: u8| {
        let (class, level) = [("low", 10), ("middle", 100), ("high", 220)][usize::from(number % 3)];
        let path = folder.path().join(class).join(format!("{number}.png"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        image::GrayImage::from_pixel(2, 2, [level + number].into()).save(&path).unwrap();
        path
    };
    let fit = FitOptions { calibrate: (0..30).map(image).collect(), calibrates_on_queries: true, ..Default::default() };
    let options = |pixels| RowOptions { picture: Picture { pixels, ..Picture::default() }, ..RowOptions::default() };
    let fit_with = |pixels| fit.fit(&model, &options(pixels), &Silent);
    assert!(matches!(fit_with(None), Err(Error::UnstatedPixels { best: [0.0, 1.0], .. })));
    assert!(matches!(fit_with(Some([0.0, 255.0])), Err(Error::WrongPixels { best: [0.0, 1.0], .. })));
    assert_eq!(fit_with(Some([0.0, 1.0])).unwrap().accuracy.map(|accuracy| accuracy.right), Some(30));

    // A client must state what the publisher has not, except to an offer in the first format.
    let unstated = FitOptions { range: Some([0.0, 1.0]), ..FitOptions::default() };
    let mut fitted = unstated.fit(&model, &options(None), &Silent).unwrap();
    assert!(matches!(in_fixed_point(&fitted, &fit.calibrate, &options(None)), Err(Error::UnknownPixels)));
    let stated = in_fixed_point(&fitted, &fit.calibrate, &options(Some([0.0, 1.0]))).unwrap();
    fitted.interface.fields.clear();
    assert_eq!(in_fixed_point(&fitted, &fit.calibrate, &options(None)).unwrap(), stated);
    let model = ModelFile::load(&model).unwrap();
    assert!(matches!(model.open(&fit.calibrate, &options(None), &Silent), Err(Error::UnknownPixels)));
}
