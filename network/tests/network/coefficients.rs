//! Regressions on a generated table, against what statsmodels finds for the same rows.

use backprop::fixed::seeded::{Purpose, Stream};
use backprop::predict::Answer;
use backprop::privacy::NoiseSeed;
use backprop::{Join, Optimizer, Outcome, Program, Settings, train_clear};
use blindprop_network::{Coefficient, Coefficients, Model, Report, fit};
use table::Schema;

const NUMBER: &str = "type = 'number', range = [100, 6653.4]";
const NAMES: [&str; 7] = ["(intercept)", "age", "twin", "skewed", "ward=b", "ward=<c>", "rare"];

/// The value of a code on that axis.
fn value(code: u16) -> f64 {
    100.0 + f64::from(code - 1) / 10.0
}

/// `twin` is nearly `age`, `skewed` has values ten deviations out, and `rare` is true in ten rows. No row is of the
/// first ward. The last code is a number that depends on them all.
fn row(index: u64) -> [u16; 6] {
    let draw = |at, count| Stream::new(7, Purpose::Weights, index).below(at, count);
    let (age, gap, skewed) = (20_000 + draw(0, 20_000), draw(1, 600), 1 + 60_000 / (1 + draw(2, 400)));
    let (ward, rare) = ([0, 0, 0, 0, 0, 1, 1, 1, 1, 2][draw(3, 10) as usize], i64::from(draw(4, 40) == 0));
    let chance = draw(5, 8000) + draw(6, 8000) + draw(7, 8000) - 20_000;
    let score = age + 16 * gap + skewed / 8 + 3000 * ward - 4000 * rare + chance;
    [age, age + gap, skewed, 2 + ward, 1 + rare, score].map(|code| code as u16)
}

fn with_class([age, twin, skewed, ward, rare, score]: [u16; 6]) -> [u16; 6] {
    [age, twin, skewed, ward, rare, 1 + u16::from(score > 30_000)]
}

struct Fitted {
    schema: Schema,
    settings: Settings,
    outcome: Outcome,
}

fn plain() -> Settings {
    Settings { hidden: Vec::new(), l2: Some(0.0), holdout: 0.0, ..Settings::default() }.preferring_newton()
}

fn fitted(label: &str, settings: Settings, edit: impl Fn([u16; 6]) -> [u16; 6]) -> Fitted {
    let schema = Schema::from_toml(&format!(
        "version = 1\nlabel = 'y'\ncolumns = [{{ name = 'age', {NUMBER} }}, {{ name = 'twin', {NUMBER} }}, \
         {{ name = 'skewed', {NUMBER} }}, {{ name = 'ward', type = 'category', values = ['none', 'a', 'b', '<c>'] }}, \
         {{ name = 'rare', type = 'boolean' }}, {{ name = 'y', {label} }}]"
    ))
    .unwrap();
    // The rows of a holdout come last, so the training rows are always the same.
    let rows = if settings.holdout > 0.0 { 500 } else { 400 };
    let pseudonyms = Vec::from_iter((0..u128::from(rows)).map(u128::to_be_bytes));
    let join = Join::new(&schema.layout(), &settings, &[(&[0, 1, 2, 3, 4, 5], &pseudonyms)]).unwrap();
    let program = Program::new(schema.layout(), settings.clone(), join).unwrap();
    let (cells, seeds) =
        ([(0..rows).map(row).flat_map(edit).collect()], [1, 2].map(|byte| NoiseSeed::from_bytes([byte; 32])));
    Fitted { outcome: train_clear(&program, &cells, &seeds, &mut |_| ()).unwrap(), schema, settings }
}

fn logistic(settings: Settings, edit: impl Fn([u16; 6]) -> [u16; 6]) -> Fitted {
    fitted("type = 'boolean'", settings, |row| edit(with_class(row)))
}

impl Fitted {
    fn all(&self) -> Coefficients {
        Coefficients::new(&self.schema, &self.settings, &self.outcome).unwrap()
    }

    fn notes(&self) -> Vec<Option<&'static str>> {
        self.all().coefficients.iter().map(|own| own.note).collect()
    }

    fn model(&self) -> Model {
        Model::from_onnx(&Model::new(&self.schema, &self.outcome.network).unwrap().to_onnx()).unwrap()
    }

    fn assert_agrees(&self, expected: [[f64; 2]; 7], interval_of_b: [f64; 2]) {
        let found = self.all().coefficients;
        assert_eq!(Vec::from_iter(found.iter().map(|own| &own.name)), NAMES);
        for (own, [estimate, error]) in found.iter().zip(expected) {
            assert!((own.estimate.unwrap() - estimate).abs() < 0.02 * error, "{own:?} against {estimate}");
            assert!((own.standard_error.unwrap() / error - 1.0).abs() < 0.01, "{own:?} against {error}");
        }
        assert_eq!(found[4].reference.as_deref(), Some("a"));
        let width = |[low, high]: [f64; 2]| high - low;
        assert!((width(found[4].interval.unwrap()) / width(interval_of_b) - 1.0).abs() < 0.002);
    }

    /// The file's first layer, worked out from its own constants, gives what the coefficients do.
    fn assert_is_the_model(&self, rows: impl Iterator<Item = [u16; 6]>) {
        let ((network, features), found) = (self.model().on_codes(), self.all().coefficients);
        for row in rows {
            let term = |own: &Coefficient| match NAMES.iter().position(|name| *name == own.name) {
                Some(0) => 1.0,
                Some(number @ 1..=3) => value(row[number - 1]),
                Some(ward @ 4..=5) => f64::from(usize::from(row[3]) == ward - 1),
                Some(_) => f64::from(row[4] - 1),
                None => f64::from(own.name == "ward=a" && row[3] == 2),
            };
            let sum: f64 = found.iter().map(|own| own.estimate.unwrap() * term(own)).sum();
            let output = network.layers[0].sums(&features.of(&row.map(f64::from)[..5]))[0];
            assert!((sum - output).abs() < 1e-4 * output.abs().max(1.0), "{sum} against {output}");
        }
    }
}

