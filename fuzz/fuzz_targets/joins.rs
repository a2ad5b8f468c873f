//! The join in a dossier, which the trust agent takes from the cloud.
#![no_main]

use backprop::{Column, Join, Layout, Program, Settings};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(join) = serde_json::from_slice::<Join>(data) else { return };
    let layout = Layout::new(vec![Column::Number], Column::Category { count: 2 });
    let settings = Settings { hidden: vec![1], epochs: Some(2), batch: Some(10), holdout: 0.0, ..Settings::default() };
    let (shapes, Ok(program)) = (join.shapes(), Program::new(layout, settings, join)) else { return };
    if shapes.iter().map(|shape| shape.rows).sum::<usize>() <= 200 {
        let uploads: Vec<_> = shapes.iter().map(|shape| vec![1; shape.rows * shape.columns.len()]).collect();
        _ = backprop::train_clear(&program, &uploads, &[], &mut |_| ());
    }
});
