//! The stored and signed formats. The vectors were made with Python's PyJWT, pyhpke, cryptography and blake3.

use blindprop_protocol::{
    Address, Blob, Digest, Identity, Profile, PublicKeys, Signed, envelope::EnvelopeKey, job::Approval,
    owner::check_text,
};
use proptest::{prelude::*, test_runner::RngSeed};

const KEY_FILE: &str = r#"{"format":"blindprop-key-v1","fingerprint":"1eb3505a294e22109275ca933300fc72",
    "seeds":["000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"]}"#;
const PROFILE: &str = "eyJhbGciOiJFZERTQSIsImtpZCI6ImJsaW5kcHJvcDEtaVItQjlRUXlsc29jcWU0ZEtWcFQxNzVvSkhtZ19OTlI0b3pjTUJt\
    dkxDRXhKQTc5Q0ttb1J5NC1vQXJITlAwTTk5d3hXejN6VEdNa0VUSUtxUHhSRkI2eiIsInR5cCI6ImJsaW5kcHJvcC5wcm9maWxlLnYxIn0.\
    eyJvcmdhbmlzYXRpb24iOiJOb3J0aCBDbGluaWMiLCJjb250YWN0IjoiZGF0YUBleGFtcGxlLm9yZyJ9.\
    wpZIauo3-zSZ2Z9rDfjsFINigs3QIgQWWg4gzn7dPcqhwjilanSh_pE-zQqktCpG7l-cORrULFUUGnTRdYobDw";
const SEALED: &str = "pIrjSlukBKjk9On-IDYeqZSsxdNxalkF6zTctofzq0sdy6TFhEPE7JQ2axG86dLwzI_yc-3Vtaw";
const ENVELOPE: &str = "AQABAgMEBQYHCAkKCyYipX6ml6dv3eZ0zsZ-Oxq-dO61-d_kIw";

fn load(text: &str) -> Result<Identity, blindprop_protocol::Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("key"), text).unwrap();
    Identity::load(&folder.path().join("key"))
}

#[test]
fn what_other_libraries_made_opens_here() {
    let identity = load(KEY_FILE).unwrap();
    let profile: Signed<Profile> = PROFILE.parse().unwrap();
    assert_eq!(profile.by(identity.fingerprint()).unwrap().organisation, "North Clinic");
    assert!(profile.by(Identity::generate().fingerprint()).is_err());
    assert!(PROFILE.parse::<Signed<Approval>>().is_err());

    let (place, elsewhere) = (Digest::of("example", &[b"place"]), Digest::of("example", &[b"pla", b"ce"]));
    let (sealed, Blob(envelope)) = (SEALED.parse().unwrap(), ENVELOPE.parse().unwrap());
    let key = EnvelopeKey::new(&Vec::from_iter(0..32)).unwrap();
    assert_eq!(*identity.rotated().open(&place, &sealed).unwrap(), b"a secret");
    assert_eq!(*key.open(&place, &envelope).unwrap(), b"a secret");
    assert!(identity.open(&elsewhere, &sealed).is_err() && key.open(&elsewhere, &envelope).is_err());
    assert_ne!(key.wrap(&place, b"a secret"), key.wrap(&place, b"a secret"));
}

#[test]
fn a_key_file_is_private_and_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let (path, identity) = (folder.path().join("home/key"), Identity::generate().rotated());
    identity.save_new(&path).unwrap();
    assert!(Identity::generate().save_new(&path).is_err());
    assert_eq!(Identity::load(&path).unwrap().public_keys(), identity.public_keys());
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&path.metadata().unwrap().permissions()) & 0o777, 0o600);

    for damaged in [KEY_FILE.replace("0001", "0002"), KEY_FILE.replace("-v1", "-v2"), String::new()] {
        let error = load(&damaged).unwrap_err().to_string();
        assert!(error.contains("Restore it") && !error.contains("0a0b0c"), "{error}");
    }
}

#[test]
fn plain_http_is_for_loopback_only() {
    for url in ["http://127.0.0.1:7700/", "http://localhost", "http://[::1]:7700", "https://agent.example"] {
        Address::new(url, None).unwrap();
    }
    for url in
        ["http://agent.example", "http://localhost.example", "http://127.0.0.1@agent.example", "agent.example", ""]
    {
        assert!(Address::new(url, None).is_err(), "{url}");
    }
    assert!(Address::new("https://agent.example", Some("not a certificate".into())).is_err());
}

#[test]
fn a_name_cannot_steer_a_terminal() {
    check_text("name", "Universitätsklinikum 東京").unwrap();
    for name in ["", " ", "two\nlines", "\u{1b}[2J", "cinilC \u{202e}htroN", &"a".repeat(201)] {
        assert!(check_text("name", name).is_err(), "{name:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_slip_in_a_statement_or_a_key_is_noticed(place: prop::sample::Index, character in "[ -~]") {
        let slip = |text: &str| {
            let at = place.index(text.len());
            Some([&text[..at], &character, &text[at + 1..]].concat()).filter(|slipped| slipped != text)
        };
        let signer = *PROFILE.parse::<Signed<Profile>>().unwrap().signer();
        if let Some(Ok(signed)) = slip(PROFILE).map(|text| text.parse::<Signed<Profile>>()) {
            prop_assert!(signed.by(signer.fingerprint()).is_err());
        }
        prop_assert!(slip(&signer.to_string()).is_none_or(|text| text.parse::<PublicKeys>().is_err()));
    }
}
