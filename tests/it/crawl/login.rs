//! OAuth: a person's login, refreshing it, and client credentials.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;
use crate::support::tool;

/// Runs `servers login` and plays the browser.
fn log_in(sandbox: &Sandbox, server: &str) {
    let mut login = command(sandbox, &["servers", "login", server, "--no-browser"], &[]);
    let mut login = login.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
    let page = lines.find(|line| line.starts_with("http")).expect("a page to open");
    let browser = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();

    let query = url::Url::parse(&page).unwrap();
    let (_, callback) = query.query_pairs().find(|(name, _)| name == "redirect_uri").unwrap();
    assert_holds(
        browser.get(format!("{callback}?code=x&state=wrong")).send().unwrap().text().unwrap(),
        "not the login",
    );
    assert_holds(browser.get(page).send().unwrap().text().unwrap(), "You can close");
    let rest: Vec<String> = lines.collect();
    assert!(login.wait().unwrap().success(), "{rest:?}");
}

fn grants(mock: &Mock) -> Vec<String> {
    mock.state().oauth.as_ref().unwrap().grants.clone()
}

fn expire(mock: &Mock) {
    mock.state().oauth.as_mut().unwrap().has_expired = true;
}

#[test]
fn a_login_reaches_the_running_service_and_is_refreshed_across_restarts() {
    let mock = Mock::start(STATELESS, &["alpha"]).with_oauth();
    let (sandbox, service) = start(json!({"locked": mock.http()}), &[]);
    assert_holds(&expect_state(&service, "locked", "needs_login")["error"], "servers login");
    log_in(&sandbox, "locked");
    expect_tools(&service, "locked", &["alpha"]);

    expire(&mock);
    mock.set_tools(vec![tool("beta", "your token is access-token-2")]);
    expect_tools(&service, "locked", &["beta"]);
    assert!(!run(&sandbox, &["export"]).success().contains("access-token"));
    drop(service);

    expire(&mock);
    run(&sandbox, &["servers", "refresh"]).success();
    assert_eq!(grants(&mock), ["authorization_code", "refresh_token", "refresh_token"]);
}

#[test]
fn a_token_near_its_end_is_refreshed_before_the_server_refuses_it() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(STATELESS, &["alpha"]).with_oauth());
    mock.state().oauth.as_mut().unwrap().lifetime_seconds = Some(1);
    configure(&sandbox, json!({"locked": mock.http()}));
    log_in(&sandbox, "locked");
    assert_eq!(grants(&mock)[..2], ["authorization_code", "refresh_token"]);
}

#[test]
fn removing_a_server_erases_its_login() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(HANDSHAKE, &["alpha"]).with_oauth());
    configure(&sandbox, json!({}));
    let add = || run(&sandbox, &["servers", "add", "locked", &mock.url()]).stdout;
    assert_holds(add(), "needs_login");
    log_in(&sandbox, "locked");
    run(&sandbox, &["servers", "remove", "locked"]).success();
    assert_holds(add(), "needs_login");
}

#[test]
fn client_credentials_need_no_person_and_their_secret_is_never_shown() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(STATELESS, &["alpha"]).with_oauth());
    configure(&sandbox, json!({}));
    let add = |secret| {
        let arguments = ["servers", "add", "robot", &mock.url(), "--client-credentials", "--client-id", "me"];
        Finished::of(command(&sandbox, &arguments, &[]).env("TOOLSCOUT_CLIENT_SECRET", secret))
    };
    let refused = add("wrong-secret-1");
    assert_holds(&refused.stdout, "you sent Some(\"***\")");
    assert!(!format!("{refused:?}").contains("wrong-secret-1"));
    add("client-secret-1").success();
    expire(&mock);
    run(&sandbox, &["servers", "refresh", "robot"]).success();
    assert_eq!(grants(&mock), ["client_credentials"; 2]);
}

#[cfg(unix)]
#[test]
fn only_their_owner_can_read_stored_credentials() {
    use std::os::unix::fs::PermissionsExt;

    let (sandbox, mock) = (Sandbox::on_sqlite(), Mock::start(STATELESS, &["alpha"]).with_oauth());
    configure(&sandbox, json!({"locked": mock.http()}));
    log_in(&sandbox, "locked");
    let files = std::fs::read_dir(sandbox.data_dir()).unwrap().map(|file| file.unwrap().path());
    let holds_token = |path: &std::path::PathBuf| {
        String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains("refresh-token-1")
    };
    let modes: Vec<u32> =
        files.filter(holds_token).map(|path| path.metadata().unwrap().permissions().mode() & 0o777).collect();
    assert!(!modes.is_empty() && modes.iter().all(|&mode| mode == 0o600), "{modes:?}");
}
