//! Reading `tools/list`, one tool at a time, so that a bad tool costs only itself.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use crate::{
    Object, SetAside, Tool, ToolAnnotations, ToolList, from_foreign, header, schema, text,
};

/// The largest definition of one tool, in bytes.
pub const MAX_TOOL_BYTES: usize = 1024 * 1024;
const MAX_NAME_BYTES: usize = 1024;
/// Leaves room under `serde_json`'s 128 levels for whatever a tool is stored inside.
const MAX_TOOL_DEPTH: usize = 100;
const MAX_REASON_CHARS: usize = 300;

/// Why a listed tool cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ToolError {
    /// Its JSON cannot be held.
    #[error("its definition cannot be read: {0}")]
    Json(#[from] serde_json::Error),
    /// It is over [`MAX_TOOL_BYTES`].
    #[error("its definition is larger than {MAX_TOOL_BYTES} bytes")]
    TooLarge,
    /// It nests too deeply.
    #[error("its definition is nested more than {MAX_TOOL_DEPTH} levels deep")]
    TooDeep,
    /// It has no usable name.
    #[error("it has no name, or one longer than {MAX_NAME_BYTES} bytes")]
    Name,
    /// Its arguments are not an object.
    #[error("its inputSchema does not describe an object")]
    Schema,
    /// An `x-mcp-header` annotation is invalid.
    #[error("{0}")]
    Header(String),
}

impl Tool {
    /// Reads a definition as servers really send them, repairing what has one plain meaning.
    pub fn parse(json: &str) -> Result<Self, ToolError> {
        if json.len() > MAX_TOOL_BYTES {
            return Err(ToolError::TooLarge);
        }
        let mut tool: Value = from_foreign(json.as_bytes())?;
        let text = |key: &str| tool[key].as_str().map(str::to_owned);
        let name = text("name").filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()));
        let (name, title) = (name.ok_or(ToolError::Name)?, text("title"));
        let description = text("description").unwrap_or_default();
        let schemas = ["inputSchema", "input_schema", "parameters"].map(|key| tool[key].take());
        let input_schema = input_schema(schemas.into_iter().find(|schema| !schema.is_null()))?;
        if depth(&input_schema).max(depth(&tool)) > MAX_TOOL_DEPTH {
            return Err(ToolError::TooDeep);
        }
        header::check_annotations(&input_schema).map_err(ToolError::Header)?;
        let mut output_schema = Some(tool["outputSchema"].take()).filter(Value::is_object);
        output_schema.iter_mut().for_each(schema::repair);
        let annotations = annotations(&tool["annotations"]);
        let extra = extra(tool, annotations.as_ref());
        Ok(Self { name, title, description, input_schema, output_schema, annotations, extra })
    }
}

/// What is left of a definition whose schemas have been taken out.
fn extra(tool: Value, known: Option<&ToolAnnotations>) -> Map<String, Value> {
    const READ: [&str; 3] = ["name", "title", "description"];
    let (Value::Object(mut rest), known) = (tool, json!(known)) else { return Map::new() };
    rest.retain(|key, value| match (key.as_str(), value) {
        ("annotations", Value::Object(hints)) => {
            // A client may reject the whole list over one hint of the wrong type.
            let is_defined = |hint: &str| hint == "title" || hint.ends_with("Hint");
            hints.retain(|hint, value| {
                known.get(hint).is_none() && (value.is_boolean() || !is_defined(hint))
            });
            !hints.is_empty()
        }
        ("annotations", _) | (_, Value::Null) => false,
        ("_meta", meta) => meta.is_object(),
        (key, _) => !READ.contains(&key),
    });
    rest
}

fn input_schema(given: Option<Value>) -> Result<Value, ToolError> {
    let mut root = match given {
        None | Some(Value::Bool(true)) => json!({}),
        // PHP writes an empty object as an empty list.
        Some(Value::Array(items)) if items.is_empty() => json!({}),
        Some(Value::String(json)) => {
            from_foreign(json.as_bytes()).map_err(|_| ToolError::Schema)?
        }
        Some(root) => root,
    };
    if !root.is_object() {
        return Err(ToolError::Schema);
    }
    schema::repair(&mut root);
    let is_object = match &root["type"] {
        Value::Array(kinds) => kinds.iter().any(|kind| kind == "object"),
        kind => kind.is_null() || kind == "object",
    };
    root["type"] = "object".into();
    if is_object { Ok(root) } else { Err(ToolError::Schema) }
}

fn annotations(given: &Value) -> Option<ToolAnnotations> {
    given.is_object().then(|| ToolAnnotations {
        title: given["title"].as_str().map(str::to_owned),
        read_only_hint: given["readOnlyHint"].as_bool(),
        destructive_hint: given["destructiveHint"].as_bool(),
        idempotent_hint: given["idempotentHint"].as_bool(),
        open_world_hint: given["openWorldHint"].as_bool(),
    })
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// One result of `tools/list`.
#[derive(Debug, Deserialize)]
pub struct ToolPage<'a> {
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    tools: Option<Vec<&'a RawValue>>,
    #[serde(default, rename = "nextCursor", deserialize_with = "crate::size::detail_or_null")]
    next_cursor: Value,
}

impl<'a> ToolPage<'a> {
    /// Reads a result, leaving its tools for [`Listing::add`].
    pub fn parse(result: &'a [u8]) -> Result<Self, serde_json::Error> {
        serde_json::from_slice(result)
    }

    /// How many definitions it holds.
    pub fn count(&self) -> usize {
        self.tools.as_ref().map_or(0, Vec::len)
    }

    /// What asks for the next page, unless this is the last.
    pub fn next_cursor(&self) -> Option<&Value> {
        Some(&self.next_cursor).filter(|cursor| cursor.is_string() || cursor.is_number())
    }
}

/// Gathers pages into a [`ToolList`].
#[derive(Debug, Default)]
pub struct Listing {
    list: ToolList,
    names: HashSet<String>,
    position: usize,
}

impl Listing {
    /// Takes each tool of `page` or sets it aside. A name that came before is skipped.
    pub fn add(&mut self, page: &ToolPage<'_>) {
        for definition in page.tools.iter().flatten().map(|raw| raw.get()) {
            self.position += 1;
            match Tool::parse(definition) {
                Ok(tool) if self.names.insert(tool.name.clone()) => self.list.tools.push(tool),
                Ok(_) => {}
                Err(error) => self.set_aside(definition, &error),
            }
        }
    }

    /// All that was gathered.
    pub fn finish(self) -> ToolList {
        self.list
    }

    fn set_aside(&mut self, definition: &str, error: &ToolError) {
        let object = Object::parse(definition).unwrap_or_default();
        let name = object.text("name").filter(|name| !name.is_empty());
        let name = name.map_or(format!("#{}", self.position), |name| name.into_owned());
        if self.names.insert(name.clone()) {
            let reason = text::clean(&error.to_string(), MAX_REASON_CHARS);
            self.list.set_aside.push(SetAside { name: text::clean(&name, MAX_NAME_BYTES), reason });
        }
    }
}
