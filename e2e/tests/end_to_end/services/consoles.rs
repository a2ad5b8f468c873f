//! The pages over plain HTTP. `e2e/tests/browser_check.py` drives them in a browser.

use owner::Client;
use protocol::{Identity, Standing};

use super::{
    fixture::schema,
    harness::{Consortium, Service, http},
};

const MARKUP: &str = "<script>alert('\"&')</script>";

pub struct Browser<'a> {
    pub service: &'a Service,
    pub cookie: String,
    pub site: &'static str,
}

impl Browser<'_> {
    pub fn get(&self, path: &str) -> (u16, String) {
        let mut response = http().get(self.service.url(path)).header("cookie", &self.cookie).call().unwrap();
        assert!(response.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    pub fn post(&mut self, path: &str, form: &[(&str, &str)]) -> (u16, String) {
        let request =
            http().post(self.service.url(path)).header("cookie", &self.cookie).header("sec-fetch-site", self.site);
        let mut response = request.send_form(form.iter().copied()).unwrap();
        if let Some(cookie) = response.headers().get("set-cookie").map(|cookie| cookie.to_str().unwrap()) {
            assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Strict"));
            self.cookie = cookie.split(';').next().unwrap().into();
        }
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// Signs in, and returns the session's form token.
    pub fn sign_in(&mut self) -> String {
        assert_eq!(self.post("/console/sign-in", &[("token", "a guess")]).0, 403);
        assert_eq!(self.get("/console"), (303, String::new()));
        assert_eq!(self.post("/console/sign-in", &[("token", &self.service.admin_token())]).0, 303);
        self.get("/console").1.split_once("name=\"form_token\" value=\"").unwrap().1[..64].into()
    }
}

#[track_caller]
fn shows_escaped((_, page): (u16, String)) {
    assert!(page.contains("&lt;script&gt;alert") && !page.contains("<script>alert"), "{page}");
}

#[test]
fn the_pages_escape_text_and_obey_only_the_administrators_own_forms() {
    let services = Consortium::start();
    let mut browser = Browser { service: &services.trust_agent, cookie: String::new(), site: "same-origin" };
    let owner = Client::new(Identity::generate(), services.endpoints()).unwrap();
    let key = owner.identity().public_keys().to_string();
    let form = |key| [("organisation", MARKUP), ("contact", MARKUP), ("public_key", key)];
    let mistyped = browser.post("/", &form(&key[..key.len() - 4]));
    assert_eq!(mistyped.0, 400);
    shows_escaped(mistyped);
    assert!(browser.post("/", &form(&key)).1.contains(&owner.fingerprint().to_string()));

    let path = format!("/console/owners/{}", owner.fingerprint());
    let activate_as = |browser: &mut Browser, token: &str, name: &str| {
        browser.post(&path, &[("form_token", token), ("organisation", name), ("standing", "active")]).0
    };
    let activate = |browser: &mut Browser, token: &str| activate_as(browser, token, MARKUP);
    activate(&mut browser, "");
    let token = browser.sign_in();
    shows_escaped(browser.get("/console"));
    assert_eq!(activate(&mut browser, &"0".repeat(64)), 403);
    browser.site = "same-site";
    assert_eq!(activate(&mut browser, &token), 403);
    assert_eq!(owner.standing().unwrap(), Standing::Pending);
    browser.site = "same-origin";
    assert_eq!(activate_as(&mut browser, &token, "The name that it had before"), 409);
    assert_eq!(activate(&mut browser, &token), 303);
    assert_eq!(owner.standing().unwrap(), Standing::Active);

    let study = owner.create_study(MARKUP, &schema(), &[]).unwrap();
    let mut at_cloud = Browser { service: &services.cloud, cookie: browser.cookie.clone(), site: "same-origin" };
    let page = format!("/console/studies/{}", study.id);
    assert_eq!(at_cloud.get(&page), (303, String::new()));
    at_cloud.sign_in();
    shows_escaped(at_cloud.get("/console"));
    shows_escaped(at_cloud.get(&page));

    let copied = Browser { cookie: browser.cookie.clone(), ..browser };
    browser.post("/console/sign-out", &[("form_token", &token)]);
    assert_eq!(copied.get("/console").0, 303);
}
