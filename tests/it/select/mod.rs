//! `POST /v1/select` and `toolscout search`.

mod command;
mod conversations;
mod feedback;
mod intents;
mod previous;
mod requests;

use serde_json::{Value, json};

use crate::support::{Sandbox, Service, tool};

const FORECAST: &str = "weather__get_forecast";
const SEND: &str = "mail__send_email";
const READ: &str = "files__read_file";
const DELETE: &str = "files__delete_file";
const REFUND: &str = "pay__refund_payment";
const TOOLS: usize = 12;
/// A profile that sees the weather and reads files.
const GUEST: &str = "[policy.profiles.guest]\nallow = [{ server = \"weather\" }, { tool = \"read_file\" }]\n";

fn reading(name: &str, description: &str) -> Value {
    let mut tool = tool(name, description);
    tool["annotations"] = json!({"readOnlyHint": true});
    tool
}

fn catalog(sandbox: &Sandbox) -> String {
    sandbox.catalog(&[
        (
            "weather",
            vec![
                reading("get_forecast", "Get the weather forecast for a city: rain, snow and temperature."),
                reading("get_air_quality", "Get the air quality index and pollen count for a place."),
            ],
        ),
        (
            "mail",
            vec![
                tool("send_email", "Send an email to one or more recipients."),
                reading("search", "Search the mailbox for messages."),
                tool("create_draft", "Save a draft without sending it."),
            ],
        ),
        (
            "files",
            vec![
                reading("read_file", "Read the contents of a file."),
                tool("delete_file", "Delete a file from the disk."),
                tool("move_file", "Move or rename a file."),
                reading("search", "Search a folder by name pattern."),
            ],
        ),
        (
            "pay",
            vec![
                tool("refund_payment", "Refund a customer's payment."),
                tool("create_invoice", "Bill a customer with an invoice."),
                reading("get_balance", "Get the balance of the account."),
            ],
        ),
    ])
}

/// The service comes first, so that it stops before its folder goes.
fn start(settings: &str) -> (Service, Sandbox) {
    let sandbox = Sandbox::new();
    (serve(&sandbox, settings, &[]), sandbox)
}

fn serve(sandbox: &Sandbox, settings: &str, more: &[&str]) -> Service {
    let (catalog, settings) = (catalog(sandbox), sandbox.write("toolscout.toml", format!("[select]\n{settings}")));
    sandbox.serve(&[&["--catalog", &catalog, "--config", &settings], more].concat()).with_tools(TOOLS)
}

/// One tool of an answer.
#[track_caller]
fn offered<'a>(answer: &'a Value, name: &str) -> &'a Value {
    let found = answer["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name);
    found.unwrap_or_else(|| panic!("{name} is not among {:?}", crate::support::names(answer)))
}
