//! ONNX files, ours and other programs', through to a prediction in fixed point; and the offer of a published model.
#![no_main]

use backprop::predict::{Answer, Entry, Published};
use network::{Calibration, ImportOptions, Imported, Meaning, Model};
use network::{FloatNetwork, RowFormat, fit};
use protocol::model::Offer;

fn predict(model: &Published) {
    _ = model.predict_clear(&vec![0; model.shape().input.width()]);
}

fn publish(network: &FloatNetwork, features: &RowFormat) {
    if let Ok((model, _)) = fit(network, features, &[], Answer::Probabilities) {
        predict(&Published::from_bytes(model.shape().clone(), &model.to_bytes()).unwrap());
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(model) = Model::from_onnx(data) {
        assert_eq!(Model::from_onnx(&model.to_onnx()).unwrap(), model);
        let (network, features) = model.on_codes();
        publish(&network, &features);
    }
    if let Ok(imported) = Imported::from_onnx(data, "network/tests/fixtures".as_ref(), Some(Meaning::Logits)) {
        let named = &imported.named;
        let mut calibration = Calibration::default();
        for entry in [Entry::Empty, Entry::Number(1.0), Entry::Category(0), Entry::Unlisted] {
            let row = vec![entry; named.fields.len()];
            named.network.predict(&named.inputs(&row));
            calibration.add(&row);
        }
        _ = imported.fit(&calibration, ImportOptions::default()).map(|fitted| predict(&fitted.model));
    }
    if let Some(offer) = serde_json::from_slice::<Offer>(data).ok().filter(|offer| offer.check().is_ok()) {
        let mut zeros = vec![0; offer.interface.shape.bytes()];
        zeros[0] = 1;
        _ = Published::from_bytes(offer.interface.shape, &zeros).map(|model| predict(&model));
    }
});