#[test]
fn a_fit_without_standard_errors_blames_its_settings_if_the_table_would_do() {
    let notes = logistic(Settings { optimizer: backprop::Optimizer::Adam, ..plain() }, |row| row).all().notes.concat();
    assert!(notes.contains("the chosen optimiser") && !notes.contains("128"), "{notes}");
}

#[test]
fn a_logistic_regression_is_that_of_statsmodels() {
    let fitted = logistic(plain(), |row| row);
    let expected = [
        [-17.1699, 1.70012],
        [-0.060_909_7, 0.010_236_3],
        [0.065_355_1, 0.010_447_3],
        [0.000_230_428, 0.000_401_735],
        [1.26208, 0.341_472],
        [2.42764, 0.591_077],
        [-0.898_152, 0.898_331],
    ];
    fitted.assert_agrees(expected, [0.592_810, 1.931_358]);
    assert_eq!(logistic(Settings { holdout: 0.2, ..plain() }, |row| row).all(), fitted.all());
    fitted.assert_is_the_model((0..400).map(row));
    let [low, high] = fitted.all().coefficients[4].odds_ratio_interval.unwrap();
    assert!((low - 1.809).abs() < 0.01 && (high - 6.899).abs() < 0.03);
}

#[test]
fn a_linear_regression_is_that_of_statsmodels() {
    let fitted = fitted(NUMBER, plain(), |row| row);
    let expected = [
        [-860.288, 116.309],
        [-13.2551, 1.18655],
        [14.2886, 1.18567],
        [0.091_953_8, 0.054_364_6],
        [244.322, 42.2210],
        [570.364, 70.8715],
        [-173.254, 128.138],
    ];
    fitted.assert_agrees(expected, [161.314_848, 327.329_421]);
    fitted.assert_is_the_model((0..400).map(row));
}

#[test]
fn a_fit_that_cannot_be_trusted_says_so_and_has_no_error() {
    let repeated = logistic(plain(), |[age, _, skewed, ward, rare, y]| [age, age / 2, skewed, ward, rare, y]);
    assert_eq!(repeated.notes(), [None, None, Some("aliased"), None, None, None, None]);
    assert_eq!(repeated.all().coefficients[2].estimate, None);

    let never = |[age, twin, skewed, ward, rare, y]: [u16; 6]| [age, twin, skewed, ward, rare, y.min(3 - rare)];
    for epochs in [None, Some(40)] {
        let separated = logistic(Settings { epochs, ..plain() }, never);
        assert_eq!(separated.notes(), [None, None, None, None, None, None, Some("separates")]);
        assert_eq!(separated.all().coefficients[6].standard_error, None);
    }
    let penalised = logistic(Settings { l2: None, ..plain() }, never);
    assert!(penalised.notes() == [None; 7] && penalised.all().notes[1].contains("penalised, with l2 = 1."));

    assert_eq!(logistic(Settings { epochs: Some(4), ..plain() }, |row| row).notes(), [Some("not converged"); 7]);
    let split =
        |[age, twin, skewed, ward, rare, _]: [u16; 6]| [age, twin, skewed, ward, rare, 1 + u16::from(age > 30_000)];
    let wholly = logistic(Settings { epochs: Some(40), ..plain() }, split);
    assert!(wholly.notes()[1].is_some() && wholly.outcome.epochs[39].training.accuracy > Some(0.99));
}

#[test]
fn gradient_descent_gives_the_estimates_of_its_model_and_no_errors() {
    let noisy = Settings { hidden: Vec::new(), ..Settings::with_noise(8.0) }.preferring_newton();
    for (settings, reason) in [(noisy, "noise"), (Settings { optimizer: Optimizer::Adam, ..plain() }, "Newton")] {
        let fitted = logistic(settings, |row| row);
        assert!(fitted.all().coefficients.iter().all(|own| own.standard_error.is_none() && own.interval.is_none()));
        assert!(fitted.all().notes[1].contains(reason));
        // Such a model clamps the far values.
        fitted.assert_is_the_model((0..400).map(row).filter(|row| row[2] < 1000));
    }
}

#[test]
fn a_regression_can_be_published_and_reported() {
    let fitted = logistic(plain(), |row| row);
    let (network, features) = fitted.model().on_codes();
    let rows: Vec<Vec<f64>> = (0..400).map(|index| row(index).map(f64::from)[..5].to_vec()).collect();
    assert!(fit(&network, &features, &rows, Answer::Probabilities).unwrap().1.largest_error < 0.05);

    let Fitted { schema, settings, outcome } = &fitted;
    let report = Report { title: "t", job: None, schema, settings, outcome, contributions: &[], model_sha256: "" };
    let page = report.to_html();
    assert!(page.contains("ward=&lt;c&gt;") && page.contains("Odds ratio"));
}
