//! ONNX files, ours and other programs', through to a prediction in fixed point; and the offer of a published model.
#![no_main]

use backprop::predict::{Answer, Published};
use network::{FloatNetwork, RowFormat, fit};
use network::{Imported, Model};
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
    if let Ok(imported) = Imported::from_onnx(data, "network/tests/fixtures".as_ref()) {
        publish(&imported.network, &RowFormat::Values(imported.ranges(None)));
    }
    if let Some(offer) = serde_json::from_slice::<Offer>(data).ok().filter(|offer| offer.check().is_ok()) {
        let mut zeros = vec![0; offer.interface.shape.bytes()];
        zeros[0] = 1;
        _ = Published::from_bytes(offer.interface.shape, &zeros).map(|model| predict(&model));
    }
});
