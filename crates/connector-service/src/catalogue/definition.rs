//! Tool definitions in memory. Many users and workspaces list the same server, so equal ones are
//! held and compiled once.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, Weak},
};

use mcp_proto::{Arguments, Digest, Tool};
use parking_lot::Mutex;
use serde_json::Value;

use super::{Pinned, schema};

/// A tool as its server defines it, and the arguments of it that the application provides.
pub(crate) struct Definition {
    pub(crate) tool: Tool,
    provided: Arc<[String]>,
    /// Most tools are never called, so this waits for its first use.
    checker: OnceLock<Result<schema::Checker, String>>,
}

impl Definition {
    pub(super) fn new(tool: Tool, provided: Arc<[String]>) -> Arc<Self> {
        Arc::new(Self { tool, provided, checker: OnceLock::new() })
    }

    /// Drops what the agent may not set, mends what it sent as text, and says what is still wrong.
    pub(crate) fn check(&self, arguments: &mut Arguments) -> Option<String> {
        self.provided.iter().for_each(|name| arguments.remove(name));
        match self.checker.get_or_init(|| schema::Checker::new(self.agent_schema())) {
            Ok(checker) => checker.check(arguments),
            Err(problem) => Some(problem.clone()),
        }
    }

    pub(super) fn agent_schema(&self) -> Value {
        schema::without(self.tool.input_schema.clone(), &self.provided)
    }
}

/// The definitions in use, by a digest of all that is in them.
#[derive(Default)]
pub(crate) struct Definitions(Mutex<HashMap<Digest, Weak<Definition>>>);

impl Definitions {
    pub(super) fn share(&self, pinned: Pinned, provided: &Arc<[String]>) -> Arc<Definition> {
        let names = provided.iter().map(String::as_bytes);
        let key = Digest::of([pinned.fingerprint.as_ref()].into_iter().chain(names));
        let mut known = self.0.lock();
        let is_equal = |definition: &Arc<Definition>| definition.tool == pinned.tool;
        if let Some(definition) = known.get(&key).and_then(Weak::upgrade).filter(is_equal) {
            return definition;
        }
        if known.len() == known.capacity() {
            known.retain(|_, definition| definition.strong_count() > 0);
            // As many again can then be added before the next sweep.
            let alive = known.len();
            known.reserve(alive);
        }
        let definition = Definition::new(pinned.tool, provided.clone());
        known.insert(key, Arc::downgrade(&definition));
        definition
    }
}
