//! The registration page and the administrator's console.

use actix_web::{
    HttpRequest, HttpResponse, ResponseError, get,
    http::StatusCode,
    post,
    web::{Data, Form, Path, ServiceConfig},
};
use maud::{Markup, html};
use protocol::{Fingerprint, Profile, PublicKeys, Standing, limits};
use serde::Deserialize;
use service::{
    HttpError, Result, ServiceContext,
    open_jobs::Cancellation,
    operator::{Operator, require_same_origin},
    page,
};

use crate::{
    open_jobs,
    register::{self, Registration},
    state::TrustAgentState,
};

pub fn configure(config: &mut ServiceConfig) {
    config.service(registration_page).service(apply).service(console).service(decide).service(cancel_job);
}

#[derive(Default, Deserialize)]
struct Application {
    organisation: String,
    contact: String,
    public_key: String,
}

fn registration_form(context: &ServiceContext, filled: &Application, error: Option<HttpError>) -> HttpResponse {
    let field = |name: &str, label: &str, value: &str, hint: Markup| {
        html! {
            label for=(name) { (label) }
            input id=(name) name=(name) value=(value) required maxlength=(limits::TEXT_CHARS) spellcheck="false"
                aria-describedby={ (name) "-hint" };
            p.hint id={ (name) "-hint" } { (hint) }
        }
    };
    let content = html! {
        p.lead { "Once the administrator has activated your organisation, it can join studies and train on data that it never shows." }
        form.card.narrow method="post" action="/" {
            @if let Some(error) = &error { p.alert role="alert" { "Not registered: " (error) "." } }
            (field("organisation", "Organisation", &filled.organisation, html! { "The other members of your studies see this name." }))
            (field("contact", "Contact", &filled.contact, html! { "An email address or phone number. Only the administrator sees it." }))
            (field("public_key", "Public key", &filled.public_key, html! {
                "The line that " code { "blindprop public-key" } " prints. Never paste the key file."
            }))
            button.primary { "Register" }
        }
        p.hint { a href="/console" { "Administrator's console" } }
    };
    page::render(
        context,
        None,
        error.map_or(StatusCode::OK, |error| error.status_code()),
        "Register an organisation",
        content,
    )
}

#[get("/")]
async fn registration_page(context: Data<ServiceContext>) -> HttpResponse {
    registration_form(&context, &Application::default(), None)
}

#[post("/")]
async fn apply(state: Data<TrustAgentState>, request: HttpRequest, form: Form<Application>) -> HttpResponse {
    let applied = async {
        require_same_origin(&request)?;
        state.throttle.admit(&request)?;
        let keys: PublicKeys = form.public_key.trim().parse()?;
        let profile = Profile { organisation: form.organisation.trim().into(), contact: form.contact.trim().into() };
        register::apply(&state.context, keys, &profile, None).await.map(|_| keys.fingerprint())
    };
    match applied.await {
        Ok(fingerprint) => {
            let content = html! {
                .card.narrow {
                    p { "Your fingerprint is " code { (fingerprint) } }
                    p { "The administrator will confirm it with you before activating it. Give it also to whoever invites you to a study." }
                }
            };
            page::render(&state.context, None, StatusCode::OK, "Registration received", content)
        }
        Err(error) => registration_form(&state.context, &form, Some(error)),
    }
}

fn owner_table(operator: &Operator, owners: &[Registration]) -> Markup {
    let choices = |standing| match standing {
        Standing::Pending => &[("Activate", Standing::Active, "primary"), ("Reject", Standing::Rejected, "danger")][..],
        Standing::Active => &[("Suspend", Standing::Suspended, "danger")],
        Standing::Suspended => &[("Reinstate", Standing::Active, "")],
        Standing::Rejected => &[("Activate", Standing::Active, "")],
    };
    html! {
        .card { table {
            thead { tr { th { "Organisation" } th { "Fingerprint" } th { "Registered" } th { "Standing" } th.number { "Decision" } } }
            tbody { @for owner in owners { tr {
                th scope="row" { (owner.organisation) p.hint { (owner.contact) } }
                td { code { (owner.id) } }
                td { (page::time(owner.registered_at)) }
                td { (page::badge(owner.standing)) }
                td { form.actions method="post" action={ "/console/owners/" (owner.id) } {
                    (operator.form_token())
                    input type="hidden" name="organisation" value=(owner.organisation);
                    @for (verb, standing, class) in choices(owner.standing) {
                        button class=(class) name="standing" value=(standing) aria-label={ (verb) " " (owner.organisation) } { (verb) }
                    }
                } }
            } } }
        } }
    }
}

#[get("/console")]
async fn console(context: Data<ServiceContext>, operator: Operator) -> Result<HttpResponse> {
    let (pending, decided): (Vec<_>, Vec<_>) =
        register::all(&context).await?.into_iter().partition(|owner| owner.standing == Standing::Pending);
    let open = open_jobs::all(&context).await?;
    let cloud = register::trusted_cloud(&mut context.database.read()).await?;
    let restores = service::facts::restores::alerts(&mut context.database.read()).await?;
    let content = html! {
        (restores)
        p.lead { "Anyone can register under any name. Before you activate an owner, confirm its fingerprint with the organisation by a way that you already trust." }
        @for (heading, owners) in [("Waiting for you", &pending), ("Decided", &decided)] {
            h2 { (heading) }
            @if owners.is_empty() { p.empty { "Nobody." } } @else { (owner_table(&operator, owners)) }
        }
        (service::open_jobs::table(&operator, &open))
        h2 { "Cloud" }
        @if let Some(cloud) = cloud {
            p { "Jobs are run with the cloud whose key is " code { (cloud) } }
        } @else {
            p.alert { "No cloud is trusted yet. Run " code { "blindprop-trust-agent trust-cloud FINGERPRINT" } "." }
        }
    };
    Ok(page::render(&context, Some(&operator), StatusCode::OK, "Owners", content))
}

#[post("/console/cancellations")]
async fn cancel_job(
    context: Data<ServiceContext>,
    operator: Operator,
    request: HttpRequest,
    form: Form<Cancellation>,
) -> HttpResponse {
    form.answer(&context, &operator, &request, open_jobs::cancel).await
}

#[derive(Deserialize)]
struct Decision {
    form_token: String,
    organisation: String,
    standing: Standing,
}

#[post("/console/owners/{owner}")]
async fn decide(
    context: Data<ServiceContext>,
    operator: Operator,
    request: HttpRequest,
    owner: Path<Fingerprint>,
    form: Form<Decision>,
) -> HttpResponse {
    let decided = async {
        operator.check_form(&request, &form.form_token)?;
        register::set_standing(&context, *owner, form.standing, Some(&form.organisation)).await
    };
    decided.await.map_or_else(|error| page::refused(&context, &operator, &error), |_| service::redirect("/console"))
}
