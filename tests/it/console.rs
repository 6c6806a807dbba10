//! The console's files and catalog advice. `.ci/console` drives the pages in a browser.

use std::path::Path;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, Sandbox, repository, tool};

fn untidy_catalog(sandbox: &Sandbox) -> String {
    let forecast = "Get the weather forecast for a city, with temperature, wind and rain for each of the coming days.";
    sandbox.catalog(&[
        ("east", vec![tool("forecast", forecast), tool("mystery", " "), tool("send_mail", "Send an email.")]),
        ("west", vec![tool("get_forecast", forecast), tool("essay", &"Writes at great length. ".repeat(60))]),
    ])
}

fn names(tools: &Value) -> Vec<&str> {
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn every_file_is_served_without_a_key_under_a_strict_policy() {
    let sandbox = Sandbox::new();
    let service = sandbox.serve(&[]);
    let root = repository("src");
    let files = ["console", "console/pages"].map(|folder| Path::new(&root).join(folder).read_dir().unwrap());
    for file in files.into_iter().flatten().map(|file| file.unwrap().path()) {
        let route = match file.extension().and_then(|extension| extension.to_str()) {
            Some("html") => "/".into(),
            Some("js" | "css" | "svg") => file.to_str().unwrap()[root.len()..].replace('\\', "/"),
            _ => continue,
        };
        let answer = Answer::of(service.anonymous(Method::GET, &route));
        assert_eq!(answer.body, std::fs::read_to_string(&file).unwrap(), "{route}");
        let policy = answer.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.contains("default-src 'none'") && policy.contains("require-trusted-types-for 'script'"));
        assert!(!policy.contains("unsafe"), "{policy}");
    }
}

#[test]
fn advice_names_look_alike_undescribed_and_costly_tools() {
    let sandbox = Sandbox::new();
    let catalog = untidy_catalog(&sandbox);
    let advice = sandbox.serve(&["--catalog", &catalog]).with_tools(5).get("/v1/advice").ok();
    assert_eq!((&advice["alike_count"], &advice["undescribed_count"]), (&json!(1), &json!(1)));
    assert_eq!(names(&advice["alike"][0]["tools"]), ["east__forecast", "west__get_forecast"]);
    assert_eq!(names(&advice["undescribed"]), ["east__mystery"]);
    assert_eq!(names(&advice["costliest"])[0], "west__essay");

    assert_eq!(sandbox.run(&["doctor", "--json", "--catalog", &catalog]).json()["advice"]["alike"], advice["alike"]);
    let printed = sandbox.run(&["doctor", "--catalog", &catalog]).success();
    for part in ["east__forecast, west__get_forecast", "no description: 1", "west__essay"] {
        assert!(printed.contains(part), "{printed}");
    }
}

#[test]
fn advice_knows_nothing_of_hidden_tools() {
    let sandbox = Sandbox::new();
    let config = sandbox.write("toolscout.toml", "[policy.profiles.eastern]\nallow = [{ server = \"east\" }]\n");
    let service = sandbox.serve(&["--config", &config, "--catalog", &untidy_catalog(&sandbox)]).with_tools(5);
    let advice = service.get("/v1/advice?profile=eastern").ok();
    assert_eq!((&advice["alike_count"], names(&advice["costliest"]).len()), (&json!(0), 3));
    assert!(!advice.to_string().contains("west"), "{advice}");
    service.get("/v1/advice?profile=typo").error(400, "unknown_profile");
    Answer::of(service.anonymous(Method::GET, "/v1/advice")).error(401, "unauthorized");
}
