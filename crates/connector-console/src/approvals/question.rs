//! A server's questions as a form, and that form as the answers.
//!
//! Controls and options go by their position, so that no text of the server's has to survive a
//! trip through the browser.

use connector_service::{CallView, Error};
use maud::{Markup, html};
use mcp_proto::{Arguments, Json, method, text::reveal};
use serde_json::{Map, Value, json};

use super::card::deciding;
use crate::{
    fields::Fields,
    icons::Icon,
    text::{Text, value},
};

fn questions(call: &CallView) -> Map<String, Value> {
    let asked = call.input_requests.as_ref().map(|asked| serde_json::from_str(asked.get()));
    asked.and_then(Result::ok).unwrap_or_default()
}

/// One property that an elicitation asks for.
struct Wanted<'a> {
    control: String,
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

fn wanted(number: usize, question: &Value) -> impl Iterator<Item = Wanted<'_>> {
    let schema = &question["params"]["requestedSchema"];
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.enumerate().map(move |(index, (name, property))| Wanted {
        control: format!("q{number}.{index}"),
        name,
        schema: property,
        is_required: schema["required"]
            .as_array()
            .is_some_and(|all| all.iter().any(|one| one == name)),
    })
}

impl Wanted<'_> {
    fn label(&self) -> &str {
        self.schema["title"].as_str().unwrap_or(self.name)
    }

    fn is_list(&self) -> bool {
        self.schema["type"] == "array"
    }

    /// The values to choose from, with their labels.
    fn options(&self) -> Vec<(Value, String)> {
        let schema = if self.is_list() { &self.schema["items"] } else { self.schema };
        let labelled = |value: &Value, title: &Value| {
            let label =
                title.as_str().or(value.as_str()).map_or_else(|| value.to_string(), Into::into);
            (value.clone(), label)
        };
        if let Some(values) = schema["enum"].as_array() {
            let values = values.iter().enumerate();
            return values
                .map(|(index, value)| labelled(value, &schema["enumNames"][index]))
                .collect();
        }
        match schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
            Some(all) => all.iter().map(|one| labelled(&one["const"], &one["title"])).collect(),
            None if schema["type"] == "boolean" => {
                vec![(true.into(), "Yes".into()), (false.into(), "No".into())]
            }
            None => Vec::new(),
        }
    }

    fn input(&self) -> Markup {
        let (schema, options) = (self.schema, self.options());
        let default = &schema["default"];
        let is_default =
            |value| default == value || default.as_array().is_some_and(|all| all.contains(value));
        let bound = |name| schema[name].as_number().map(ToString::to_string);
        html! {
            @if !options.is_empty() {
                select name=(self.control) multiple[self.is_list()] required[self.is_required] {
                    @if !self.is_list() { option value="" { "Choose…" } }
                    @for (index, (value, label)) in options.iter().enumerate() {
                        option value=(index) selected[is_default(value)] { (reveal(label)) }
                    }
                }
            } @else if schema["type"] == "number" || schema["type"] == "integer" {
                input type="number" name=(self.control) value=[bound("default")] required[self.is_required]
                    min=[bound("minimum")] max=[bound("maximum")] step=[(schema["type"] == "number").then_some("any")];
            } @else {
                input name=(self.control) value=[default.as_str().map(reveal)] required[self.is_required]
                    minlength=[bound("minLength")] maxlength=[bound("maxLength")] autocomplete="off";
            }
        }
    }

    fn read(&self, form: &Fields) -> Result<Option<Value>, Error> {
        let invalid = |problem: &str| Error::invalid(self.label(), problem);
        let typed = form.get(&self.control);
        if typed.is_empty() {
            return if self.is_required { Err(invalid("it needs an answer")) } else { Ok(None) };
        }
        let options = self.options();
        let chosen = |index: &str| Some(options.get(index.parse::<usize>().ok()?)?.0.clone());
        let answer = match self.schema["type"].as_str() {
            Some("array") => form.all(&self.control).map(chosen).collect(),
            _ if !options.is_empty() => chosen(typed),
            Some("integer") => typed.trim().parse::<i64>().ok().map(Value::from),
            Some("number") => (typed.trim().parse::<i64>().ok().map(Value::from)).or_else(|| {
                serde_json::Number::from_f64(typed.trim().parse().ok()?).map(Value::from)
            }),
            _ => Some(typed.into()),
        };
        answer.map(Some).ok_or_else(|| invalid("that is not one of the answers it takes"))
    }
}

pub(super) fn form(call: &CallView) -> Markup {
    let questions = questions(call);
    html! {
        form.question.stack method="post" {
            (deciding(call, "answer"))
            h3 { (Icon::Question) "The server asks" }
            @for (number, question) in questions.values().enumerate() {
                @if question["method"] == method::ELICIT {
                    (elicitation(number, question))
                } @else {
                    div.result { (value(&Json::from(question))) }
                    label.field { span { "Your answer, as JSON" } textarea name={ "q" (number) } rows="4" required {} }
                }
            }
            div.actions {
                button.primary name="reply" value="accept" { "Send the answer" }
                @if questions.values().all(|question| question["method"] == method::ELICIT) {
                    button name="reply" value="decline" formnovalidate { "Decline" }
                }
            }
        }
    }
}

fn elicitation(number: usize, question: &Value) -> Markup {
    let params = &question["params"];
    html! {
        p.theirs { (Text(params["message"].as_str().unwrap_or_default())) }
        @if let Some(address) = params["url"].as_str() {
            @let url = url::Url::parse(address).ok().filter(|url| url.scheme() == "https");
            p.literal {
                @match url {
                    Some(url) => a href=(url.as_str()) target="_blank" rel="noreferrer" { (url.as_str()) },
                    None => (Text(address)),
                }
            }
        }
        @for wanted in wanted(number, question) {
            label.field {
                span { (Text(wanted.label())) }
                (wanted.input())
                @if let Some(about) = wanted.schema["description"].as_str() { small { (Text(about)) } }
            }
        }
    }
}

pub(super) fn responses(call: &CallView, form: &Fields) -> Result<Arguments, Error> {
    let mut responses = Arguments::default();
    for (number, (key, question)) in questions(call).into_iter().enumerate() {
        let response = if question["method"] != method::ELICIT {
            Json::parse(form.get(&format!("q{number}"))).map_err(Error::malformed)?
        } else if form.get("reply") != "accept" {
            Json::from(&json!({ "action": "decline" }))
        } else if question["params"]["mode"] == "url" {
            Json::from(&json!({ "action": "accept" }))
        } else {
            let mut content = Map::new();
            for wanted in wanted(number, &question) {
                content.extend(wanted.read(form)?.map(|answer| (wanted.name.to_owned(), answer)));
            }
            Json::from(&json!({ "action": "accept", "content": content }))
        };
        responses.insert(key, response);
    }
    Ok(responses)
}
