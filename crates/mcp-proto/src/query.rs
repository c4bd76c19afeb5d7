//! Requests for what a server offers beside tools: resources, prompts and completions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Arguments, Json, Object, method};

/// A request that the protocol defines as one that only reads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Query {
    /// One page of a list.
    List {
        /// The list.
        of: List,
        /// From the page before.
        cursor: Option<String>,
    },
    /// A resource's contents.
    ReadResource {
        /// Its URI.
        uri: String,
    },
    /// A prompt's messages.
    GetPrompt {
        /// Its name.
        name: String,
        /// Its arguments.
        arguments: Arguments,
    },
    /// Suggestions for an argument.
    Complete(Completion),
    /// Notice of changes.
    Subscribe(Topic),
}

/// What a server can list beside tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum List {
    /// Resources.
    Resources,
    /// Templates of resources' URIs.
    Templates,
    /// Prompts.
    Prompts,
}

/// The parameters of `completion/complete`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Completion {
    /// What the argument belongs to.
    #[serde(rename = "ref")]
    pub reference: Reference,
    /// The argument.
    pub argument: PartialArgument,
    /// The arguments that are settled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<CompletionContext>,
}

/// Something that has arguments.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "type", deny_unknown_fields)]
pub enum Reference {
    /// A prompt.
    #[serde(rename = "ref/prompt")]
    Prompt {
        /// Its name.
        name: String,
    },
    /// A resource template.
    #[serde(rename = "ref/resource")]
    Template {
        /// The template.
        uri: String,
    },
}

/// An argument that is being typed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PartialArgument {
    /// Its name.
    pub name: String,
    /// What has been typed.
    pub value: String,
}

/// What suggestions may depend on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CompletionContext {
    /// The other arguments, by name.
    #[serde(default)]
    pub arguments: BTreeMap<String, String>,
}

/// What a client can subscribe to.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    /// The lists of resources and prompts.
    Lists,
    /// The resource with this URI, and those below it.
    Resource(String),
}

/// A server's notice that something has changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// Its list of resources or of templates.
    Resources,
    /// Its list of prompts.
    Prompts,
    /// The resource with this URI.
    Resource(String),
}

/// Why a request's parameters make no [`Query`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum QueryError {
    /// This parameter is missing, or of another type.
    #[error("{0} must be a string")]
    NotText(&'static str),
    /// The arguments are no acceptable object.
    #[error("arguments: {0}")]
    Arguments(#[from] crate::JsonError),
    /// A completion is for neither a prompt nor a template.
    #[error("ref.type must be ref/prompt or ref/resource")]
    Reference,
}

impl Query {
    /// Reads a request. It is none if `method` is no query's.
    pub fn parse(method: &str, params: &Object<'_>) -> Result<Option<Self>, QueryError> {
        let text = |key| params.text(key).map(String::from).ok_or(QueryError::NotText(key));
        if let Some(of) = List::ALL.into_iter().find(|list| list.method() == method) {
            let cursor = params.raw("cursor").map(|_| text("cursor")).transpose()?;
            return Ok(Some(Self::List { of, cursor }));
        }
        Ok(Some(match method {
            method::READ_RESOURCE => Self::ReadResource { uri: text("uri")? },
            method::SUBSCRIBE => Self::Subscribe(Topic::Resource(text("uri")?)),
            method::GET_PROMPT => {
                let arguments = params.raw("arguments").map(Arguments::from_raw).transpose()?;
                Self::GetPrompt { name: text("name")?, arguments: arguments.unwrap_or_default() }
            }
            method::COMPLETE => Self::Complete(Completion::parse(params)?),
            _ => return Ok(None),
        }))
    }

    /// Its method. A modern client makes either kind of subscription with `subscriptions/listen`.
    pub fn method(&self) -> &'static str {
        match self {
            Self::List { of, .. } => of.method(),
            Self::ReadResource { .. } => method::READ_RESOURCE,
            Self::GetPrompt { .. } => method::GET_PROMPT,
            Self::Complete(_) => method::COMPLETE,
            Self::Subscribe(Topic::Resource(_)) => method::SUBSCRIBE,
            Self::Subscribe(Topic::Lists) => method::LISTEN,
        }
    }

    /// Its parameters, without `_meta`.
    pub fn params(&self) -> Arguments {
        let object = |value: Value| Arguments::try_from(Json::from(&value)).unwrap_or_default();
        match self {
            Self::List { cursor: None, .. } => Arguments::default(),
            Self::List { cursor: Some(cursor), .. } => object(json!({ "cursor": cursor })),
            Self::ReadResource { uri } | Self::Subscribe(Topic::Resource(uri)) => {
                object(json!({ "uri": uri }))
            }
            Self::GetPrompt { name, arguments } => {
                let mut params = object(json!({ "name": name }));
                params.insert("arguments".into(), Json::Object(arguments.members().into()));
                params
            }
            Self::Complete(completion) => object(json!(completion)),
            Self::Subscribe(topic) => object(json!({ "notifications": topic.filter() })),
        }
    }

    /// The resource that it would have the server open or watch.
    pub fn uri(&self) -> Option<&str> {
        match self {
            Self::ReadResource { uri } | Self::Subscribe(Topic::Resource(uri)) => Some(uri),
            _ => None,
        }
    }

    /// What a modern request repeats in its `Mcp-Name` header.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::ReadResource { uri: name } | Self::GetPrompt { name, .. } => Some(name),
            _ => None,
        }
    }
}

