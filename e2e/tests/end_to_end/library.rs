//! The owner's library without the command line.

#[path = "../../../owner/examples/two_owners.rs"]
#[allow(dead_code, reason = "the test does not call the example's `main`")]
mod two_owners;

use owner::prediction::{FitOptions, PublishOptions};
use owner::{Error, Home, RegisterOptions, Silent};

use crate::commands::{SCHEMA, Site};
use crate::write_csv;

#[test]
fn the_example_trains_a_model_that_its_owners_cannot_publish_without_each_other() {
    let site = Site::new(SCHEMA);
    let (folder, trust_agent, cloud) =
        (site.folder.path(), site.endpoints.trust_agent.url(), site.endpoints.cloud.url());
    let [north, _] = [("north", 0..12), ("south", 12..24)].map(|(name, rows)| {
        write_csv(folder, &format!("{name}.csv"), "x,y", rows, |row| format!("{row}.5,{}", ["no", "yes"][row % 2]));
        // The example waits for the administrator, so activate its keys first.
        let home = Home::new(Some(folder.join(name)));
        let (organisation, contact, trust_agent, cloud) =
            (name.into(), "this example".into(), trust_agent.into(), cloud.into());
        let options = RegisterOptions { organisation, contact, trust_agent, cloud, ..Default::default() };
        site.activate(home.register(&options).unwrap().fingerprint);
        home.client().unwrap()
    });
    let settings = backprop::Settings { hidden: vec![2], epochs: Some(2), batch: Some(8), ..Default::default() };
    let files = ["north.csv", "south.csv"].map(|file| folder.join(file));
    assert_eq!(two_owners::train(trust_agent, cloud, &files, &settings, folder).unwrap().rows, 24);

    let fitted = FitOptions::default().fit(&folder.join("model.onnx"), &Default::default(), &Silent).unwrap();
    let claimed_alone = PublishOptions { trained_alone: true, ..Default::default() };
    let offer = north.publish(&fitted, &claimed_alone).unwrap().model.summary;
    assert_eq!((offer.live, offer.awaiting.len()), (false, 1));
    let outsider = Home::new(Some(folder.join("a"))).client().unwrap();
    assert!(matches!(outsider.publish(&fitted, &Default::default()), Err(Error::UnknownTrainingJob)));
}