impl Completion {
    /// Unlike `Deserialize`, this passes over what else a client sends, such as a prompt's title.
    fn parse(params: &Object<'_>) -> Result<Self, QueryError> {
        let text = |object: &str, key: &'static str| {
            let value = params.object(object).and_then(|object| object.text(key));
            value.map(String::from).ok_or(QueryError::NotText(key))
        };
        let reference = match &*text("ref", "type")? {
            "ref/prompt" => Reference::Prompt { name: text("ref", "name")? },
            "ref/resource" => Reference::Template { uri: text("ref", "uri")? },
            _ => return Err(QueryError::Reference),
        };
        let argument =
            PartialArgument { name: text("argument", "name")?, value: text("argument", "value")? };
        let settled = params.object("context").and_then(|context| context.raw("arguments"));
        let context = settled.map(Arguments::from_raw).transpose()?.map(|settled| {
            let texts = settled.iter().filter_map(|(name, value)| match value {
                Json::String(text) => Some((name.to_owned(), text.clone())),
                _ => None,
            });
            CompletionContext { arguments: texts.collect() }
        });
        Ok(Self { reference, argument, context })
    }
}

impl List {
    /// Every list.
    pub const ALL: [Self; 3] = [Self::Resources, Self::Templates, Self::Prompts];

    /// The method that asks for it.
    pub fn method(self) -> &'static str {
        match self {
            Self::Resources => method::LIST_RESOURCES,
            Self::Templates => method::LIST_TEMPLATES,
            Self::Prompts => method::LIST_PROMPTS,
        }
    }

    /// The member of a result that holds its entries.
    pub fn member(self) -> &'static str {
        match self {
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
            Self::Prompts => "prompts",
        }
    }

    /// The member of an entry that identifies it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
            Self::Prompts => "name",
        }
    }
}

impl Topic {
    /// The filter with which `subscriptions/listen` asks for it.
    pub fn filter(&self) -> Value {
        match self {
            Self::Lists => json!({ "resourcesListChanged": true, "promptsListChanged": true }),
            Self::Resource(uri) => json!({ "resourceSubscriptions": [uri] }),
        }
    }

    /// Whether its subscribers hear of `change`.
    pub fn covers(&self, change: &Change) -> bool {
        match (self, change) {
            (Self::Lists, Change::Resources | Change::Prompts) => true,
            (Self::Resource(whole), Change::Resource(part)) => {
                let is_below =
                    |rest: &str| whole.ends_with('/') || rest.starts_with(['/', '#', '?']);
                part.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || is_below(rest))
            }
            _ => false,
        }
    }
}

impl Change {
    /// Reads a notification, if it is of a change.
    pub fn parse(method: &str, params: &Object<'_>) -> Option<Self> {
        match method {
            method::RESOURCES_CHANGED => Some(Self::Resources),
            method::PROMPTS_CHANGED => Some(Self::Prompts),
            method::RESOURCE_UPDATED => Some(Self::Resource(params.text("uri")?.into())),
            _ => None,
        }
    }

    /// Its notification's method.
    pub fn method(&self) -> &'static str {
        match self {
            Self::Resources => method::RESOURCES_CHANGED,
            Self::Prompts => method::PROMPTS_CHANGED,
            Self::Resource(_) => method::RESOURCE_UPDATED,
        }
    }
}
